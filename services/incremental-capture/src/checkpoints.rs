//! Where consumers stand, and putting them somewhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use noctua_api::{Error, ErrorKind};
use noctua_lake::{Pin, Position};
use noctua_sql::TableName;
use noctua_state::captures::{Capture, Checkpoint, Mark, Move};
use uuid::Uuid;

use crate::traces::checkpoint_owner;
use crate::{Capturer, Result};

/// How long the capture that carries a reset outlives a crash just before its commit.
const RESET_LEASE: Duration = Duration::from_mins(1);

/// A place in a table's history.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    Everything,
    Now,
    Snapshot(i64),
    Time(DateTime<Utc>),
}

pub(crate) struct Reset {
    pub(crate) consumer: String,
    /// Empty for all of the consumer's.
    pub(crate) tables: Vec<TableName>,
    /// None to forget the checkpoints.
    pub(crate) to: Option<Start>,
    pub(crate) takeover: bool,
}

/// One consumer's checkpoints.
pub(crate) struct Marks(BTreeMap<TableName, Mark>);

impl Marks {
    pub(crate) fn position(&self, table: &TableName) -> Option<Position> {
        let mark = self.0.get(table)?;
        Some(Position { uuid: mark.table_uuid, snapshot_id: mark.snapshot_id })
    }

    /// A checkpoint that stays where it is keeps its tag, so an idle table is never written to.
    pub(crate) fn plan(&self, capture: Uuid, table: &TableName, to: Option<Position>) -> Move {
        let was_held_by = self.0.get(table).map(|mark| mark.held_by);
        let held_by = was_held_by.filter(|_| to == self.position(table)).unwrap_or(capture);
        let to = to.map(|to| Mark { table_uuid: to.uuid, snapshot_id: to.snapshot_id, held_by });
        Move { table: table.clone(), was_held_by, to }
    }
}

impl Capturer {
    pub(crate) async fn list(
        &self,
        consumer: Option<&str>,
    ) -> Result<(Vec<Checkpoint>, Vec<Capture>)> {
        self.clear_closed().await;
        let mut open = self.state.open_captures(Utc::now()).await?;
        open.retain(|capture| consumer.is_none_or(|consumer| capture.consumer == consumer));
        Ok((self.state.checkpoints(consumer).await?, open))
    }

    /// A reset is a capture that hands nothing over, so it is as atomic and as exclusive as one.
    pub(crate) async fn reset(&self, reset: Reset) -> Result<Vec<Checkpoint>> {
        let Reset { consumer, to, takeover, .. } = &reset;
        let tables = self.tables_to_reset(&reset).await?;
        let id = self.open(consumer, *takeover).await?;
        let work = async {
            let marks = self.marks(consumer).await?;
            let mut moves = Vec::new();
            for table in &tables {
                let position = match to {
                    Some(to) => Some(self.locate(&self.lake.pin(table).await?, *to).await?),
                    None => None,
                };
                moves.push(marks.plan(id, table, position));
            }
            self.record(id, consumer, &moves).await
        };
        self.prepare(id, RESET_LEASE, work).await?;
        self.commit(id).await?;
        Ok(self.state.checkpoints(Some(consumer)).await?)
    }

    async fn tables_to_reset(&self, reset: &Reset) -> Result<Vec<TableName>> {
        let Reset { consumer, tables, to, .. } = reset;
        if to.is_some() && !tables.is_empty() {
            return self.resolve(tables).await;
        }
        // These need not be in the catalog any more.
        let known: Vec<_> = self.marks(consumer).await?.0.into_keys().collect();
        let missing = |what: String| {
            Error::new(ErrorKind::UnknownName, format!("consumer `{consumer}` has no {what}"))
                .with_help("`noctua capture list` shows every checkpoint")
        };
        if tables.is_empty() {
            return if known.is_empty() { Err(missing("checkpoints".into())) } else { Ok(known) };
        }
        let find = |table| {
            spelling(table, &known).ok_or_else(|| missing(format!("checkpoint for {table}")))
        };
        distinct(tables.iter().map(find).collect::<Result<_>>()?)
    }

    pub(crate) async fn marks(&self, consumer: &str) -> Result<Marks> {
        let checkpoints = self.state.checkpoints(Some(consumer)).await?;
        Ok(Marks(checkpoints.into_iter().map(|found| (found.table, found.mark)).collect()))
    }

    /// Records the capture's moves, and then tags the snapshots that they lead to.
    pub(crate) async fn record(&self, id: Uuid, consumer: &str, moves: &[Move]) -> Result<()> {
        self.state.plan_capture(id, moves).await?;
        for Move { table, to, .. } in moves {
            if let Some(Mark { table_uuid, snapshot_id: Some(snapshot), held_by }) = *to
                && held_by == id
            {
                let owner = checkpoint_owner(consumer, id);
                self.lake.retain(table, table_uuid, &owner, &[snapshot]).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn locate(&self, pin: &Pin, start: Start) -> Result<Position> {
        Ok(match start {
            Start::Everything => pin.origin(),
            Start::Now => pin.position(),
            Start::Snapshot(id) => self.lake.position_at_snapshot(pin, id).await?,
            Start::Time(time) => self.lake.position_at_time(pin, time).await?,
        })
    }

    /// The tables as the catalog spells them, so that no other spelling gets a second checkpoint.
    pub(crate) async fn resolve(&self, tables: &[TableName]) -> Result<Vec<TableName>> {
        let known = self.lake.tables().await?;
        let mut resolved = Vec::new();
        for table in tables {
            resolved.push(match spelling(table, &known) {
                Some(table) => table,
                // The lake says what is wrong with the name, unless the table has just been made.
                None => self.lake.pin(table).await?.name,
            });
        }
        distinct(resolved)
    }
}

/// Exactly this name, else the only one that differs from it by letter case alone.
pub(crate) fn spelling(table: &TableName, known: &[TableName]) -> Option<TableName> {
    if known.contains(table) {
        return Some(table.clone());
    }
    let folded = |name: &TableName| (name.namespace.to_lowercase(), name.name.to_lowercase());
    let mut alike = known.iter().filter(|name| folded(name) == folded(table));
    alike.next().filter(|_| alike.next().is_none()).cloned()
}

fn distinct(tables: Vec<TableName>) -> Result<Vec<TableName>> {
    let mut seen = BTreeSet::new();
    match tables.iter().find(|table| !seen.insert(*table)) {
        Some(table) => Err(Error::new(ErrorKind::Invalid, format!("{table} is named twice"))),
        None => Ok(tables),
    }
}
