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
}
