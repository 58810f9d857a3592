-- totals
SELECT AGG(revenue), AGG(units), AGG(line_count) FROM magic.all WHERE metric_time >= {since};
SELECT SUM(l_extendedprice * (1 - l_discount)), SUM(l_quantity), COUNT(*) FROM lineitem WHERE l_shipdate >= {since};

-- revenue by month
SELECT metric_time__month, AGG(revenue) FROM magic.all;
SELECT DATE_TRUNC('month', l_shipdate), SUM(l_extendedprice * (1 - l_discount)) FROM lineitem GROUP BY 1;

-- revenue by day
SELECT metric_time__day, AGG(revenue) FROM magic.all WHERE metric_time >= {since};
SELECT l_shipdate, SUM(l_extendedprice * (1 - l_discount)) FROM lineitem WHERE l_shipdate >= {since} GROUP BY 1;

-- units by week for a mode
SELECT metric_time__week, AGG(units) FROM magic.all WHERE metric_time >= {since} AND ship_mode = {mode};
SELECT DATE_TRUNC('week', l_shipdate), SUM(l_quantity) FROM lineitem WHERE l_shipdate >= {since} AND l_shipmode = {mode} GROUP BY 1;

-- pricing summary
SELECT return_flag, line_status, AGG(units), AGG(gross), AGG(revenue), AGG(charged), AGG(line_count) FROM magic.all;
SELECT l_returnflag, l_linestatus, SUM(l_quantity), SUM(l_extendedprice), SUM(l_extendedprice * (1 - l_discount)),
  SUM(l_extendedprice * (1 - l_discount) * (1 + l_tax)), COUNT(*) FROM lineitem GROUP BY 1, 2;

-- revenue by year and mode
SELECT metric_time__year, ship_mode, AGG(revenue) FROM magic.all;
SELECT DATE_TRUNC('year', l_shipdate), l_shipmode, SUM(l_extendedprice * (1 - l_discount)) FROM lineitem GROUP BY 1, 2;

-- lines by instructions
SELECT instructions, ship_mode, AGG(line_count), AGG(mean_units) FROM magic.all WHERE metric_time__year = {year};
SELECT l_shipinstruct, l_shipmode, COUNT(*), CAST(SUM(l_quantity) AS DOUBLE) / COUNT(*) FROM lineitem
WHERE l_shipdate >= {year} AND l_shipdate < {next} GROUP BY 1, 2;

-- discount rate by quarter
SELECT metric_time__quarter, AGG(discount_rate) FROM magic.all;
SELECT DATE_TRUNC('quarter', l_shipdate), CAST(SUM(l_extendedprice * l_discount) AS DOUBLE) / CAST(SUM(l_extendedprice) AS DOUBLE)
FROM lineitem GROUP BY 1;

-- late rate by mode
SELECT metric_time__month, ship_mode, AGG(late_rate) FROM magic.all WHERE metric_time >= {since};
SELECT DATE_TRUNC('month', l_shipdate), l_shipmode, AVG(CASE WHEN l_receiptdate > l_commitdate THEN 1 ELSE 0 END)
FROM lineitem WHERE l_shipdate >= {since} GROUP BY 1, 2;

-- return rate by year
SELECT metric_time__year, AGG(return_rate) FROM magic.all;
SELECT DATE_TRUNC('year', l_shipdate), AVG(CASE WHEN l_returnflag = 'R' THEN 1 ELSE 0 END) FROM lineitem GROUP BY 1;

-- units by discount
SELECT discount, AGG(units), AGG(discounts) FROM magic.all WHERE metric_time__year = {year};
SELECT l_discount, SUM(l_quantity), SUM(l_extendedprice * l_discount) FROM lineitem
WHERE l_shipdate >= {year} AND l_shipdate < {next} GROUP BY 1;

-- revenue by brand
SELECT part__brand, AGG(revenue) FROM magic.all WHERE metric_time__year = {year};
SELECT p_brand, SUM(l_extendedprice * (1 - l_discount)) FROM lineitem JOIN part ON l_partkey = p_partkey
WHERE l_shipdate >= {year} AND l_shipdate < {next} GROUP BY 1;

