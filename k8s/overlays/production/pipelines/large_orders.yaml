pipelines:
  - name: large_orders
    target: shop.large_orders
    pattern: append
    sql: SELECT * FROM shop.orders WHERE amount > 50
