# What the hire needs for questions about time: levels, versions, a fiscal calendar and conversions.
event_sources:
  # How many bikes stood at a station on a day. A station's `zone` changes from day to day.
  - name: counts
    table: hire.counts
    time: counted_on
    entities:
      start: {entity: station, key: station_id}
    dimensions: {zone: zone}
  # Every twenty minutes through the nights that clocks change.
  - {name: pings, table: hire.pings, time: pinged_at, dimensions: {parity: id % 2}}
  # The same, with times on a wall clock that no zone moves.
  - {name: bells, table: hire.pings, time: rung_at}
  - name: slow_trips
    sql: SELECT started_at, bike_id, minutes - 45 AS excess FROM hire.trips WHERE minutes > 45
    time: started_at
    entities: {bike: bike_id}

dimension_sources:
  - name: depots
    table: hire.depots
    entity: bike
    key: bike_id
    valid_from: since
    valid_to: until
    dimensions: {depot: depot}
  # Two of its versions overlap.
  - name: leases
    table: hire.leases
    entity: bike
    key: bike_id
    valid_from: since
    valid_to: until
    dimensions: {lessee: lessee}
  - name: wear
    sql: SELECT bike_id, COUNT(*) AS repairs FROM hire.repairs GROUP BY 1
    entity: bike
    key: bike_id
    dimensions: {is_worn: repairs > 2}
  # Its key is not unique.
  - {name: paints, table: hire.repairs, entity: bike, key: bike_id, dimensions: {last_paint: paint}}

calendars:
  # Periods of four, four and five weeks. It ends before the trips do.
  - name: fiscal
    table: hire.fiscal
    date: day
    grains: {fiscal_period: period, fiscal_quarter: quarter}

metrics:
  - {name: pings, source: pings, sql: COUNT(*)}
  - {name: ping_ids, source: pings, sql: SUM(id)}
  - {name: bells, source: bells, sql: COUNT(*)}
  - {name: excess, source: slow_trips, sql: SUM(excess)}

  - {name: trips_last_month, sql: "SHIFT(AGG(trips), INTERVAL '1' MONTH)"}
  - {name: growth, sql: AGG(trips) / AGG(trips_last_month) - 1}
  - {name: weekly_minutes, source: trips, sql: "ROLLING(SUM(minutes), INTERVAL '7' DAY)"}
  - {name: minutes_to_date, sql: "CUMULATIVE(AGG(minutes), 'month')"}

  - {name: median_minutes, source: trips, sql: MEDIAN(minutes)}
  - {name: p90_minutes, source: trips, sql: "PERCENTILE_CONT(0.9) WITHIN GROUP (ORDER BY minutes)"}
  - {name: p90_trip, source: trips, sql: "PERCENTILE_DISC(0.9) WITHIN GROUP (ORDER BY minutes)"}
  - {name: spread, source: trips, sql: VAR_SAMP(minutes)}
  - {name: about_bikes, source: trips, sql: APPROX_COUNT_DISTINCT(bike_id)}
  - {name: cargo_fares, source: trips, sql: SUM(fare), where: kind = 'cargo', if_null: 0}
  - {name: cargo_long_share, sql: AGG(long_share), where: kind = 'cargo'}
  - {name: known_cost, sql: AGG(cost), if_null: -1}

  - {name: closing, source: counts, sql: SUM(bikes), semi_additive: {take: last, per: start}}
  - {name: opening, source: counts, sql: SUM(bikes), semi_additive: {take: first, per: start}}
  - {name: last_count, source: counts, sql: SUM(bikes), semi_additive: {take: last}}

  - name: breakdowns
    source: trips
    sql: COUNT(*)
    conversion: {to: repairs, same: bike, within: 14 days}
  - name: punctures
    source: trips
    sql: COUNT(DISTINCT bike_id)
    where: is_long
    conversion: {to: repairs, same: [bike], where: part = 'tyre'}
  - {name: breakdown_rate, sql: AGG(breakdowns) / AGG(trips)}
