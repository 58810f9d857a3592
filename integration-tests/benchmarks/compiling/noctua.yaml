event_sources:
  - name: orders
    table: shop.orders
    time: ordered_on
    entities: {customer: customer_id}
    dimensions: {channel: channel}
  - name: visits
    table: shop.visits
    time: visited_on
    entities: {customer: customer_id}
dimension_sources:
  - name: customers
    table: shop.customers
    entity: customer
    key: customer_id
    entities: {nation: nation_id}
    dimensions: {segment: segment}
  - name: nations
    table: shop.nations
    entity: nation
    key: nation_id
    dimensions: {name: name}
metrics:
  - {name: revenue, source: orders, sql: SUM(amount)}
  - {name: visit_count, source: visits, sql: COUNT(*)}
  - {name: revenue_before, sql: "SHIFT(AGG(revenue), INTERVAL '1' MONTH)"}
  - {name: revenue_so_far, sql: CUMULATIVE(AGG(revenue))}
