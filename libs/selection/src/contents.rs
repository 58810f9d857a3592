//! What a dataset holds.

use noctua_sql::{
    Grain,
    ast::{Aggregate, Expr},
};
use noctua_time::Zone;

/// What a dataset holds, besides its first column, `metric_time`. That has the type of the
/// source's time: it is the event's own in a dimension set, and the bucket's start in a rollup.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contents {
    /// The event source's name.
    pub event_source: String,
    /// A rollup's grain. A dimension set has none: each of its rows is an event.
    pub grain: Option<Grain>,
    /// The zone that it is built in.
    pub zone: Zone,
    /// What it holds of each event. A rollup groups by these, though a group may have several rows.
    pub values: Vec<Stored<Expr>>,
    /// A rollup's partial aggregates.
    pub components: Vec<Stored<Aggregate>>,
}

/// One column of a dataset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stored<T> {
    /// The column's name.
    pub column: String,
    /// What it holds.
    pub holds: T,
}
