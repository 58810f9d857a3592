# It joins the dimension sources of ../../marketplace, and declares no rollup.
event_sources:
  - name: views
    description: One row for each look at a listing.
    table: marketplace.views
    time: viewed_on
    entities:
      listing: listing_id
      guest: {entity: user, key: user_id}
    dimensions:
      channel: channel

metrics:
  - {name: views, source: views, sql: COUNT(*)}
  - {name: seconds, source: views, sql: SUM(seconds)}
