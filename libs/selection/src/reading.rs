//! How one scan is served by a dataset.

use noctua_sql::TableName;
use noctua_time::TimeSet;

use crate::Contents;

/// A dataset, and which of a need's times come from it. The two sets do not overlap, and
/// between them hold every event that the need asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reading {
    /// The dataset's table.
    pub table: TableName,
    /// What it holds.
    pub contents: Contents,
    /// The times that are read from it. In a rollup, these are whole buckets.
    pub stored: TimeSet,
    /// The times that are read from the source's own tables.
    pub live: TimeSet,
    /// A cheaper way to the same rows, for an engine that can read chosen files of a table.
    pub appended: Option<Appended>,
}

/// A dataset, completed with only the files that were appended to its source since it was refreshed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Appended {
    /// The table of the events.
    pub events: TableName,
    /// Its snapshot that the dataset reflects, if it had one.
    pub since: Option<i64>,
    /// The times that are read from both the dataset and the appended files. No event was
    /// overwritten or deleted in them.
    pub stored: TimeSet,
    /// The times that are read from the source's own tables.
    pub live: TimeSet,
}

impl Reading {
    /// The name that the [appended](Self::appended) files go by. No catalog has it.
    pub fn appended_table(&self) -> TableName {
        let TableName { namespace, name } = &self.table;
        TableName { namespace: namespace.clone(), name: format!("{name} appended") }
    }
}
