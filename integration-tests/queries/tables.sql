-- Rows that chance would not draw, and tables that follow a pattern. SQLite runs this after the
-- seeded rows are in, and Noctua is then loaded with what SQLite holds.

-- The ends of months, and the very instants at which a day, a version or a window ends.
INSERT INTO trips (id, started_at, bike_id, start_id, Minutes, fare, kind) VALUES
  (401, '2024-01-29T09:00:00Z', 1, 1, 11, 1.0, 'city'),
  (402, '2024-01-30T09:00:00Z', 1, 1, 12, 2.0, 'city'),
  (403, '2024-01-31T23:59:59Z', 1, 2, 13, 3.0, 'cargo'),
  (404, '2024-02-01T00:00:00Z', 1, 2, 14, 4.0, 'cargo'),
  (405, '2024-02-15T12:00:00Z', 3, 2, 15, 5.0, 'city'),
  (406, '2024-02-28T09:00:00Z', 3, 3, 16, 6.0, 'city'),
  (407, '2024-02-29T23:00:00Z', 3, 3, 17, 7.0, 'cargo'),
  (408, '2024-03-30T09:00:00Z', 5, 3, 18, 8.0, 'city'),
  (409, '2024-03-31T09:00:00Z', 5, 4, 19, 9.0, 'city'),
  (410, '2024-01-06T00:00:00Z', 40, 4, 20, 1.0, 'city'),
  (411, '2024-01-06T00:00:01Z', 40, 4, 21, 1.0, 'city'),
  (412, '2024-01-20T00:00:00Z', 40, 4, 22, 1.0, 'city'),
  (413, '2024-01-20T00:00:01Z', 40, 4, 23, 1.0, 'city');
INSERT INTO repairs (done_on, bike_id, part, cost) VALUES
  ('2024-01-20', 40, 'tyre', 5.0), ('2024-01-20', 40, 'chain', 6.0);

CREATE TEMP TABLE numbers AS
WITH RECURSIVE up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n < 999) SELECT n FROM up;

-- Stations are counted on different days, and some twice in a day.
CREATE TABLE counts AS
SELECT date(started_at) AS counted_on, start_id AS station_id,
       iif(id % 3, 'north', 'south') AS zone, minutes AS bikes
FROM trips WHERE start_id < 6 OR start_id IS NULL;

CREATE TABLE pings AS
SELECT row_number() OVER (ORDER BY column1, n) AS id,
       strftime('%FT%TZ', column1, (20 * n) || ' minutes') AS pinged_at,
       strftime('%FT%T', column1, (20 * n) || ' minutes') AS rung_at
FROM (VALUES ('2018-11-03'), ('2024-03-09'), ('2024-11-02')), numbers WHERE n < 3 * 72;

-- A bike with an even id has no depot for the first half of February.
CREATE TABLE depots AS
SELECT n AS bike_id, column1 AS since, column2 AS until, column3 || (n % 2) AS depot
FROM numbers, (VALUES
  ('2023-12-15T00:00:00Z', '2024-02-01T00:00:00Z', 'old'),
  ('2024-02-01T00:00:00Z', '2024-02-15T12:00:00Z', 'interim'),
  ('2024-02-15T12:00:00Z', '2024-02-15T12:00:00Z', 'never'),
  ('2024-02-15T12:00:00Z', NULL, 'new'))
WHERE n BETWEEN 1 AND 18 AND (n % 2 OR column3 <> 'interim');
UPDATE depots SET since = NULL WHERE depot = 'old1';

CREATE TABLE leases (bike_id, since, until, lessee);
INSERT INTO leases VALUES
  (6, '2024-01-01', '2024-02-01', 'Ann'), (6, '2024-02-01', NULL, 'Bo'),
  (7, '2024-01-01', '2024-02-02', 'Cy'), (7, '2024-02-01', NULL, 'Di');

CREATE TABLE fiscal AS
SELECT date(column2, n || ' days') AS day, 'P' || column1 AS period, 'Q' || ((column1 + 2) / 3) AS quarter,
       column1 AS number, n AS nth, column3 - 1 AS last
FROM numbers, (VALUES
  (1, '2023-11-27', 28), (2, '2023-12-25', 28), (3, '2024-01-22', 35),
  (4, '2024-02-26', 28), (5, '2024-03-25', 28))
WHERE n < column3;
