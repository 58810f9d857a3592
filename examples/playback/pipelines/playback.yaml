# Devices that were offline report their plays days late. Neither stage needs a lookback.
pipelines:
  - name: plays
    description: Moves plays from the day they arrived to the day they happened.
    target: playback.plays
    partition_by: day(played_at)
    pattern: append
    range: played_at
    parameters:
      min_seconds: 5
    sql: |
      SELECT played_at, user_id, title_id, seconds
      FROM playback.raw
      WHERE seconds >= $min_seconds
    audit: SELECT * FROM written WHERE seconds > 86400

  - name: viewing
    description: Each user's totals for each day.
    target: playback.viewing
    partition_by: day
    pattern: keys
    key: [user_id, day]
    range: day
    inputs:
      playback.plays:
        key: [user_id, CAST(played_at AS DATE)]
    sql: |
      SELECT user_id, CAST(played_at AS DATE) AS day, COUNT(*) AS plays, SUM(seconds) AS seconds
      FROM playback.plays
      GROUP BY 1, 2
    audit: SELECT user_id, day FROM written GROUP BY 1, 2 HAVING COUNT(*) > 1
