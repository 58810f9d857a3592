//! Working out what a capture holds.

use std::time::Duration;

use noctua_api::{Error, ErrorKind};
use noctua_lake::{Break, Change, ChangeRows, ChangeTable, Counts, Partition, RestatementKind};
use noctua_sql::TableName;
use noctua_state::captures::Capture;
use tracing::info;
use uuid::Uuid;

use crate::checkpoints::Start;
use crate::ranges::{self, Range, RangeColumn};
use crate::traces::{change_owner, change_table};
use crate::{Capturer, Result};

pub(crate) struct Request {
    pub(crate) consumer: String,
    pub(crate) tables: Vec<TableName>,
    pub(crate) mode: Mode,
    pub(crate) columns: Vec<RangeColumn>,
    pub(crate) start: Start,
    pub(crate) timeout: Duration,
    pub(crate) takeover: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    ChangeTable(OnRestatement),
    Range,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnRestatement {
    Error,
    Skip,
    Partitions,
}

pub(crate) struct Captured {
    pub(crate) capture: Capture,
    pub(crate) tables: Vec<TableChange>,
    pub(crate) ranges: Vec<Range>,
}

pub(crate) struct TableChange {
    pub(crate) change: Change,
    pub(crate) added: Counts,
    pub(crate) change_table: Option<ChangeTable>,
    pub(crate) partitions: Vec<Partition>,
    pub(crate) ranges: Vec<Range>,
}

impl Capturer {
    pub(crate) async fn begin(&self, mut request: Request) -> Result<Captured> {
        request.tables = self.resolve(&request.tables).await?;
        ranges::resolve(&mut request.columns, &request.tables, request.mode == Mode::Range)?;
        let id = self.open(&request.consumer, request.takeover).await?;
        let work = async {
            self.clear_closed().await;
            self.fill(id, &request).await
        };
        let (capture, (tables, ranges)) = self.prepare(id, request.timeout, work).await?;
        info!(%id, consumer = request.consumer, "opened a capture");
        Ok(Captured { capture, tables, ranges })
    }

    async fn fill(&self, id: Uuid, request: &Request) -> Result<(Vec<TableChange>, Vec<Range>)> {
        let Request { consumer, mode, .. } = request;
        // Tables are pinned after this, so no pin is older than its checkpoint.
        let marks = self.marks(consumer).await?;
        let (mut tables, mut moves) = (Vec::new(), Vec::new());
        for table in &request.tables {
            let pin = self.lake.pin(table).await?;
            let since = match marks.position(table) {
                Some(checkpoint) => checkpoint,
                None => self.locate(&pin, request.start).await?,
            };
            let change = self.lake.changes(&pin, since).await;
            let change = change.map_err(|error| suggest_reset(error, consumer))?;
            admit(&change, request)?;
            moves.push(marks.plan(id, table, Some(pin.position())));
            tables.push(describe(change, request)?);
        }
        let ranges = ranges::across(tables.iter().flat_map(|table| &table.ranges))?;

        // Nothing has been written so far, so a capture that is refused leaves no trace.
        self.record(id, consumer, &moves).await?;
        if let Mode::ChangeTable(policy) = *mode {
            for (place, table) in tables.iter_mut().enumerate() {
                let made = self.make_change_table(id, consumer, place, &table.change, policy);
                table.change_table = Some(made.await?);
            }
        }
        Ok((tables, ranges))
    }

    async fn make_change_table(
        &self,
        id: Uuid,
        consumer: &str,
        place: usize,
        change: &Change,
        policy: OnRestatement,
    ) -> Result<ChangeTable> {
        let source = change.pin();
        let mut earlier = change.snapshots_needed();
        earlier.retain(|snapshot| Some(*snapshot) != source.snapshot_id);
        if !earlier.is_empty() {
            let owner = change_owner(consumer, id);
            self.lake.retain(&source.name, source.uuid, &owner, &earlier).await?;
        }
        let rows = match policy {
            OnRestatement::Error | OnRestatement::Skip => ChangeRows::Appended,
            OnRestatement::Partitions => ChangeRows::TouchedPartitions,
        };
        let name = change_table(id, place, &source.name);
        Ok(self.lake.create_change_table(&name, change, rows).await?)
    }
}

fn describe(change: Change, request: &Request) -> Result<TableChange> {
    let (added, partitions) = match request.mode {
        Mode::ChangeTable(OnRestatement::Skip) => (change.appended_counts(), Vec::new()),
        Mode::ChangeTable(OnRestatement::Partitions) => {
            (change.added_counts(), change.partitions())
        }
        Mode::ChangeTable(OnRestatement::Error) | Mode::Range => {
            (change.added_counts(), Vec::new())
        }
    };
    let ranges = ranges::of(&change, &request.columns)?;
    Ok(TableChange { change, added, change_table: None, partitions, ranges })
}

/// Refuses a change that a table of its appended rows would misrepresent.
fn admit(change: &Change, request: &Request) -> Result<()> {
    const INSTEAD: &str = "--on-restatement partitions gets the touched partitions whole, and \
                           --mode range gets the touched values";
    let Mode::ChangeTable(policy @ (OnRestatement::Error | OnRestatement::Skip)) = request.mode
    else {
        return Ok(());
    };
    let (table, restatements) = (&change.pin().name, change.restatements());
    // Appends may be hidden among these, so they cannot be skipped.
    if restatements.iter().any(|restatement| restatement.kind == RestatementKind::Expired) {
        let message = format!(
            "snapshots of {table} have expired since the checkpoint, so its appended rows cannot \
             be told from rewritten ones"
        );
        return Err(Error::new(ErrorKind::HistoryExpired, message).with_help(INSTEAD));
    }
    let (OnRestatement::Error, [first, later @ ..]) = (policy, restatements) else { return Ok(()) };
    let later =
        if later.is_empty() { String::new() } else { format!(", and {} more", later.len()) };
    let message = format!(
        "{table} was restated ({} in snapshot {}{later}), which appended rows cannot show",
        first.kind, first.snapshot_id
    );
    let help = format!("{INSTEAD}; --on-restatement skip leaves overwrites and deletes out");
    Err(Error::new(ErrorKind::Restated, message).with_help(help))
}

fn suggest_reset(error: noctua_lake::Error, consumer: &str) -> Error {
    let noctua_lake::Error::Broken { table, cause } = &error else { return error.into() };
    let places = match cause {
        Break::RolledBack => "`everything`, or a snapshot that is still in its history",
        _ => "`everything` to process it afresh, or `now` to accept the gap",
    };
    let table = as_argument(table);
    let help = format!(
        "run `noctua capture reset --consumer {consumer} --table {table} --to PLACE`, with {places}"
    );
    Error::from(error).with_help(help)
}

/// A name as it must be typed into a shell.
fn as_argument(table: &TableName) -> String {
    let plain = table.to_string();
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.');
    if plain.chars().all(is_word) && plain.parse().is_ok_and(|read: TableName| read == *table) {
        return plain;
    }
    let quoted = |part: &str| part.replace('"', "\"\"").replace('\'', r"'\''");
    format!(r#"'"{}"."{}"'"#, quoted(&table.namespace), quoted(&table.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_quoted_for_sql_and_the_shell_only_if_it_must_be() {
        let typed =
            |name: &str| as_argument(&TableName { namespace: "a".into(), name: name.into() });
        assert_eq!(typed("orders"), "a.orders");
        assert_eq!(typed("b.c"), r#"'"a"."b.c"'"#);
        assert_eq!(typed(r#"Jo's "x""#), r#"'"a"."Jo'\''s ""x"""'"#);
    }
}
