metrics:
  # A simple metric aggregates the rows of one event source.
  - name: bookings
    description: Stays booked, including those cancelled later.
    source: bookings
    sql: COUNT(*)
  - name: nights_booked
    description: Nights in the stays booked.
    source: bookings
    sql: SUM(nights)
  - name: booking_value
    description: What the stays booked cost, in dollars.
    owner: payments
    source: bookings
    sql: SUM(amount)
  - name: guests
    description: Users who booked at least once.
    source: bookings
    sql: COUNT(DISTINCT guest_id)
  - name: median_stay
    description: The nights in a middling stay.
    source: bookings
    sql: MEDIAN(nights)
  - name: searches
    description: Searches made.
    owner: growth
    source: searches
    sql: COUNT(*)

  # A derived metric is an expression over other metrics, from any event sources.
  - name: cancellations
    description: Stays booked and then cancelled.
    sql: AGG(bookings) FILTER (WHERE is_cancelled)
  - name: cancel_rate
    description: The share of bookings that were cancelled.
    sql: AGG(cancellations) / AGG(bookings)
  - name: revenue
    description: What the stays that were not cancelled cost, in dollars.
    owner: payments
    sql: AGG(booking_value) FILTER (WHERE NOT is_cancelled)
  - name: nightly_rate
    description: The average price of a night.
    sql: AGG(booking_value) / AGG(nights_booked)
  - name: bookings_per_search
    description: Bookings for each search.
    owner: growth
    sql: AGG(bookings) / AGG(searches)

  # Shifts and windows can be part of a definition.
  - name: bookings_growth
    description: The change in bookings from a month before, as a share of those.
    sql: AGG(bookings) / SHIFT(AGG(bookings), INTERVAL '1' MONTH) - 1
  - name: guests_28d
    description: Users who booked in the last 28 days.
    sql: ROLLING(AGG(guests), INTERVAL '28' DAY)

  # A level is not added up over time. Only each listing's last booking in a bucket counts.
  - name: going_rate
    description: The price of a night at each listing's latest booking, on average.
    source: bookings
    sql: AVG(amount / nights)
    semi_additive: {take: last, per: listing}

  # A conversion counts the events that another follows.
  - name: converted_searches
    description: Searches whose guest booked within a week.
    owner: growth
    source: searches
    sql: COUNT(*)
    conversion: {to: bookings, same: guest, within: 7 days}
  - name: search_conversion
    description: The share of searches whose guest booked within a week.
    owner: growth
    sql: AGG(converted_searches) / AGG(searches)
