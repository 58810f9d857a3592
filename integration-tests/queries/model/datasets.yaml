# Coarse rollups, whose rows each hold several events, and fine ones for what those cannot serve.
rollups:
  - {name: trips_monthly, source: trips, grain: month, dimensions: [kind], metrics: [trips, minutes, fares, spread]}
  - name: trips_daily
    source: trips
    grain: day
    dimensions: [kind, is_long]
    metrics: [trips, minutes, fares, longest, mean_minutes, spread, long_fares, cargo_fares]
  - name: trips_hourly
    source: trips
    grain: hour
    dimensions: [kind, bike, start, finish, duration, is_long, is_round_trip, fare, tier, depot]
    metrics: [trips, minutes, fares, longest, mean_minutes, bikes_ridden, latest_year, watt_minutes, long_fares]
  - {name: repairs_monthly, source: repairs, grain: month, metrics: [repairs, cost]}
  - {name: repairs_daily, source: repairs, grain: day, dimensions: [kind, bike, start, part, colour, depot], metrics: [repairs, cost]}
  - {name: checks_daily, source: checks, grain: day, dimensions: [bike], metrics: [checks]}
  - {name: counts_daily, source: counts, grain: day, dimensions: [zone], metrics: [closing, opening, last_count]}
  - {name: pings_hourly, source: pings, grain: hour, dimensions: [parity], metrics: [pings, ping_ids]}
  - {name: pings_utc, source: pings, grain: day, metrics: [pings, ping_ids]}
  - {name: pings_new_york, source: pings, grain: day, time_zone: America/New_York, metrics: [pings, ping_ids]}
  - {name: bells_hourly, source: bells, grain: hour, metrics: [bells]}
  - {name: slow_trips_daily, source: slow_trips, grain: day, dimensions: [bike], metrics: [excess]}

dimension_sets:
  - {name: trips_wide, source: trips, dimensions: [start__name, start__town__country, colour, depot]}
  - {name: repairs_wide, source: repairs, dimensions: [start__name]}
  - {name: checks_wide, source: checks, dimensions: [bike__year]}
  - {name: counts_wide, source: counts, dimensions: [start__name]}
  - {name: pings_wide, source: pings, dimensions: [parity]}
  - {name: bells_wide, source: bells, dimensions: [metric_time__day]}
  - {name: slow_trips_wide, source: slow_trips, dimensions: [colour]}
