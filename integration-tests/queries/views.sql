-- What the twins read: `t` is trips and `r` is repairs, with every dimension joined by hand.
CREATE VIEW t AS
SELECT trips.*, date(started_at) AS day, s.name AS start_name, f.name AS finish_name,
       s.docks AS start_docks, s.city AS start_city, c.country AS start_country,
       bikes.year AS bike_year, colour, watts, tier
FROM trips
LEFT JOIN stations s ON s.id = start_id
LEFT JOIN stations f ON f.id = finish_id
LEFT JOIN cities c ON c.code = s.city
LEFT JOIN bikes ON bikes.id = trips.bike_id
LEFT JOIN motors ON motors.bike_id = trips.bike_id
LEFT JOIN plans ON plans.city = trips.city AND plans.code = plan_code;

CREATE VIEW r AS
SELECT repairs.*, done_on AS day, s.name AS start_name, c.country AS start_country
FROM repairs
LEFT JOIN stations s ON s.id = station_id
LEFT JOIN cities c ON c.code = s.city;