-- units by maker and year
SELECT metric_time__year, part__maker, AGG(units) FROM magic.all;
SELECT DATE_TRUNC('year', l_shipdate), p_mfgr, SUM(l_quantity) FROM lineitem JOIN part ON l_partkey = p_partkey GROUP BY 1, 2;

-- containers for a mode
SELECT part__container, AGG(line_count) FROM magic.all WHERE metric_time >= {since} AND ship_mode = {mode};
SELECT p_container, COUNT(*) FROM lineitem JOIN part ON l_partkey = p_partkey
WHERE l_shipdate >= {since} AND l_shipmode = {mode} GROUP BY 1;

-- promotions' share
SELECT metric_time__month, AGG(promo_share) FROM magic.all WHERE metric_time >= {since};
SELECT DATE_TRUNC('month', l_shipdate),
  CAST(SUM(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice * (1 - l_discount) END) AS DOUBLE)
  / CAST(SUM(l_extendedprice * (1 - l_discount)) AS DOUBLE)
FROM lineitem JOIN part ON l_partkey = p_partkey WHERE l_shipdate >= {since} GROUP BY 1;

-- revenue by suppliers' nation
SELECT @supplier.nation.name, AGG(revenue) FROM magic.all WHERE metric_time__year = {year};
SELECT n_name, SUM(l_extendedprice * (1 - l_discount)) FROM lineitem JOIN supplier ON l_suppkey = s_suppkey
JOIN nation ON s_nationkey = n_nationkey WHERE l_shipdate >= {year} AND l_shipdate < {next} GROUP BY 1;

-- a supplying region by month
SELECT metric_time__month, AGG(revenue), AGG(units) FROM magic.all WHERE @supplier.nation.region.name = {region};
SELECT DATE_TRUNC('month', l_shipdate), SUM(l_extendedprice * (1 - l_discount)), SUM(l_quantity) FROM lineitem
JOIN supplier ON l_suppkey = s_suppkey JOIN nation ON s_nationkey = n_nationkey JOIN region ON n_regionkey = r_regionkey
WHERE r_name = {region} GROUP BY 1;

-- late rate by suppliers' region
SELECT @supplier.nation.region.name, AGG(late_rate) FROM magic.all WHERE metric_time >= {since};
SELECT r_name, AVG(CASE WHEN l_receiptdate > l_commitdate THEN 1 ELSE 0 END) FROM lineitem
JOIN supplier ON l_suppkey = s_suppkey JOIN nation ON s_nationkey = n_nationkey JOIN region ON n_regionkey = r_regionkey
WHERE l_shipdate >= {since} GROUP BY 1;

-- top suppliers
SELECT supplier__name, AGG(revenue) FROM magic.all WHERE metric_time__year = {year} ORDER BY 2 DESC LIMIT 10;
SELECT s_name, SUM(l_extendedprice * (1 - l_discount)) FROM lineitem JOIN supplier ON l_suppkey = s_suppkey
WHERE l_shipdate >= {year} AND l_shipdate < {next} GROUP BY 1 ORDER BY 2 DESC LIMIT 10;

-- revenue by segment
SELECT @sale.customer.segment, AGG(revenue) FROM magic.all WHERE metric_time__year = {year};
SELECT c_mktsegment, SUM(l_extendedprice * (1 - l_discount)) FROM lineitem JOIN orders ON l_orderkey = o_orderkey
JOIN customer ON o_custkey = c_custkey WHERE l_shipdate >= {year} AND l_shipdate < {next} GROUP BY 1;

-- revenue by customers' nation
SELECT @sale.customer.nation.name, AGG(revenue) FROM magic.all WHERE metric_time >= {since};
SELECT n_name, SUM(l_extendedprice * (1 - l_discount)) FROM lineitem JOIN orders ON l_orderkey = o_orderkey
JOIN customer ON o_custkey = c_custkey JOIN nation ON c_nationkey = n_nationkey WHERE l_shipdate >= {since} GROUP BY 1;

-- late rate by priority
SELECT sale__priority, AGG(late_rate) FROM magic.all WHERE metric_time >= {since};
SELECT o_orderpriority, AVG(CASE WHEN l_receiptdate > l_commitdate THEN 1 ELSE 0 END) FROM lineitem
JOIN orders ON l_orderkey = o_orderkey WHERE l_shipdate >= {since} GROUP BY 1;

