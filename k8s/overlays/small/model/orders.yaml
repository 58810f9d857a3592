event_sources:
  - {name: orders, table: shop.orders, time: day, dimensions: {region: region}}

metrics:
  - {name: revenue, source: orders, sql: SUM(amount)}
