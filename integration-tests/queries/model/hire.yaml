# A bicycle hire, with the awkward parts of real models: one entity in two roles, a path of two
# joins, a composite key, two sources for one entity, and names that mean several things.
event_sources:
  - name: trips
    table: hire.trips
    time: started_at
    entities:
      bike: bike_id
      start: {entity: station, key: start_id}
      finish: {entity: station, key: finish_id}
      plan: [city, plan_code]
    dimensions:
      kind: kind
      duration: minutes
      is_long: duration > 30
      is_round_trip: start__name = finish__name
      # Hides the column of the same name from queries, but not from the model.
      fare: CASE WHEN fare < 10 THEN 'low' ELSE 'high' END
  - name: repairs
    table: hire.repairs
    time: done_on
    entities:
      bike: bike_id
      start: {entity: station, key: station_id}
    dimensions:
      kind: kind
      part: part
      colour: paint
  - {name: checks, table: hire.repairs, time: done_on + 30, entities: {bike: bike_id + 3}}

dimension_sources:
  - name: stations
    table: hire.stations
    entity: station
    key: id
    entities:
      town: city
    dimensions:
      name: name
      docks: docks
      label: COALESCE(name, 'unnamed')
  - {name: cities, table: hire.cities, entity: town, key: code, dimensions: {country: country}}
  - {name: bikes, table: hire.bikes, entity: bike, key: id, dimensions: {year: year, colour: colour}}
  - {name: motors, table: hire.motors, entity: bike, key: bike_id, dimensions: {watts: watts}}
  - {name: plans, table: hire.plans, entity: plan, key: [city, code], dimensions: {tier: tier}}

metrics:
  - {name: trips, source: trips, sql: COUNT(*)}
  - {name: minutes, source: trips, sql: SUM(minutes)}
  - {name: fares, source: trips, sql: SUM(fare)}
  - {name: longest, source: trips, sql: MAX(minutes)}
  - {name: mean_minutes, source: trips, sql: AVG(minutes)}
  - {name: bikes_ridden, source: trips, sql: COUNT(DISTINCT bike_id)}
  - {name: latest_year, source: trips, sql: MAX(year)}
  - {name: watt_minutes, source: trips, sql: SUM(minutes * bike__watts)}
  - {name: long_fares, source: trips, sql: "COALESCE(SUM(fare) FILTER (WHERE is_long), 0) + 1"}
  - {name: repairs, source: repairs, sql: COUNT(*)}
  - {name: checks, source: checks, sql: COUNT(*)}
  - {name: cost, source: repairs, sql: SUM(cost)}
  - {name: long_trips, sql: AGG(trips) FILTER (WHERE is_long)}
  - {name: long_share, sql: AGG(long_trips) / AGG(trips)}
  - {name: trips_per_repair, sql: AGG(trips) / AGG(repairs)}
  - {name: repairs_per_minute, source: trips, sql: AGG(repairs) / SUM(minutes)}
