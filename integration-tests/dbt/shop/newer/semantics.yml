models:
  - name: orders
    description: "One row for each order: paid or not."
    semantic_model: {enabled: true}
    agg_time_dimension: ordered_at
    columns:
      - {name: order_id, entity: {name: order, type: primary}}
      - {name: customer_id, entity: {name: customer, type: foreign}}
      - {name: ordered_at, granularity: day, dimension: {type: time}}
      - {name: shipped_at, granularity: day, dimension: {type: time}}
      - {name: channel, dimension: {type: categorical}}
    derived_semantics:
      dimensions:
        - {name: is_large, type: categorical, expr: amount >= 50}
    metrics:
      - {name: order_count, type: simple, agg: count, expr: order_id}
      - {name: revenue, label: Sales, type: simple, agg: sum, expr: amount}
      - {name: buyers, type: simple, agg: count_distinct, expr: customer_id}
      - {name: shipped, type: simple, agg: sum, expr: amount, agg_time_dimension: shipped_at}
      - {name: large_orders, type: simple, agg: sum_boolean, expr: amount >= 50}
      - {name: median_order, type: simple, agg: median, expr: amount}
      - name: web_revenue
        type: simple
        agg: sum
        expr: amount
        filter: "{{ Dimension('order__channel') }} = 'web'"
      - name: daily_revenue
        type: simple
        agg: sum
        expr: amount
        time_granularity: week
        join_to_timespine: true
        fill_nulls_with: 0
  - name: customers
    semantic_model: {enabled: true}
    agg_time_dimension: joined_at
    columns:
      - {name: customer_id, entity: {name: customer, type: primary}}
      - {name: joined_at, granularity: day, dimension: {type: time}}
      - {name: country, dimension: {type: categorical}}
    metrics:
      - {name: customer_count, type: simple, agg: sum, expr: "1"}
      - name: regulars
        type: simple
        agg: sum
        expr: "1"
        filter: "{{ Metric('order_count', group_by=['customer']) }} > 8"
  - name: plans
    semantic_model: {enabled: true}
    primary_entity: plan
    columns:
      - {name: customer_id, entity: {name: customer, type: natural}}
      - name: since
        granularity: day
        dimension: {type: time, validity_params: {is_start: true}}
      - name: until
        granularity: day
        dimension: {type: time, validity_params: {is_end: true}}
      - {name: tier, dimension: {type: categorical}}
  - name: visits
    semantic_model: {enabled: true}
    agg_time_dimension: visited_at
    columns:
      - {name: visit_id, entity: {name: visit, type: primary}}
      - {name: customer_id, entity: {name: customer, type: foreign}}
      - {name: visited_at, granularity: day, dimension: {type: time}}
      - {name: referrer, dimension: {type: categorical}}
    metrics:
      - {name: visit_count, type: simple, agg: sum, expr: "1"}
  - name: balances
    semantic_model: {enabled: true}
    primary_entity: statement
    agg_time_dimension: stated_on
    columns:
      - {name: customer_id, entity: {name: customer, type: foreign}}
      - {name: stated_on, granularity: day, dimension: {type: time}}
    metrics:
      - name: credit
        type: simple
        agg: sum
        expr: credit
        non_additive_dimension: {name: stated_on, window_agg: max, group_by: [customer]}

metrics:
  - name: revenue_per_visit
    type: ratio
    numerator: revenue
    denominator: {name: visit_count, filter: "{{ Dimension('customer__country') }} != 'FR'"}
  - name: growth
    type: derived
    expr: revenue / before - 1
    input_metrics:
      - {name: revenue}
      - {name: revenue, alias: before, offset_window: 1 month}
  - name: since_month_start
    type: derived
    expr: total - opening
    input_metrics:
      - {name: all_revenue, alias: total}
      - {name: all_revenue, alias: opening, offset_to_grain: month}
  - name: opening_buyers
    type: derived
    expr: opening
    input_metrics:
      - {name: buyers, alias: opening, offset_to_grain: month}
  - name: last_sprint
    type: derived
    expr: before
    input_metrics:
      - {name: revenue, alias: before, offset_window: 1 sprint}
  - {name: all_revenue, type: cumulative, input_metric: revenue, period_agg: last}
  - {name: monthly_buyers, type: cumulative, input_metric: buyers, window: 1 month, period_agg: average}
  - {name: month_to_date, type: cumulative, input_metric: revenue, grain_to_date: month}
  - name: visit_to_order
    type: conversion
    entity: customer
    base_metric: visit_count
    conversion_metric: order_count
    calculation: conversion_rate
    window: 7 days

saved_queries:
  - name: weekly_report
    query_params: {metrics: [revenue]}
