//! Noticing that tables change.

use std::collections::VecDeque;
use std::time::Duration;

use noctua_lake::{Break, Lake, Position};
use noctua_sql::TableName;
use tokio::time::{Interval, MissedTickBehavior};

use crate::{Capturer, Result};

/// Catalogs send no notifications. A look at an unchanged table is one query and no file.
const POLL: Duration = Duration::from_millis(500);

pub(crate) struct Event {
    pub(crate) table: TableName,
    pub(crate) signal: Signal,
    pub(crate) snapshot_id: Option<i64>,
}

pub(crate) enum Signal {
    Appended,
    Restated,
    RolledBack,
    HistoryExpired,
    Replaced,
    Dropped,
}

pub(crate) struct Watcher {
    lake: Lake,
    /// Each table as it was last seen; none while it is dropped.
    tables: Vec<(TableName, Option<Position>)>,
    events: VecDeque<Event>,
    ticks: Interval,
}

impl Capturer {
    /// Starts from what the consumer has processed or, with no consumer, from now.
    pub(crate) async fn watcher(
        &self,
        tables: &[TableName],
        consumer: Option<&str>,
    ) -> Result<Watcher> {
        let marks = match consumer {
            Some(consumer) => Some(self.marks(consumer).await?),
            None => None,
        };
        let mut seen = Vec::new();
        for table in self.resolve(tables).await? {
            let pin = self.lake.pin(&table).await?;
            let position = match &marks {
                Some(marks) => marks.position(&table).unwrap_or(pin.origin()),
                None => pin.position(),
            };
            seen.push((table, Some(position)));
        }
        let mut ticks = tokio::time::interval(POLL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(Watcher { lake: self.lake.clone(), tables: seen, events: VecDeque::new(), ticks })
    }
}

impl Watcher {
    pub(crate) async fn next(&mut self) -> Result<Event> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            self.ticks.tick().await;
            for (table, seen) in &mut self.tables {
                let (now, signal) = look(&self.lake, table, *seen).await?;
                *seen = now;
                let snapshot_id = now.and_then(|position| position.snapshot_id);
                let event = |signal| Event { table: table.clone(), signal, snapshot_id };
                self.events.extend(signal.map(event));
            }
        }
    }
}

/// Where the table is now, and what has become of it since it was seen.
async fn look(
    lake: &Lake,
    table: &TableName,
    seen: Option<Position>,
) -> Result<(Option<Position>, Option<Signal>)> {
    let pin = match lake.pin(table).await {
        Err(noctua_lake::Error::NoSuchTable { .. }) => {
            return Ok((None, seen.map(|_| Signal::Dropped)));
        }
        pin => pin?,
    };
    let signal = match seen {
        None => Some(Signal::Replaced),
        Some(seen) if seen == pin.position() => None,
        Some(seen) => match lake.changes(&pin, seen).await {
            Ok(change) if change.is_empty() => None,
            Ok(change) if change.restatements().is_empty() => Some(Signal::Appended),
            Ok(_) => Some(Signal::Restated),
            Err(noctua_lake::Error::Broken { cause, .. }) => Some(match cause {
                Break::RolledBack => Signal::RolledBack,
                Break::Expired => Signal::HistoryExpired,
                _ => Signal::Replaced,
            }),
            Err(error) => return Err(error.into()),
        },
    };
    Ok((Some(pin.position()), signal))
}
