//! Following the log into search indices, and trimming it.

use chrono::{DateTime, Utc};

use super::Copied;
use super::append::lock;
use crate::{Result, State};

/// Writers wait while this many events are removed, at most.
const TRIMMED_AT_ONCE: i64 = 10_000;

impl State {
    /// How far the log has been copied to a destination.
    pub async fn history_copied(&self, destination: &str) -> Result<Copied> {
        let sql = "SELECT position, rejected FROM noctua_history_copies WHERE destination = $1";
        let found: Option<(i64, i64)> =
            sqlx::query_as(sql).bind(destination).fetch_optional(&self.pool).await?;
        let (position, rejected) = found.unwrap_or_default();
        Ok(Copied { position, rejected: rejected.unsigned_abs() })
    }

    /// Notes that the events after `from` and up to `to` were sent to a destination, which refused
    /// `rejected` of them. It does nothing if another process has moved on from `from` meanwhile.
    pub async fn advance_history_copy(
        &self,
        destination: &str,
        from: i64,
        to: i64,
        rejected: u32,
    ) -> Result<()> {
        sqlx::query(
            "INSERT INTO noctua_history_copies AS known (destination, position, rejected)
             VALUES ($1, $2, $3)
             ON CONFLICT (destination) DO UPDATE SET position = $2, rejected = known.rejected + $3
             WHERE known.position = $4",
        )
        .bind(destination)
        .bind(to)
        .bind(i64::from(rejected))
        .bind(from)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Removes the oldest events, as far as the first that was recorded at or after `cutoff` and
    /// no further than the position `limit`. Says whether there may be more to remove.
    pub async fn trim_history(&self, cutoff: DateTime<Utc>, limit: i64) -> Result<bool> {
        let log = self.history_log().await?;
        let furthest = log.head.min(limit).min(log.trimmed + TRIMMED_AT_ONCE);
        let first_kept: Option<i64> = sqlx::query_scalar(
            "SELECT position FROM noctua_history_events
             WHERE position <= $1 AND recorded_at >= $2 ORDER BY position LIMIT 1",
        )
        .bind(furthest)
        .bind(cutoff.timestamp_millis())
        .fetch_optional(&self.pool)
        .await?;
        let last = first_kept.map_or(furthest, |position| position - 1);
        if last <= log.trimmed {
            return Ok(false);
        }

        let mut transaction = self.pool.begin().await?;
        lock(&mut transaction).await?;
        for sql in [
            "DELETE FROM noctua_history_events WHERE position <= $1",
            "DELETE FROM noctua_history_scans WHERE position <= $1",
            "DELETE FROM noctua_history_shapes WHERE position <= $1",
            "UPDATE noctua_history_log SET trimmed = $1 WHERE trimmed < $1",
        ] {
            sqlx::query(sql).bind(last).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(last == log.trimmed + TRIMMED_AT_ONCE)
    }
}
