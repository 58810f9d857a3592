cubes:
  - name: orders
    sql_table: shop.orders
    joins:
      - {name: customers, relationship: many_to_one, sql: "{CUBE}.customer_id = {customers.id}"}
    dimensions:
      - {name: id, sql: order_id, type: number, primary_key: true}
      - {name: ordered_on, sql: ordered_on, type: time}
      - {name: channel, sql: channel, type: string}
    measures:
      - {name: revenue, sql: amount, type: sum}
      - name: revenue_before
        sql: amount
        type: sum
        rolling_window: {trailing: 1 month, offset: start}
      - {name: revenue_so_far, sql: amount, type: sum, rolling_window: {trailing: unbounded}}
  - name: visits
    sql_table: shop.visits
    dimensions:
      - {name: id, sql: visit_id, type: number, primary_key: true}
    measures:
      - {name: visit_count, type: count}
  - name: customers
    sql_table: shop.customers
    joins:
      - {name: nations, relationship: many_to_one, sql: "{CUBE}.nation_id = {nations.id}"}
      - {name: visits, relationship: one_to_many, sql: "{CUBE.id} = {visits}.customer_id"}
    dimensions:
      - {name: id, sql: customer_id, type: number, primary_key: true}
      - {name: segment, sql: segment, type: string}
  - name: nations
    sql_table: shop.nations
    dimensions:
      - {name: id, sql: nation_id, type: number, primary_key: true}
      - {name: name, sql: name, type: string}
