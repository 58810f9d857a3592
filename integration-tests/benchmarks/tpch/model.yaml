event_sources:
  - name: lines
    table: tpch.lineitem
    time: l_shipdate
    entities: {sale: l_orderkey, part: l_partkey, supplier: l_suppkey}
    dimensions:
      ship_mode: l_shipmode
      instructions: l_shipinstruct
      return_flag: l_returnflag
      line_status: l_linestatus
      discount: l_discount
      quantity: l_quantity
      received_on: l_receiptdate
      is_late: l_receiptdate > l_commitdate
      was_shipped_in_time: l_shipdate < l_commitdate
  - name: orders
    table: tpch.orders
    time: o_orderdate
    entities: {customer: o_custkey}
    dimensions: {priority: o_orderpriority, status: o_orderstatus, clerk: o_clerk}

dimension_sources:
  - name: sales
    table: tpch.orders
    entity: sale
    key: o_orderkey
    entities: {customer: o_custkey}
    dimensions: {placed_on: o_orderdate, priority: o_orderpriority, ship_priority: o_shippriority}
  - name: customers
    table: tpch.customer
    entity: customer
    key: c_custkey
    entities: {nation: c_nationkey}
    dimensions:
      segment: c_mktsegment
      name: c_name
      balance: c_acctbal
      address: c_address
      phone: c_phone
      comment: c_comment
  - name: parts
    table: tpch.part
    entity: part
    key: p_partkey
    dimensions: {brand: p_brand, maker: p_mfgr, container: p_container, is_promo: p_type LIKE 'PROMO%'}
  - name: suppliers
    table: tpch.supplier
    entity: supplier
    key: s_suppkey
    entities: {nation: s_nationkey}
    dimensions: {name: s_name}
  - name: nations
    table: tpch.nation
    entity: nation
    key: n_nationkey
    entities: {region: n_regionkey}
    dimensions: {name: n_name}
  - name: regions
    table: tpch.region
    entity: region
    key: r_regionkey
    dimensions: {name: r_name}

metrics:
  - {name: line_count, source: lines, sql: COUNT(*)}
  - {name: units, source: lines, sql: SUM(l_quantity)}
  - {name: gross, source: lines, sql: SUM(l_extendedprice)}
  - {name: revenue, source: lines, sql: SUM(l_extendedprice * (1 - l_discount))}
  - {name: charged, source: lines, sql: SUM(l_extendedprice * (1 - l_discount) * (1 + l_tax))}
  - {name: discounts, source: lines, sql: SUM(l_extendedprice * l_discount)}
  - {name: mean_units, source: lines, sql: AVG(l_quantity)}
  - {name: mean_price, source: lines, sql: AVG(l_extendedprice)}
  - {name: mean_discount, source: lines, sql: AVG(l_discount)}
  - {name: active_suppliers, source: lines, sql: COUNT(DISTINCT l_suppkey)}
  - {name: discount_rate, sql: AGG(discounts) / AGG(gross)}
  - {name: late_rate, sql: AGG(line_count) FILTER (WHERE is_late) / AGG(line_count)}
  - {name: return_rate, sql: AGG(line_count) FILTER (WHERE return_flag = 'R') / AGG(line_count)}
  - {name: promo_share, sql: AGG(revenue) FILTER (WHERE part__is_promo) / AGG(revenue)}
  - {name: order_count, source: orders, sql: COUNT(*)}
  - {name: booked, source: orders, sql: SUM(o_totalprice)}
  - {name: largest_order, source: orders, sql: MAX(o_totalprice)}
  - {name: buyers, source: orders, sql: COUNT(DISTINCT o_custkey)}
  - {name: active_clerks, source: orders, sql: COUNT(DISTINCT o_clerk)}
  - {name: order_value, sql: AGG(booked) / AGG(order_count)}
  - {name: urgent_share, sql: AGG(order_count) FILTER (WHERE priority = '1-URGENT') / AGG(order_count)}
  - {name: book_to_bill, sql: AGG(booked) / AGG(charged)}
