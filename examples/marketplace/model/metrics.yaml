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
