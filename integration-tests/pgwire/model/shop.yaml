event_sources:
  - name: orders
    table: shop.orders
    time: ordered_at
    entities:
      customer: customer_id
    dimensions:
      region: {sql: region, description: Where it was sold.}
      is_gift: is_gift
      price: amount
      quantity: quantity

dimension_sources:
  - name: customers
    table: shop.customers
    entity: customer
    key: customer_id
    dimensions:
      country: country
      email: email
      joined: joined_on

metrics:
  - {name: orders, source: orders, sql: COUNT(*)}
  - {name: revenue, source: orders, sql: SUM(amount), description: What was paid.}
  - {name: buyers, source: orders, sql: COUNT(DISTINCT customer_id)}
  - {name: margin, source: orders, sql: SUM(amount - cost)}
  - {name: average_order, sql: AGG(revenue) / AGG(orders)}
