semantic_models:
  - name: orders
    model: ref('orders')
    description: "One row for each order: paid or not."
    defaults: {agg_time_dimension: ordered_at}
    entities:
      - {name: order, type: primary, expr: order_id}
      - {name: customer, type: foreign, expr: customer_id}
    dimensions:
      - {name: ordered_at, type: time, type_params: {time_granularity: day}}
      - {name: shipped_at, type: time, type_params: {time_granularity: day}}
      - {name: channel, type: categorical}
      - {name: is_large, type: categorical, expr: amount >= 50}
    measures:
      - {name: order_count, agg: count, expr: order_id, create_metric: true}
      - {name: amount, agg: sum}
      - {name: buyers, agg: count_distinct, expr: customer_id, create_metric: true}
      - {name: shipped, agg: sum, expr: amount, agg_time_dimension: shipped_at, create_metric: true}
      - {name: large_orders, agg: sum_boolean, expr: amount >= 50, create_metric: true}
      - {name: median_order, agg: median, expr: amount, create_metric: true}
  - name: customers
    model: ref('customers')
    defaults: {agg_time_dimension: joined_at}
    entities:
      - {name: customer, type: primary, expr: customer_id}
    dimensions:
      - {name: joined_at, type: time, type_params: {time_granularity: day}}
      - {name: country, type: categorical}
    measures:
      - {name: customer_count, agg: sum, expr: "1", create_metric: true}
  - name: plans
    model: ref('plans')
    primary_entity: plan
    entities:
      - {name: customer, type: natural, expr: customer_id}
    dimensions:
      - name: since
        type: time
        type_params: {time_granularity: day, validity_params: {is_start: true}}
      - name: until
        type: time
        type_params: {time_granularity: day, validity_params: {is_end: true}}
      - {name: tier, type: categorical}
  - name: visits
    model: ref('visits')
    defaults: {agg_time_dimension: visited_at}
    entities:
      - {name: visit, type: primary, expr: visit_id}
      - {name: customer, type: foreign, expr: customer_id}
    dimensions:
      - {name: visited_at, type: time, type_params: {time_granularity: day}}
      - {name: referrer, type: categorical}
    measures:
      - {name: visit_count, agg: sum, expr: "1", create_metric: true}
  - name: balances
    model: ref('balances')
    primary_entity: statement
    defaults: {agg_time_dimension: stated_on}
    entities:
      - {name: customer, type: foreign, expr: customer_id}
    dimensions:
      - {name: stated_on, type: time, type_params: {time_granularity: day}}
    measures:
      - name: credit
        agg: sum
        create_metric: true
        non_additive_dimension: {name: stated_on, window_choice: max, window_groupings: [customer]}

metrics:
  - {name: revenue, label: Sales, type: simple, type_params: {measure: amount}}
  - name: web_revenue
    label: Web revenue
    type: simple
    type_params: {measure: amount}
    filter: "{{ Dimension('order__channel') }} = 'web'"
  - name: daily_revenue
    label: Daily revenue
    type: simple
    time_granularity: week
    type_params:
      measure: {name: amount, join_to_timespine: true, fill_nulls_with: 0}
  - name: regulars
    label: Regulars
    type: simple
    type_params: {measure: customer_count}
    filter: "{{ Metric('order_count', group_by=['customer']) }} > 8"
  - name: revenue_per_visit
    label: Revenue per visit
    type: ratio
    type_params:
      numerator: revenue
      denominator: {name: visit_count, filter: "{{ Dimension('customer__country') }} != 'FR'"}
  - name: growth
    label: Growth
    type: derived
    type_params:
      expr: revenue / before - 1
      metrics:
        - revenue
        - {name: revenue, alias: before, offset_window: 1 month}
  - name: since_month_start
    label: Since month start
    type: derived
    type_params:
      expr: total - opening
      metrics:
        - {name: all_revenue, alias: total}
        - {name: all_revenue, alias: opening, offset_to_grain: month}
  - name: opening_buyers
    label: Opening buyers
    type: derived
    type_params:
      expr: opening
      metrics:
        - {name: buyers, alias: opening, offset_to_grain: month}
  - name: last_sprint
    label: Last sprint
    type: derived
    type_params:
      expr: before
      metrics:
        - {name: revenue, alias: before, offset_window: 1 sprint}
  - name: all_revenue
    label: All revenue
    type: cumulative
    type_params: {measure: amount, cumulative_type_params: {period_agg: last}}
  - name: monthly_buyers
    label: Monthly buyers
    type: cumulative
    type_params: {measure: buyers, cumulative_type_params: {window: 1 month, period_agg: average}}
  - name: month_to_date
    label: Month to date
    type: cumulative
    type_params: {measure: amount, cumulative_type_params: {grain_to_date: month}}
  - name: visit_to_order
    label: Visit to order
    type: conversion
    type_params:
      conversion_type_params:
        {entity: customer, base_measure: visit_count, conversion_measure: order_count, window: 7 days}

saved_queries:
  - name: weekly_report
    query_params: {metrics: [revenue]}
