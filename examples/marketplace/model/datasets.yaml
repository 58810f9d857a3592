# Precomputed datasets. `noctua refresh` builds them, and queries use them unasked.
rollups:
  # It holds the parts of these metrics for each day and each combination of these dimensions.
  - name: bookings_daily
    source: bookings
    grain: day
    dimensions: [channel, listing__room_type]
    metrics: [bookings, cancel_rate, revenue, nightly_rate]

dimension_sets:
  # It holds every booking, with these dimensions already joined.
  - name: bookings_wide
    source: bookings
    dimensions: [guest__country, host__country, listing__market__name]
