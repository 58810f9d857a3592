//! Consumers' checkpoints, and the captures that move them.
//!
//! A checkpoint moves only when a capture is committed, and a consumer has one open capture at
//! most. So the checkpoints that are read after [opening](State::open_capture) one stay as they are
//! for as long as it is open. A capture closes once and for good, by a change of its status that
//! only one caller can win.

mod rows;

use chrono::{DateTime, Utc};
use noctua_sql::TableName;
use uuid::Uuid;

use self::rows::{CAPTURES, CHECKPOINTS, MOVES};
use crate::{Result, State};

/// A place in a table's history, and what keeps it there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    /// Tells the table from an earlier or later one of the same name.
    pub table_uuid: Uuid,
    /// None if the table had no snapshot yet.
    pub snapshot_id: Option<i64>,
    /// The capture whose tag keeps the snapshot from expiry.
    pub held_by: Uuid,
}

/// How far a consumer has processed a table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    /// Who processed it.
    pub consumer: String,
    /// The table, as the catalog spells it.
    pub table: TableName,
    /// How far.
    pub mark: Mark,
    /// When the last capture of the table was committed.
    pub committed_at: DateTime<Utc>,
}

/// What committing a capture does to one checkpoint.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    /// The table, as the catalog spells it.
    pub table: TableName,
    /// What holds the checkpoint that is left behind, if there is one.
    pub was_held_by: Option<Uuid>,
    /// The new checkpoint; none to forget it.
    pub to: Option<Mark>,
}

/// One attempt of a consumer to move its checkpoints.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Capture {
    /// Never used again.
    pub id: Uuid,
    /// Whose it is.
    pub consumer: String,
    /// Whether it is open, or how it closed.
    pub status: Status,
    /// When it was opened.
    pub opened_at: DateTime<Utc>,
    /// When it times out, unless it closes first.
    pub expires_at: DateTime<Utc>,
}

/// Whether a capture is open, or how it closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// It may still be committed.
    Open,
    /// Its checkpoints moved.
    Committed,
    /// It was given up.
    Aborted,
    /// Its time ran out.
    TimedOut,
}

impl State {
    /// The checkpoints of one consumer or of all, in order of consumer and table.
    pub async fn checkpoints(&self, consumer: Option<&str>) -> Result<Vec<Checkpoint>> {
        let found = match consumer {
            Some(consumer) => {
                let sql = format!("{CHECKPOINTS} WHERE consumer = $1");
                sqlx::query(&sql).bind(consumer).fetch_all(&self.pool).await?
            }
            None => sqlx::query(CHECKPOINTS).fetch_all(&self.pool).await?,
        };
        let mut checkpoints = rows::read(&found, rows::checkpoint)?;
        // The two databases would order text differently.
        checkpoints.sort_by(|a, b| (&a.consumer, &a.table).cmp(&(&b.consumer, &b.table)));
        Ok(checkpoints)
    }

    /// Opens a capture for the consumer, or gives as an error the one that it has open already.
    pub async fn open_capture(
        &self,
        consumer: &str,
        now: DateTime<Utc>,
        expires_at: DateTime<Utc>,
    ) -> Result<Result<Uuid, Capture>> {
        let id = Uuid::now_v7();
        // It goes round again only if the capture in the way closed between two statements.
        loop {
            self.time_out(now).await?;
            let inserted = sqlx::query(
                "INSERT INTO noctua_captures (id, consumer, status, opened_at, expires_at)
                 VALUES ($1, $2, 'open', $3, $4) ON CONFLICT DO NOTHING",
            )
            .bind(id.to_string())
            .bind(consumer)
            .bind(now.timestamp_millis())
            .bind(expires_at.timestamp_millis())
            .execute(&self.pool)
            .await?;
            if inserted.rows_affected() == 1 {
                return Ok(Ok(id));
            }
            let open = self.open_captures(now).await?;
            if let Some(other) = open.into_iter().find(|other| other.consumer == consumer) {
                return Ok(Err(other));
            }
        }
    }

    /// Records, once, what committing the capture will do.
    pub async fn plan_capture(&self, id: Uuid, moves: &[Move]) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        for (ordinal, Move { table, was_held_by, to }) in (0_i64..).zip(moves) {
            sqlx::query(
                "INSERT INTO noctua_capture_moves (capture_id, ordinal, table_namespace, table_name,
                     was_held_by, table_uuid, snapshot_id, held_by)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            )
            .bind(id.to_string())
            .bind(ordinal)
            .bind(&table.namespace)
            .bind(&table.name)
            .bind(was_held_by.map(String::from))
            .bind(to.map(|mark| mark.table_uuid.to_string()))
            .bind(to.and_then(|mark| mark.snapshot_id))
            .bind(to.map(|mark| mark.held_by.to_string()))
            .execute(&mut *transaction)
            .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// What was planned for the capture, in the order given.
    pub async fn capture_moves(&self, id: Uuid) -> Result<Vec<Move>> {
        let sql = format!("{MOVES} WHERE capture_id = $1 ORDER BY ordinal");
        let found = sqlx::query(&sql).bind(id.to_string()).fetch_all(&self.pool).await?;
        rows::read(&found, rows::planned_move)
    }

