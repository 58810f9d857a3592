//! Writing to the log.

use std::collections::{BTreeMap, HashSet};

use chrono::{DateTime, Utc};
use sqlx::AnyConnection;
use uuid::Uuid;

use super::{Entry, spaced};
use crate::{Result, State};

/// Rows go in statements of only these sizes, so that few are ever prepared.
const ROWS_AT_ONCE: [usize; 3] = [64, 8, 1];

impl State {
    /// Appends, all or none, the entries whose ids the log does not hold. Gives their number.
    pub async fn append_history(&self, entries: &[Entry], now: DateTime<Utc>) -> Result<usize> {
        let mut transaction = self.pool.begin().await?;
        let head = lock(&mut transaction).await?;
        let mut seen = known_ids(&mut transaction, entries).await?;
        let new = entries.iter().filter(|entry| seen.insert(entry.id.to_string()));
        let events: Vec<_> = (head + 1..).zip(new).collect();
        let scans: Vec<_> = events
            .iter()
            .flat_map(|&(position, entry)| entry.scans.iter().map(move |s| (position, entry, s)))
            .collect();
        let shapes: BTreeMap<_, _> =
            scans.iter().map(|&(position, _, s)| (s.shape_id, (position, &s.shape))).collect();

        let insert = "INSERT INTO noctua_history_events
            (position, id, happened_at, recorded_at, terms, body) VALUES";
        for (values, rows) in batches(&events, 6) {
            let sql = format!("{insert} {values}");
            let bound = rows.iter().fold(sqlx::query(&sql), |query, &(position, entry)| {
                query
                    .bind(position)
                    .bind(entry.id.to_string())
                    .bind(entry.time.timestamp_millis())
                    .bind(now.timestamp_millis())
                    .bind(entry.terms.iter().map(|term| spaced(term)).collect::<String>())
                    .bind(&entry.body[..])
            });
            bound.execute(&mut *transaction).await?;
        }

        let insert = "INSERT INTO noctua_history_scans
            (position, shape, service, happened_at, bytes, seconds, spans, span_seconds) VALUES";
        for (values, rows) in batches(&scans, 8) {
            let sql = format!("{insert} {values}");
            let bound = rows.iter().fold(sqlx::query(&sql), |query, &(position, entry, scan)| {
                query
                    .bind(position)
                    .bind(scan.shape_id)
                    .bind(&scan.service[..])
                    .bind(entry.time.timestamp_millis())
                    .bind(scan.bytes)
                    .bind(scan.seconds)
                    .bind(i64::from(scan.span_seconds.is_some()))
                    .bind(scan.span_seconds.unwrap_or_default())
            });
            bound.execute(&mut *transaction).await?;
        }

        for (values, rows) in batches(&Vec::from_iter(shapes), 3) {
            let sql = format!(
                "INSERT INTO noctua_history_shapes (id, position, body) VALUES {values}
                 ON CONFLICT (id) DO UPDATE SET position = excluded.position"
            );
            let bound = rows.iter().fold(sqlx::query(&sql), |query, &(id, (position, body))| {
                query.bind(id).bind(position).bind(&body[..])
            });
            bound.execute(&mut *transaction).await?;
        }

        sqlx::query("UPDATE noctua_history_log SET head = $1")
            .bind(events.last().map_or(head, |&(position, _)| position))
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(events.len())
    }

    /// Notes that this many events never reached the log. Only the largest count of an id is kept.
    pub async fn note_history_loss(&self, id: Uuid, events: u32) -> Result<()> {
        sqlx::query(
            "INSERT INTO noctua_history_losses AS known (id, events) VALUES ($1, $2)
             ON CONFLICT (id) DO UPDATE SET events = $2 WHERE known.events < $2",
        )
        .bind(id.to_string())
        .bind(i64::from(events))
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}

/// Keeps other writers out until the transaction ends, and gives the log's head. The first to
/// lock the log makes it.
pub(super) async fn lock(connection: &mut AnyConnection) -> Result<i64> {
    let locking = sqlx::query_scalar(
        "INSERT INTO noctua_history_log (singleton, id, trimmed, head) VALUES (1, $1, 0, 0)
         ON CONFLICT (singleton) DO UPDATE SET singleton = 1 RETURNING head",
    );
    let heads: Vec<i64> = locking.bind(Uuid::new_v4().to_string()).fetch_all(connection).await?;
    Ok(heads.first().copied().ok_or(sqlx::Error::RowNotFound)?)
}

async fn known_ids(connection: &mut AnyConnection, entries: &[Entry]) -> Result<HashSet<String>> {
    let mut known = HashSet::new();
    for (values, rows) in batches(entries, 1) {
        let sql = format!("SELECT id FROM noctua_history_events WHERE id IN ({values})");
        let bound = rows
            .iter()
            .fold(sqlx::query_scalar::<_, String>(&sql), |query, e| query.bind(e.id.to_string()));
        known.extend(bound.fetch_all(&mut *connection).await?);
    }
    Ok(known)
}

/// The rows in batches, each with its placeholders: `($1, $2), ($3, $4)`.
fn batches<T>(mut rows: &[T], columns: usize) -> Vec<(String, &[T])> {
    let row = |row: usize| {
        let places: Vec<_> = (1..=columns).map(|n| format!("${}", row * columns + n)).collect();
        format!("({})", places.join(", "))
    };
    let mut batches = Vec::new();
    for size in ROWS_AT_ONCE {
        let values = (0..size).map(row).collect::<Vec<_>>().join(", ");
        let chunks = rows.chunks_exact(size);
        rows = chunks.remainder();
        batches.extend(chunks.map(|chunk| (values.clone(), chunk)));
    }
    batches
}
