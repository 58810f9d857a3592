# yaml-language-server: $schema=model.schema.json

# Tables of things that happened, each at a time.
event_sources:
  - name: orders
    table: shop.orders
    time: ordered_on
    entities:
      customer: customer_id
    dimensions:
      status: status

# Tables that describe an entity, with one row for each key.
dimension_sources:
  - name: customers
    table: shop.customers
    entity: customer
    key: customer_id
    dimensions:
      country: country

metrics:
  - {name: orders, source: orders, sql: COUNT(*)}
  - {name: revenue, source: orders, sql: SUM(amount)}
  - name: average_order
    description: Revenue for each order.
    sql: AGG(revenue) / AGG(orders)
