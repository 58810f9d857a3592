-- Each distinct query that Apache Superset 6.1.0 sent, under what it was doing. Only indentation is changed.

-- step: connect
BEGIN

-- step: connect
SELECT t.oid, typarray
FROM pg_type t JOIN pg_namespace ns
    ON typnamespace = ns.oid
WHERE typname = 'hstore';

-- step: connect
ROLLBACK

-- step: connect
select pg_catalog.version()

-- step: connect
select current_schema()

-- step: connect
show transaction isolation level

-- step: connect
show standard_conforming_strings

-- step: connect
SELECT 1

-- step: connect
SELECT nspname FROM pg_namespace WHERE nspname NOT LIKE 'pg_%' ORDER BY nspname

-- step: browse
SELECT datname FROM pg_database
WHERE datistemplate = false;

-- step: browse
SELECT c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = 'magic' AND c.relkind in ('r', 'p')

-- step: browse
SELECT c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = 'magic' AND c.relkind = 'f'

-- step: browse
SELECT c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = 'magic' AND c.relkind IN ('v', 'm')

-- step: browse
SELECT c.oid
FROM pg_catalog.pg_class c
LEFT JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE (n.nspname = 'magic')
AND c.relname = 'all' AND c.relkind in
('r', 'v', 'm', 'f', 'p')

-- step: browse
SELECT a.attname,
  pg_catalog.format_type(a.atttypid, a.atttypmod),
  (
    SELECT pg_catalog.pg_get_expr(d.adbin, d.adrelid)
    FROM pg_catalog.pg_attrdef d
    WHERE d.adrelid = a.attrelid AND d.adnum = a.attnum
    AND a.atthasdef
  ) AS DEFAULT,
  a.attnotnull,
  a.attrelid as table_oid,
  pgd.description as comment,
  a.attgenerated as generated,
                  (SELECT json_build_object(
        'always', a.attidentity = 'a',
        'start', s.seqstart,
        'increment', s.seqincrement,
        'minvalue', s.seqmin,
        'maxvalue', s.seqmax,
        'cache', s.seqcache,
        'cycle', s.seqcycle)
    FROM pg_catalog.pg_sequence s
    JOIN pg_catalog.pg_class c on s.seqrelid = c."oid"
    WHERE c.relkind = 'S'
    AND a.attidentity != ''
    AND s.seqrelid = pg_catalog.pg_get_serial_sequence(
        a.attrelid::regclass::text, a.attname
    )::regclass::oid
    ) as identity_options
FROM pg_catalog.pg_attribute a
LEFT JOIN pg_catalog.pg_description pgd ON (
    pgd.objoid = a.attrelid AND pgd.objsubid = a.attnum)
WHERE a.attrelid = 16385
AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum

-- step: browse
SELECT t.typname as "name",
   pg_catalog.format_type(t.typbasetype, t.typtypmod) as "attype",
   not t.typnotnull as "nullable",
   t.typdefault as "default",
   pg_catalog.pg_type_is_visible(t.oid) as "visible",
   n.nspname as "schema"
FROM pg_catalog.pg_type t
   LEFT JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace
WHERE t.typtype = 'd'

-- step: browse
SELECT t.typname as "name",
       -- no enum defaults in 8.4 at least
       -- t.typdefault as "default",
       pg_catalog.pg_type_is_visible(t.oid) as "visible",
       n.nspname as "schema",
       e.enumlabel as "label"
    FROM pg_catalog.pg_type t
         LEFT JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace
         LEFT JOIN pg_catalog.pg_enum e ON t.oid = e.enumtypid
    WHERE t.typtype = 'e'
ORDER BY "schema", "name", e.oid

-- step: browse
SELECT a.attname
FROM pg_attribute a JOIN (
    SELECT unnest(ix.indkey) attnum,
           generate_subscripts(ix.indkey, 1) ord
    FROM pg_index ix
    WHERE ix.indrelid = 16385 AND ix.indisprimary
    ) k ON a.attnum=k.attnum
WHERE a.attrelid = 16385
ORDER BY k.ord

-- step: browse
SELECT conname
   FROM  pg_catalog.pg_constraint r
   WHERE r.conrelid = 16385 AND r.contype = 'p'
   ORDER BY 1

-- step: browse
SELECT r.conname,
      pg_catalog.pg_get_constraintdef(r.oid, true) as condef,
      n.nspname as conschema
FROM  pg_catalog.pg_constraint r,
      pg_namespace n,
      pg_class c
