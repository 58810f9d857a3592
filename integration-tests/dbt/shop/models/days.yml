models:
  - name: days
    time_spine:
      standard_granularity_column: day
      custom_granularities:
        - {name: sprint, column_name: sprint_start}
    columns:
      - {name: day, granularity: day}
      - {name: sprint_start}
