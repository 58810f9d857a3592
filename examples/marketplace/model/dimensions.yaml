# Dimension sources describe entities, with one row for each key.
dimension_sources:
  - name: users
    description: Guests and hosts.
    table: marketplace.users
    entity: user
    key: user_id
    dimensions:
      country:
        description: Where the user lives.
        sql: country
      joined: joined_on

  - name: listings
    description: Places to stay.
    table: marketplace.listings
    entity: listing
    key: listing_id
    # A listing leads on to its market, as in @listing.market.name.
    entities:
      market: market_id
    dimensions:
      room_type: room_type
      bedrooms: bedrooms

  - name: markets
    description: The cities that listings are in.
    table: marketplace.markets
    entity: market
    key: market_id
    dimensions:
      name: name
      region: region

# A calendar puts each day in its periods, as in metric_time__fiscal_period.
calendars:
  - name: fiscal
    description: Periods of four weeks, each named by its first day.
    sql: SELECT DATE '2024-12-30' + n AS day, n FROM (SELECT GENERATE_SERIES(0, 727) AS n) AS days
    date: day
    grains:
      fiscal_period: day - n % 28