WHERE r.conrelid = 16385 AND
      r.contype = 'f' AND
      c.oid = confrelid AND
      n.oid = c.relnamespace
ORDER BY 1

-- step: browse
SELECT
    i.relname as relname,
    ix.indisunique, ix.indexprs,
    a.attname, a.attnum, c.conrelid, ix.indkey::varchar,
    ix.indoption::varchar, i.reloptions, am.amname,
    pg_get_expr(ix.indpred, ix.indrelid),
    ix.indnkeyatts as indnkeyatts
FROM
    pg_class t
          join pg_index ix on t.oid = ix.indrelid
          join pg_class i on i.oid = ix.indexrelid
          left outer join
              pg_attribute a
              on t.oid = a.attrelid and a.attnum = ANY(ix.indkey)
          left outer join
              pg_constraint c
              on (ix.indrelid = c.conrelid and
                  ix.indexrelid = c.conindid and
                  c.contype in ('p', 'u', 'x'))
          left outer join
              pg_am am
              on i.relam = am.oid
WHERE
    t.relkind IN ('r', 'v', 'f', 'm', 'p')
    and t.oid = 16385
    and ix.indisprimary = 'f'
ORDER BY
    t.relname,
    i.relname

-- step: browse
SELECT
    pgd.description as table_comment
FROM
    pg_catalog.pg_description pgd
WHERE
    pgd.objsubid = 0 AND
    pgd.objoid = 16385

-- step: dataset
SELECT
    cons.conname as name,
    cons.conkey as key,
    a.attnum as col_num,
    a.attname as col_name
FROM
    pg_catalog.pg_constraint cons
    join pg_attribute a
      on cons.conrelid = a.attrelid AND
        a.attnum = ANY(cons.conkey)
WHERE
    cons.conrelid = 16385 AND
    cons.contype = 'u'

-- step: dataset
SELECT
    cons.conname as name,
    pg_get_constraintdef(cons.oid) as src
FROM
    pg_catalog.pg_constraint cons
WHERE
    cons.conrelid = 16385 AND
    cons.contype = 'c'

-- step: dataset
select relname from pg_class c join pg_namespace n on n.oid=c.relnamespace where n.nspname='magic' and relname='all'

-- step: big number
set search_path = "magic"

-- step: big number
SELECT
  SUM(revenue) AS "SUM(revenue)"
FROM magic."all"
LIMIT 1000

-- step: pie
SELECT
  region AS region,
  SUM(buyers) AS "SUM(buyers)"
FROM magic."all"
GROUP BY
  region
ORDER BY
  "SUM(buyers)" DESC
LIMIT 1000

-- step: line by week
SELECT
  DATE_TRUNC('WEEK', metric_time) AS metric_time,
  SUM(revenue) AS "SUM(revenue)",
  SUM(average_order) AS "SUM(average_order)"