-- orders by month
SELECT metric_time__month, AGG(order_count), AGG(booked) FROM magic.all;
SELECT DATE_TRUNC('month', o_orderdate), COUNT(*), SUM(o_totalprice) FROM orders GROUP BY 1;

-- orders by day
SELECT metric_time__day, AGG(order_count), AGG(order_value) FROM magic.all WHERE metric_time >= {since};
SELECT o_orderdate, COUNT(*), CAST(SUM(o_totalprice) AS DOUBLE) / COUNT(*) FROM orders WHERE o_orderdate >= {since} GROUP BY 1;

-- orders by priority and status
SELECT priority, status, AGG(order_count), AGG(largest_order) FROM magic.all;
SELECT o_orderpriority, o_orderstatus, COUNT(*), MAX(o_totalprice) FROM orders GROUP BY 1, 2;

-- urgent share by quarter
SELECT metric_time__quarter, AGG(urgent_share) FROM magic.all;
SELECT DATE_TRUNC('quarter', o_orderdate), AVG(CASE WHEN o_orderpriority = '1-URGENT' THEN 1 ELSE 0 END) FROM orders GROUP BY 1;

-- order value by segment
SELECT metric_time__year, customer__segment, AGG(order_value) FROM magic.all;
SELECT DATE_TRUNC('year', o_orderdate), c_mktsegment, CAST(SUM(o_totalprice) AS DOUBLE) / COUNT(*) FROM orders
JOIN customer ON o_custkey = c_custkey GROUP BY 1, 2;

-- bookings in a region
SELECT @customer.nation.name, AGG(booked) FROM magic.all WHERE @customer.nation.region.name = {region} AND metric_time__year = {year};
SELECT n_name, SUM(o_totalprice) FROM orders JOIN customer ON o_custkey = c_custkey JOIN nation ON c_nationkey = n_nationkey
JOIN region ON n_regionkey = r_regionkey WHERE r_name = {region} AND o_orderdate >= {year} AND o_orderdate < {next} GROUP BY 1;

-- a segment by month
SELECT metric_time__month, AGG(order_count), AGG(booked) FROM magic.all WHERE customer__segment = {segment};
SELECT DATE_TRUNC('month', o_orderdate), COUNT(*), SUM(o_totalprice) FROM orders JOIN customer ON o_custkey = c_custkey
WHERE c_mktsegment = {segment} GROUP BY 1;

-- top clerks
SELECT clerk, AGG(booked) FROM magic.all WHERE metric_time__year = {year} ORDER BY 2 DESC LIMIT 10;
SELECT o_clerk, SUM(o_totalprice) FROM orders WHERE o_orderdate >= {year} AND o_orderdate < {next} GROUP BY 1 ORDER BY 2 DESC LIMIT 10;

-- revenue against the year before
SELECT metric_time__month, AGG(revenue), SHIFT(AGG(revenue), INTERVAL '1' YEAR) FROM magic.all WHERE metric_time__year = {year};
SELECT * FROM (SELECT m, r, LAG(r, 12) OVER (ORDER BY m) FROM (
  SELECT DATE_TRUNC('month', l_shipdate) AS m, SUM(l_extendedprice * (1 - l_discount)) AS r FROM lineitem
  WHERE l_shipdate >= {before} AND l_shipdate < {next} GROUP BY 1)) WHERE m >= {year};

-- modes against the year before
SELECT ship_mode, AGG(units) / SHIFT(AGG(units), INTERVAL '1' YEAR) FROM magic.all WHERE metric_time__year = {year};
SELECT l_shipmode, CAST(SUM(CASE WHEN l_shipdate >= {year} THEN l_quantity END) AS DOUBLE)
  / CAST(SUM(CASE WHEN l_shipdate < {year} THEN l_quantity END) AS DOUBLE)
FROM lineitem WHERE l_shipdate >= {before} AND l_shipdate < {next} GROUP BY 1;