    /// Sets when the capture times out, and says whether it was still open.
    pub async fn renew_capture(
        &self,
        id: Uuid,
        now: DateTime<Utc>,
        expires_at: DateTime<Utc>,
    ) -> Result<bool> {
        let renewed = sqlx::query(
            "UPDATE noctua_captures SET expires_at = $3
             WHERE id = $1 AND status = 'open' AND expires_at > $2",
        )
        .bind(id.to_string())
        .bind(now.timestamp_millis())
        .bind(expires_at.timestamp_millis())
        .execute(&self.pool)
        .await?;
        Ok(renewed.rows_affected() == 1)
    }

    /// Closes the capture and makes all its moves, or does nothing if it is not open. Says which.
    pub async fn commit_capture(&self, id: Uuid, now: DateTime<Utc>) -> Result<bool> {
        const CLOSE: &str = "
            UPDATE noctua_captures SET status = 'committed'
            WHERE id = $1 AND status = 'open' AND expires_at > $2";
        const FORGET: &str = "
            DELETE FROM noctua_checkpoints WHERE (consumer, table_namespace, table_name) IN (
                SELECT consumer, table_namespace, table_name
                FROM noctua_capture_moves JOIN noctua_captures ON id = capture_id WHERE id = $1)";
        const RECORD: &str = "
            INSERT INTO noctua_checkpoints (consumer, table_namespace, table_name, table_uuid,
                snapshot_id, held_by, committed_at)
            SELECT consumer, table_namespace, table_name, table_uuid, snapshot_id, held_by, $2
            FROM noctua_capture_moves JOIN noctua_captures ON id = capture_id
            WHERE id = $1 AND table_uuid IS NOT NULL";

        let (id, now) = (id.to_string(), now.timestamp_millis());
        // The first statement writes, so SQLite waits for the lock rather than failing to upgrade it.
        let mut transaction = self.pool.begin().await?;
        let closed = sqlx::query(CLOSE).bind(&id).bind(now).execute(&mut *transaction).await?;
        if closed.rows_affected() == 0 {
            transaction.rollback().await?;
            return Ok(false);
        }
        sqlx::query(FORGET).bind(&id).execute(&mut *transaction).await?;
        sqlx::query(RECORD).bind(&id).bind(now).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Closes the capture without moving anything, and says whether it was still open.
    pub async fn abort_capture(&self, id: Uuid, now: DateTime<Utc>) -> Result<bool> {
        let closed = sqlx::query(
            "UPDATE noctua_captures SET status = 'aborted'
             WHERE id = $1 AND status = 'open' AND expires_at > $2",
        )
        .bind(id.to_string())
        .bind(now.timestamp_millis())
        .execute(&self.pool)
        .await?;
        Ok(closed.rows_affected() == 1)
    }

    /// The capture of that id, unless there was none or it has been forgotten.
    pub async fn capture(&self, id: Uuid, now: DateTime<Utc>) -> Result<Option<Capture>> {
        self.time_out(now).await?;
        let sql = format!("{CAPTURES} WHERE id = $1");
        let found = sqlx::query(&sql).bind(id.to_string()).fetch_all(&self.pool).await?;
        Ok(rows::read(&found, rows::capture)?.pop())
    }

    /// Every consumer's open capture, oldest first.
    pub async fn open_captures(&self, now: DateTime<Utc>) -> Result<Vec<Capture>> {
        let sql =
            format!("{CAPTURES} WHERE status = 'open' AND expires_at > $1 ORDER BY opened_at");
        let found = sqlx::query(&sql).bind(now.timestamp_millis()).fetch_all(&self.pool).await?;
        rows::read(&found, rows::capture)
    }

    /// The closed captures that are not yet marked as cleared, oldest first.
    pub async fn uncleared_captures(&self, now: DateTime<Utc>) -> Result<Vec<Capture>> {
        self.time_out(now).await?;
        let sql =
            format!("{CAPTURES} WHERE cleared_at IS NULL AND status <> 'open' ORDER BY opened_at");
        rows::read(&sqlx::query(&sql).fetch_all(&self.pool).await?, rows::capture)
    }

    /// Records that a closed capture has nothing left in the lake.
    pub async fn mark_capture_cleared(&self, id: Uuid, now: DateTime<Utc>) -> Result<()> {
        sqlx::query(
            "UPDATE noctua_captures SET cleared_at = $2 WHERE id = $1 AND status <> 'open'",
        )
        .bind(id.to_string())
        .bind(now.timestamp_millis())
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Forgets the captures that were cleared before that time.
    pub async fn forget_captures(&self, before: DateTime<Utc>) -> Result<()> {
        sqlx::query("DELETE FROM noctua_captures WHERE cleared_at < $1")
            .bind(before.timestamp_millis())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Makes time-outs final, so that a process whose clock is behind cannot commit afterwards.
    async fn time_out(&self, now: DateTime<Utc>) -> Result<()> {
        sqlx::query(
            "UPDATE noctua_captures SET status = 'timed_out'
             WHERE status = 'open' AND expires_at <= $1",
        )
        .bind(now.timestamp_millis())
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
