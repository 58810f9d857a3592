# Event sources are tables of things that happened, each at a time.
event_sources:
  - name: bookings
    description: One row for each stay that a guest booked.
    owner: payments
    table: marketplace.bookings
    time: booked_at
    entities:
      listing: listing_id
      # One entity in two roles: @guest.country and @host.country both come from `users`.
      guest: {entity: user, key: guest_id}
      host: {entity: user, key: host_id}
    dimensions:
      channel:
        description: "Where the guest was: web, ios or android."
        sql: channel
      is_cancelled: cancelled_at IS NOT NULL
      stay_length:
        description: Short is up to three nights.
        sql: CASE WHEN nights <= 3 THEN 'short' ELSE 'long' END

  - name: searches
    description: One row for each search. A visitor who has not signed in has no guest.
    owner: growth
    table: marketplace.searches
    time: searched_at
    entities:
      guest: {entity: user, key: user_id}
      market: market_id
    dimensions:
      channel: channel
      found_nothing: results = 0
