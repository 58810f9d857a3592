//! What has changed under a dataset since it was refreshed.

use noctua_lake::{Break, Change, Error, Lake, Pin};
use noctua_rewrite::Design;
use noctua_sql::TableName;
use noctua_time::{Moment, TimeSet, Written};

use crate::{Stamp, touched};

/// How a built dataset stands to its inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Freshness {
    /// Its source's [`watermark`](crate::watermark) when it was last refreshed.
    pub watermark: Option<Written>,
    /// The instant of the first commit to an input that it does not reflect. None if there is
    /// none, or if the history is [lost](Drift::Lost).
    pub stale_since: Option<Moment>,
    /// Which of its rows may be wrong.
    pub drift: Drift,
}

/// Which of a dataset's rows may no longer be right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drift {
    /// Those for these times, where events were added, overwritten or deleted. There are none if
    /// the dataset is fresh. They are not whole buckets.
    Times(TimeSet),
    /// Any, since rows changed in this table, which is joined or is behind a `sql:` source.
    Input(TableName),
    /// Any, since what changed in this table cannot be told.
    Lost {
        /// The input.
        table: TableName,
        /// What happened to it.
        cause: Break,
    },
}

/// Why a dataset's table cannot be read as the dataset.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    /// Its first build, or one from scratch, has not reached the end.
    #[error("it is only partly built")]
    HalfBuilt,
    /// Something other than a refresh changed its rows or its columns last.
    #[error("another writer has changed its table")]
    Foreign,
    /// It was written in this version of the format.
    #[error("it is stored in format {0}, which takes a newer Noctua")]
    Format(String),
    /// Its metadata, or an input's, cannot be read.
    #[error(transparent)]
    Lake(#[from] Error),
}

/// How the dataset in `table` stands to `pins`, which have each of [`Design::inputs`].
///
/// Pin the dataset before its inputs: a refresh in between would put it ahead of them, which
/// looks like a rollback. Where the inputs have not moved, no manifest is read.
pub async fn freshness(
    lake: &Lake,
    design: &Design,
    table: &Pin,
    pins: &[Pin],
) -> Result<Freshness, Unusable> {
    let lineage = lake.lineage(table).await?.ok_or(Unusable::Foreign)?;
    let Stamp { watermark, unbuilt } = Stamp::read(&lineage.properties)?;
    if lake.is_altered(table).await? {
        return Err(Unusable::Foreign);
    }
    if !unbuilt.is_empty() {
        return Err(Unusable::HalfBuilt);
    }

    let mut changes = Vec::new();
    for input in &design.inputs {
        let missing = || Error::NoSuchTable { name: input.table.clone(), nearest: None };
        let pin = pins.iter().find(|pin| pin.name == input.table).ok_or_else(missing)?;
        let read = lineage.inputs.iter().find(|read| read.table == input.table);
        match lake.changes_since(pin, read.ok_or(Unusable::Foreign)?).await {
            Err(Error::Broken { table, cause }) => {
                let drift = Drift::Lost { table, cause };
                return Ok(Freshness { watermark, stale_since: None, drift });
            }
            change => changes.push(change?),
        }
    }
    changes.retain(|change| !change.is_empty());

    let first = changes.iter().filter_map(Change::first_commit).min();
    let is_other = |change: &&Change| Some(&change.pin().name) != design.events.table.as_ref();
    let drift = match (changes.iter().find(is_other), changes.first()) {
        (Some(other), _) => Drift::Input(other.pin().name.clone()),
        (None, Some(events)) => Drift::Times(touched(&design.events, events)?),
        (None, None) => Drift::Times(TimeSet::default()),
    };
    Ok(Freshness { watermark, stale_since: first.map(|at| at.naive_utc().into()), drift })
}
