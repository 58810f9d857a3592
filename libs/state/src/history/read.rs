//! Reading the log: in order, by search, and as tallies.

use std::ops::{Range, RangeInclusive};

use chrono::{DateTime, TimeDelta, Utc};
use futures::TryStreamExt;
use sqlx::Any;
use sqlx::any::AnyArguments;
use sqlx::query::QueryAs;
use uuid::Uuid;

use super::append::lock;
use super::{Budget, Log, Numbered, Search, Tally, spaced};
use crate::{Result, State};

impl State {
    /// The ends of the log.
    pub async fn history_log(&self) -> Result<Log> {
        loop {
            let found: Option<(String, i64, i64)> =
                sqlx::query_as("SELECT id, trimmed, head FROM noctua_history_log")
                    .fetch_optional(&self.pool)
                    .await?;
            if let Some((id, trimmed, head)) = found {
                let id = id.parse().map_err(|error| sqlx::Error::Decode(Box::new(error)))?;
                return Ok(Log { id, trimmed, head });
            }
            lock(&mut *self.pool.acquire().await?).await?;
        }
    }

    /// The first events that the log holds after a position, in order.
    pub async fn history_after(&self, position: i64, budget: Budget) -> Result<Vec<Numbered>> {
        let sql = "SELECT position, body FROM noctua_history_events
            WHERE position > $2 ORDER BY position LIMIT $1";
        self.within(budget, limited(sql, budget).bind(position)).await
    }

    /// The first events that a search finds.
    pub async fn search_history(&self, search: &Search, budget: Budget) -> Result<Vec<Numbered>> {
        let Search { times, terms, head, after } = search;
        // The nil id comes before any other, so no event at the range's end passes.
        let end = (times.end, Uuid::nil());
        let (time, id) = after.map_or(end, |after| after.min(end));
        let likes: String =
            (0..terms.len()).map(|n| format!(" AND terms LIKE ${}", n + 6)).collect();
        // `+ 0` keeps the planner to the index that gives the order.
        let sql = format!(
            "SELECT position, body FROM noctua_history_events
             WHERE happened_at >= $2 AND (happened_at, id) < ($3, $4) AND position + 0 <= $5{likes}
             ORDER BY happened_at DESC, id DESC LIMIT $1"
        );
        let query = limited(&sql, budget)
            .bind(times.start.timestamp_millis())
            .bind(time.timestamp_millis())
            .bind(id.to_string())
            .bind(head);
        let query =
            terms.iter().fold(query, |query, term| query.bind(format!("%{}%", spaced(term))));
        self.within(budget, query).await
    }

    /// The first shapes with ids after `after` that were scanned at these times, in order of id.
    pub async fn history_shapes(
        &self,
        times: &Range<DateTime<Utc>>,
        after: i64,
        budget: Budget,
    ) -> Result<Vec<Numbered>> {
        let sql = "SELECT id, body FROM noctua_history_shapes AS shapes
            WHERE id > $2 AND EXISTS (
                SELECT 1 FROM noctua_history_scans
                WHERE shape = shapes.id AND happened_at >= $3 AND happened_at < $4)
            ORDER BY id LIMIT $1";
        let query = limited(sql, budget)
            .bind(after)
            .bind(times.start.timestamp_millis())
            .bind(times.end.timestamp_millis());
        self.within(budget, query).await
    }

    /// The scans at these times of the shapes with these ids, by periods that count from 1970.
    pub async fn history_tallies(
        &self,
        times: &Range<DateTime<Utc>>,
        period: TimeDelta,
        shape_ids: RangeInclusive<i64>,
    ) -> Result<Vec<Tally>> {
        // Periods come as text, `START:SCANS`, since a row for each would cost more than the counting.
        let rows: Vec<TallyRow> = sqlx::query_as(
            "SELECT shape, service, MAX(latest),
                string_agg(CAST(period * $5 AS TEXT) || ':' || CAST(scans AS TEXT), ' '),
                SUM(bytes), SUM(seconds), CAST(SUM(spans) AS BIGINT), SUM(span_seconds)
             FROM (
                SELECT shape, service, happened_at / $5 AS period, COUNT(*) AS scans,
                    MAX(happened_at) AS latest, SUM(bytes) AS bytes, SUM(seconds) AS seconds,
                    SUM(spans) AS spans, SUM(span_seconds) AS span_seconds
                FROM noctua_history_scans
                WHERE shape BETWEEN $1 AND $2 AND happened_at >= $3 AND happened_at < $4
                GROUP BY 1, 2, 3
             ) AS periods
             GROUP BY shape, service",
        )
        .bind(shape_ids.start())
        .bind(shape_ids.end())
        .bind(times.start.timestamp_millis())
        .bind(times.end.timestamp_millis())
        .bind(period.num_milliseconds())
        .fetch_all(&self.pool)
        .await?;
        let tallies = rows.into_iter().map(tally).collect::<Option<_>>();
        Ok(tallies.ok_or_else(|| sqlx::Error::Decode("a time is out of range".into()))?)
    }

    /// How many events are known never to have reached the log.
    pub async fn history_losses(&self) -> Result<u64> {
        let sql = "SELECT CAST(COALESCE(SUM(events), 0) AS BIGINT) FROM noctua_history_losses";
        Ok(sqlx::query_scalar::<_, i64>(sql).fetch_one(&self.pool).await?.unsigned_abs())
    }

    async fn within(&self, budget: Budget, query: Select<'_>) -> Result<Vec<Numbered>> {
        let (mut rows, mut found, mut bytes) = (query.fetch(&self.pool), Vec::new(), 0);
        while bytes < budget.bytes
            && let Some((number, body)) = rows.try_next().await?
        {
            bytes += body.len();
            found.push((number, body));
        }
        Ok(found)
    }
}

type TallyRow = (i64, Vec<u8>, i64, String, f64, f64, i64, f64);

fn tally(row: TallyRow) -> Option<Tally> {
    let (shape_id, service, latest, periods, bytes, seconds, spans, span_seconds) = row;
    let period = |text: &str| {
        let (start, scans) = text.split_once(':')?;
        Some((DateTime::from_timestamp_millis(start.parse().ok()?)?, scans.parse().ok()?))
    };
    let periods = periods.split(' ').map(period).collect::<Option<_>>()?;
    let (last_time, spans) = (DateTime::from_timestamp_millis(latest)?, spans.unsigned_abs());
    Some(Tally { shape_id, service, last_time, periods, bytes, seconds, spans, span_seconds })
}

type Select<'q> = QueryAs<'q, Any, Numbered, AnyArguments<'q>>;

/// A query whose `$1` is its limit.
fn limited(sql: &str, budget: Budget) -> Select<'_> {
    sqlx::query_as(sql).bind(i64::from(budget.items))
}
