-- What the twins read. `t` is trips and `r` is repairs, with every dimension joined by hand.
CREATE TEMP TABLE t AS
SELECT trips.*, date(started_at) AS day, date(started_at, '-6 days', 'weekday 1') AS week,
       date(started_at, 'start of month') AS month, s.name AS start_name, f.name AS finish_name,
       s.docks AS start_docks, s.city AS start_city, c.country AS start_country,
       bikes.year AS bike_year, colour, watts, tier,
       (SELECT depot FROM depots d WHERE d.bike_id = trips.bike_id
        AND started_at >= coalesce(since, '0') AND started_at < coalesce(until, '9')) AS depot
FROM trips
LEFT JOIN stations s ON s.id = start_id
LEFT JOIN stations f ON f.id = finish_id
LEFT JOIN cities c ON c.code = s.city
LEFT JOIN bikes ON bikes.id = trips.bike_id
LEFT JOIN motors ON motors.bike_id = trips.bike_id
LEFT JOIN plans ON plans.city = trips.city AND plans.code = plan_code;

CREATE TEMP TABLE r AS
SELECT repairs.*, done_on AS day, date(done_on, 'start of month') AS month,
       s.name AS start_name, c.country AS start_country
FROM repairs
LEFT JOIN stations s ON s.id = station_id
LEFT JOIN cities c ON c.code = s.city;

CREATE TEMP TABLE c AS SELECT *, counted_on AS day, date(counted_on, 'start of month') AS month FROM counts;

-- Each ping on two wall clocks, by the changes that those cities' laws made.
CREATE TEMP TABLE p AS
SELECT *, strftime('%FT%H:00:00Z', pinged_at) AS hour,
       datetime(pinged_at, iif(pinged_at >= '2024-03-10T07' AND pinged_at < '2024-11-03T06' OR pinged_at < '2018-11-04T06',
                               '-4 hours', '-5 hours')) AS new_york,
       datetime(pinged_at, iif(pinged_at >= '2018-11-04T03' AND pinged_at < '2019', '-2 hours', '-3 hours')) AS sao_paulo
FROM pings;

-- Buckets, each with the start of the next.
CREATE TEMP TABLE days AS
SELECT date('2023-10-30', n || ' days') AS d, date('2023-10-31', n || ' days') AS next FROM numbers WHERE n < 300;
CREATE TEMP TABLE weeks AS SELECT d AS w, date(d, '7 days') AS next FROM days WHERE strftime('%u', d) = '1';
CREATE TEMP TABLE months AS SELECT d AS m, date(d, '1 month') AS next FROM days WHERE d LIKE '%-01';
