//! What is known of an event source, and what that makes reading, building and storing cost.

use std::collections::{HashMap, HashSet};

use noctua_sql::{
    AggregateFunction,
    ast::{Aggregate, Expr},
};
use noctua_time::TimeSet;

use crate::Sample;

/// A scan of fewer rows is no quicker, so nothing is built to shrink one.
const LEAST_ROWS: f64 = 8192.0;

/// Writing a row, in rows read.
const WRITING: f64 = 2.0;

/// What is known of an event source.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// How many events it has.
    pub rows: u64,
    /// The times that they span.
    pub extent: TimeSet,
    /// The share of them that refreshes will read within the horizon. It may be over 1.
    pub churn: f64,
    /// The joins that the workload makes, by alias.
    pub joins: HashMap<String, JoinStatistics>,
    /// The values that the workload reads or aggregates which would be others in another zone.
    pub zone_bound: HashSet<Expr>,
    /// The [`wanted`](crate::wanted) values of some events. No candidate holds any other.
    pub sample: Sample,
}

/// What is known of a joined dimension source.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct JoinStatistics {
    /// How many rows it has.
    pub rows: u64,
    /// How often it will change within the horizon. Each change is taken to cost a rebuild.
    pub changes: f64,
}

/// The work of reading `rows`, and of joining each of `joins` to them.
pub(crate) fn scanning(rows: f64, joins: impl IntoIterator<Item = JoinStatistics>) -> f64 {
    rows.max(LEAST_ROWS) + joins.into_iter().map(|join| rows + join.rows as f64).sum::<f64>()
}

impl Statistics {
    /// The work of building a dataset of `rows` that takes `joins`.
    pub(crate) fn building(&self, rows: f64, joins: &[JoinStatistics]) -> f64 {
        scanning(self.rows as f64, joins.iter().copied()) + WRITING * rows.max(LEAST_ROWS)
    }

    /// The work of keeping it current through the horizon.
    pub(crate) fn refreshing(&self, rows: f64, joins: &[JoinStatistics]) -> f64 {
        let rebuilds = self.churn + joins.iter().map(|join| join.changes).sum::<f64>();
        rebuilds * self.building(rows, joins)
    }
}

/// How a dataset's rows lie in Parquet files.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) rows: f64,
    pub(crate) files: f64,
}

impl Layout {
    /// What each column adds to a file's footer, indexes and page headers.
    const FRAME: f64 = 550.0;

    /// The bytes of a column of `distinct` values, each `width` wide. Every file has a dictionary.
    pub(crate) fn values(self, distinct: f64, width: f64) -> f64 {
        const COMPRESSION: f64 = 0.5;
        let dictionaries = (distinct * self.files).min(self.rows) * width * COMPRESSION;
        self.rows * distinct.max(1.0).log2() / 8.0 + dictionaries + self.files * Self::FRAME
    }

    /// The bytes of a column that holds a component.
    pub(crate) fn component(self, component: &Aggregate) -> f64 {
        let width = match component.function {
            AggregateFunction::BoolAnd | AggregateFunction::BoolOr => 0.125,
            AggregateFunction::Count => 1.0,
            _ => 4.0,
        };
        self.rows * width + self.files * Self::FRAME
    }
}
