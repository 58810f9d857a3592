# A late row in any of three tables recomputes just the hours that it can count in.
pipelines:
  - name: funnel
    description: What came of each hour's impressions.
    target: ads.funnel
    partition_by: day(hour)
    pattern: range
    range: hour
    grain: hour
    inputs:
      ads.impressions: {range: shown_at}
      # As the joins say, a click counts for an impression up to an hour before it.
      ads.clicks: {range: clicked_at, before: 1 hour}
      ads.purchases: {range: bought_at, before: 1 day}
    schedule: 5 * * * *
    sql: |
      SELECT DATE_TRUNC('hour', shown_at) AS hour, campaign,
             COUNT(DISTINCT i.impression_id) AS impressions,
             COUNT(DISTINCT c.click_id) AS clicks,
             SUM(cents) AS cents
      FROM ads.impressions AS i
      LEFT JOIN ads.clicks AS c
        ON c.impression_id = i.impression_id
        AND clicked_at BETWEEN shown_at AND shown_at + INTERVAL '1' HOUR
      LEFT JOIN ads.purchases AS p
        ON p.click_id = c.click_id
        AND bought_at BETWEEN shown_at AND shown_at + INTERVAL '1' DAY
      GROUP BY 1, 2
    audit: SELECT * FROM written WHERE cents < 0