FROM magic."all"
WHERE
  metric_time >= TO_TIMESTAMP('2025-01-10 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
  AND metric_time < TO_TIMESTAMP('2025-03-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
GROUP BY
  DATE_TRUNC('WEEK', metric_time)
ORDER BY
  "SUM(revenue)" DESC
LIMIT 1000

-- step: lines of the top series
SELECT
  DATE_TRUNC('MONTH', metric_time) AS metric_time,
  region AS region,
  SUM(orders) AS "SUM(orders)"
FROM magic."all"
JOIN (
  SELECT
    region AS region__,
    SUM(orders) AS mme_inner__
  FROM magic."all"
  WHERE
    metric_time >= TO_TIMESTAMP('2025-01-10 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
    AND metric_time < TO_TIMESTAMP('2025-03-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
  GROUP BY
    region
  ORDER BY
    SUM(orders) DESC
  LIMIT 2
) AS series_limit
  ON region = region__
WHERE
  metric_time >= TO_TIMESTAMP('2025-01-10 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
  AND metric_time < TO_TIMESTAMP('2025-03-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
GROUP BY
  DATE_TRUNC('MONTH', metric_time),
  region
LIMIT 1000

-- step: table with filters
SELECT
  customer__country AS customer__country,
  is_gift AS is_gift,
  SUM(orders) AS "SUM(orders)",
  SUM(margin) / SUM(revenue) AS share
FROM magic."all"
WHERE
  region IN ('EU', 'US')
  AND NOT customer__country IS NULL
  AND customer__joined >= TO_DATE('2024-02-01', 'YYYY-MM-DD')
  AND customer__joined < TO_DATE('2024-10-01', 'YYYY-MM-DD')
GROUP BY
  customer__country,
  is_gift
HAVING
  (
    SUM(orders) > 5
  )
ORDER BY
  "SUM(orders)" DESC
LIMIT 1000

-- step: row count
SELECT
  COUNT(*) AS rowcount
FROM (
  SELECT
    region AS region,
    quantity AS quantity,
    SUM(orders) AS "SUM(orders)"
  FROM magic."all"
  GROUP BY
    region,
    quantity
  LIMIT 50000
) AS rowcount_qry

-- step: by quarter
SELECT
  DATE_TRUNC('QUARTER', metric_time) AS metric_time,
  SUM(buyers) AS "SUM(buyers)"
FROM magic."all"
GROUP BY
  DATE_TRUNC('QUARTER', metric_time)
LIMIT 1000

-- step: by hour
SELECT
  DATE_TRUNC('HOUR', metric_time) AS metric_time,
  SUM(orders) AS "SUM(orders)"
FROM magic."all"
WHERE
  metric_time >= TO_TIMESTAMP('2025-01-10 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
  AND metric_time < TO_TIMESTAMP('2025-01-11 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
GROUP BY
  DATE_TRUNC('HOUR', metric_time)
LIMIT 1000

-- step: by quarter hour
SELECT
  DATE_TRUNC('HOUR', metric_time) + INTERVAL '15 MINUTES' * FLOOR(EXTRACT(MINUTE FROM metric_time) / 15) AS metric_time,
  SUM(orders) AS "SUM(orders)"
FROM magic."all"
WHERE
  metric_time >= TO_TIMESTAMP('2025-01-10 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
  AND metric_time < TO_TIMESTAMP('2025-01-11 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
GROUP BY
  DATE_TRUNC('HOUR', metric_time) + INTERVAL '15 MINUTES' * FLOOR(EXTRACT(MINUTE FROM metric_time) / 15)
LIMIT 1000

-- step: time shift
SELECT
  DATE_TRUNC('DAY', metric_time) AS metric_time,
  SUM(revenue) AS "SUM(revenue)"
FROM magic."all"
WHERE
  metric_time >= TO_TIMESTAMP('2025-02-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
  AND metric_time < TO_TIMESTAMP('2025-02-04 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
GROUP BY
  DATE_TRUNC('DAY', metric_time)
LIMIT 1000

-- step: time shift
SELECT
  DATE_TRUNC('DAY', metric_time) AS metric_time,
  SUM(revenue) AS "SUM(revenue)"
FROM magic."all"
WHERE
  metric_time >= TO_TIMESTAMP('2025-01-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
  AND metric_time < TO_TIMESTAMP('2025-01-04 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
  AND metric_time >= TO_TIMESTAMP('2025-01-01 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
  AND metric_time < TO_TIMESTAMP('2025-01-04 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')
GROUP BY
  DATE_TRUNC('DAY', metric_time)
LIMIT 50000

-- step: raw rows
SELECT
  metric_time AS metric_time,
  region AS region,
  quantity AS quantity
FROM magic."all"
ORDER BY
  metric_time ASC
LIMIT 5

-- step: custom column
SELECT
  CASE WHEN quantity > 2 THEN 'large' ELSE 'small' END AS size,
  SUM(buyers) AS "SUM(buyers)"
FROM magic."all"
GROUP BY
  CASE WHEN quantity > 2 THEN 'large' ELSE 'small' END
LIMIT 1000

-- step: filter values
SELECT DISTINCT customer__country AS column_values
FROM magic."all"
 LIMIT 10000

-- step: misleading average
SELECT
  region AS region,
  AVG(revenue) AS "AVG(revenue)"
FROM magic."all"
GROUP BY
  region
LIMIT 1000

-- step: count
SELECT
  COUNT(*) AS count
FROM magic."all"
LIMIT 1000

-- step: sql lab
SELECT pg_backend_pid()

-- step: sql lab
SELECT
  region,
  AGG(average_order)
FROM magic.all
GROUP BY
  1
LIMIT 101

-- step: virtual dataset
SELECT
  metric_time,
  region,
  buyers
FROM magic.all
WHERE
  is_gift
LIMIT 1

-- step: virtual dataset chart
SELECT
  region AS region,
  SUM(buyers) AS "SUM(buyers)"
FROM (
  SELECT
    metric_time,
    region,
    buyers
  FROM magic.all
  WHERE
    is_gift
) AS virtual_table
GROUP BY
  region
LIMIT 1000
