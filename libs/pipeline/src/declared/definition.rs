//! A pipeline, as a user declares it.

use std::collections::BTreeSet;
use std::fmt;

use noctua_lake::PartitionBy;
use noctua_model::Place;
use noctua_sql::ast::{Expr, Ident, Query};
use noctua_sql::{Grain, TableName};

use super::Schedule;

/// A query over input tables, and how a target table is kept equal to its answer.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// Its name, in lower case.
    pub name: String,
    /// The table that it writes.
    pub target: TableName,
    /// How it processes a change.
    pub pattern: Pattern,
    /// When a watcher runs it.
    pub schedule: Schedule,
    pub(super) partition_by: PartitionBy,
    pub(super) sql: Query,
    /// Every table whose changes reach the target: all that `sql` reads, but for lookups.
    pub(super) sources: BTreeSet<TableName>,
    /// The sources whose changes the pattern narrows. A change to any other touches every row.
    pub(super) inputs: Vec<Input>,
    /// The target's columns that `merge` and `keys` replace rows by.
    pub(super) key: Vec<Ident>,
    /// For `merge`, the columns whose greatest values win a key.
    pub(super) latest: Vec<Ident>,
    /// The target's column that ranges are recomputed by.
    pub(super) range: Option<Ident>,
    pub(super) grain: Grain,
    pub(super) audit: Option<Query>,
    /// A hash of all that decides the target's rows.
    pub(super) fingerprint: String,
    /// Where `sql` is.
    pub(super) place: Place,
}

/// How a pipeline processes a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// The query's answer on the new rows is added to the target.
    Append,
    /// As `Append`, keeping only the latest row of each key.
    Merge,
    /// The rows of the keys that changed are recomputed.
    Keys,
    /// The rows of the ranges that changed are recomputed.
    Range,
    /// Every row is recomputed.
    Full,
}

impl Pattern {
    pub(super) const ALL: [Self; 5] =
        [Self::Append, Self::Merge, Self::Keys, Self::Range, Self::Full];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Append => "append",
            Self::Merge => "merge",
            Self::Keys => "keys",
            Self::Range => "range",
            Self::Full => "full",
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A table, and which of the target's rows each of its rows can affect.
#[derive(Clone, Debug)]
pub(super) struct Input {
    pub(super) table: TableName,
    /// For `keys`, a row's value for each column of the key.
    pub(super) key: Vec<Expr>,
    /// The column that places a row in the target's range.
    pub(super) range: Option<Ident>,
    /// How many microseconds before its own time a row can affect the target.
    pub(super) before: i64,
    /// How many after.
    pub(super) after: i64,
}

impl Pipeline {
    pub(super) fn input(&self, table: &TableName) -> Option<&Input> {
        self.inputs.iter().find(|input| input.table == *table)
    }
}
