# The last step of `noctua demo`. The budget is tiny, so that a new workload must displace the old.
denormalize:
  budget: 30KiB

# Every query is run, so that its time can be shown.
settings:
  cache: false
