-- 1
SELECT return_flag, line_status, AGG(units), AGG(gross), AGG(revenue), AGG(charged),
  AGG(mean_units), AGG(mean_price), AGG(mean_discount), AGG(line_count)
FROM magic.all WHERE metric_time <= DATE '1998-12-01' - INTERVAL '90' DAY ORDER BY 1, 2;

-- 3
SELECT sale, AGG(revenue), sale__placed_on, sale__ship_priority FROM magic.all
WHERE @sale.customer.segment = 'BUILDING' AND sale__placed_on < '1995-03-15' AND metric_time > '1995-03-15'
ORDER BY 2 DESC, 3 LIMIT 10;

-- 5
SELECT @supplier.nation.name, AGG(revenue) FROM magic.all
WHERE @sale.customer.nation = @supplier.nation AND @supplier.nation.region.name = 'ASIA'
  AND sale__placed_on >= '1994-01-01' AND sale__placed_on < '1995-01-01'
ORDER BY 2 DESC;

-- 6
SELECT AGG(discounts) FROM magic.all
WHERE metric_time__year = '1994-01-01' AND discount BETWEEN 0.05 AND 0.07 AND quantity < 24;

-- 10
SELECT @sale.customer, @sale.customer.name, AGG(revenue), @sale.customer.balance, @sale.customer.nation.name,
  @sale.customer.address, @sale.customer.phone, @sale.customer.comment
FROM magic.all WHERE sale__placed_on >= '1993-10-01' AND sale__placed_on < '1994-01-01' AND return_flag = 'R'
ORDER BY 3 DESC LIMIT 20;

-- 12
SELECT ship_mode, AGG(line_count) FILTER (WHERE sale__priority IN ('1-URGENT', '2-HIGH')),
  AGG(line_count) FILTER (WHERE sale__priority NOT IN ('1-URGENT', '2-HIGH'))
FROM magic.all WHERE ship_mode IN ('MAIL', 'SHIP') AND is_late AND was_shipped_in_time
  AND received_on >= '1994-01-01' AND received_on < '1995-01-01'
ORDER BY 1;

-- 14
SELECT 100 * AGG(promo_share) FROM magic.all WHERE metric_time__month = '1995-09-01';
