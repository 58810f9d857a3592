# One semantic layer in both of dbt's specs. A test copies `measures/` or `newer/` into `models/`.
name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