-- bookings against the month before
SELECT metric_time__month, AGG(booked) - SHIFT(AGG(booked), INTERVAL '1' MONTH) FROM magic.all WHERE metric_time__year = {year};
SELECT * FROM (SELECT m, b - LAG(b) OVER (ORDER BY m) FROM (
  SELECT DATE_TRUNC('month', o_orderdate) AS m, SUM(o_totalprice) AS b FROM orders
  WHERE o_orderdate >= {year} - INTERVAL '1' MONTH AND o_orderdate < {next} GROUP BY 1)) WHERE m >= {year};

-- revenue in the year so far
SELECT metric_time__month, CUMULATIVE(AGG(revenue), 'year') FROM magic.all WHERE metric_time__year = {year};
SELECT m, SUM(r) OVER (ORDER BY m) FROM (
  SELECT DATE_TRUNC('month', l_shipdate) AS m, SUM(l_extendedprice * (1 - l_discount)) AS r FROM lineitem
  WHERE l_shipdate >= {year} AND l_shipdate < {next} GROUP BY 1);

-- orders in the trailing week
SELECT metric_time__day, ROLLING(AGG(order_count), INTERVAL '7' DAY) FROM magic.all WHERE metric_time__year = {year};
SELECT * FROM (SELECT d, SUM(n) OVER (ORDER BY d ROWS 6 PRECEDING) FROM (
  SELECT o_orderdate AS d, COUNT(*) AS n FROM orders
  WHERE o_orderdate >= {year} - INTERVAL '6' DAY AND o_orderdate < {next} GROUP BY 1)) WHERE d >= {year};

-- booked and shipped by month
SELECT metric_time__month, AGG(booked), AGG(revenue) FROM magic.all WHERE metric_time >= {since};
SELECT m, b, r FROM
  (SELECT DATE_TRUNC('month', o_orderdate) AS m, SUM(o_totalprice) AS b FROM orders WHERE o_orderdate >= {since} GROUP BY 1) AS o
FULL JOIN (SELECT DATE_TRUNC('month', l_shipdate) AS m, SUM(l_extendedprice * (1 - l_discount)) AS r FROM lineitem
  WHERE l_shipdate >= {since} GROUP BY 1) AS l USING (m);

-- book to bill by year
SELECT metric_time__year, AGG(book_to_bill) FROM magic.all;
SELECT y, CAST(b AS DOUBLE) / CAST(c AS DOUBLE) FROM
  (SELECT DATE_TRUNC('year', o_orderdate) AS y, SUM(o_totalprice) AS b FROM orders GROUP BY 1) AS o
JOIN (SELECT DATE_TRUNC('year', l_shipdate) AS y, SUM(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS c
  FROM lineitem GROUP BY 1) AS l USING (y);

-- lines to an order
SELECT AGG(line_count) / AGG(order_count) FROM magic.all WHERE metric_time__year = {year};
SELECT (SELECT CAST(COUNT(*) AS DOUBLE) FROM lineitem WHERE l_shipdate >= {year} AND l_shipdate < {next})
  / (SELECT COUNT(*) FROM orders WHERE o_orderdate >= {year} AND o_orderdate < {next});

-- buyers by month
SELECT metric_time__month, AGG(buyers) FROM magic.all WHERE metric_time >= {since};
SELECT DATE_TRUNC('month', o_orderdate), COUNT(DISTINCT o_custkey) FROM orders WHERE o_orderdate >= {since} GROUP BY 1;

-- buyers by segment
SELECT customer__segment, AGG(buyers) FROM magic.all WHERE metric_time__year = {year};
SELECT c_mktsegment, COUNT(DISTINCT o_custkey) FROM orders JOIN customer ON o_custkey = c_custkey
WHERE o_orderdate >= {year} AND o_orderdate < {next} GROUP BY 1;

-- clerks by year
SELECT metric_time__year, AGG(active_clerks) FROM magic.all;
SELECT DATE_TRUNC('year', o_orderdate), COUNT(DISTINCT o_clerk) FROM orders GROUP BY 1;

-- suppliers of a year
SELECT AGG(active_suppliers) FROM magic.all WHERE metric_time__year = {year};
SELECT COUNT(DISTINCT l_suppkey) FROM lineitem WHERE l_shipdate >= {year} AND l_shipdate < {next};
