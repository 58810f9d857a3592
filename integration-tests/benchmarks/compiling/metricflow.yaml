project_configuration:
  time_spines:
    - node_relation: {schema_name: shop, alias: days}
      primary_column: {name: day, time_granularity: day}
---
semantic_model:
  name: orders
  node_relation: {schema_name: shop, alias: orders}
  defaults: {agg_time_dimension: ordered_on}
  entities:
    - {name: sale, type: primary, expr: order_id}
    - {name: customer, type: foreign, expr: customer_id}
  dimensions:
    - {name: ordered_on, type: time, type_params: {time_granularity: day}}
    - {name: channel, type: categorical}
  measures: [{name: revenue, agg: sum, expr: amount, create_metric: true}]
---
semantic_model:
  name: visits
  node_relation: {schema_name: shop, alias: visits}
  defaults: {agg_time_dimension: visited_on}
  entities:
    - {name: visit, type: primary, expr: visit_id}
    - {name: customer, type: foreign, expr: customer_id}
  dimensions: [{name: visited_on, type: time, type_params: {time_granularity: day}}]
  measures: [{name: visit_count, agg: sum, expr: "1", create_metric: true}]
---
semantic_model:
  name: customers
  node_relation: {schema_name: shop, alias: customers}
  entities:
    - {name: customer, type: primary, expr: customer_id}
    - {name: nation, type: foreign, expr: nation_id}
  dimensions: [{name: segment, type: categorical}]
---
semantic_model:
  name: nations
  node_relation: {schema_name: shop, alias: nations}
  entities: [{name: nation, type: primary, expr: nation_id}]
  dimensions: [{name: name, type: categorical}]
---
metric:
  name: revenue_before
  type: derived
  type_params:
    expr: revenue
    metrics: [{name: revenue, offset_window: 1 month}]
---
metric:
  name: revenue_so_far
  type: cumulative
  type_params:
    measure: revenue
    cumulative_type_params: {period_agg: last}
