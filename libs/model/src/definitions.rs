//! What a model defines. Every name is held in lower case.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
};

use indexmap::IndexMap;
use noctua_sql::{
    Grain, TableName,
    ast::{Expr, Query},
};

use crate::{Dataset, Place, Policy};

/// Sources and metrics. Every source and metric that a metric names exists, and none is defined
/// by way of itself.
#[derive(Debug, Default)]
pub struct Model {
    pub(crate) version: String,
    pub(crate) sources: IndexMap<String, Source>,
    pub(crate) metrics: IndexMap<String, Metric>,
    /// For each entity, the positions in `sources` of those that describe it.
    pub(crate) entities: HashMap<String, Vec<usize>>,
    /// For each custom grain, the name of its calendar, which is a dimension source of days.
    pub(crate) grains: IndexMap<String, String>,
    pub(crate) datasets: IndexMap<String, Dataset>,
    /// For each event source, the positions in `datasets` of those made from it.
    pub(crate) datasets_by_source: HashMap<String, Vec<usize>>,
    pub(crate) policies: Vec<Policy>,
}

impl Model {
    /// A hash of the model's files. Services compare it to know that they hold the same model.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The event source or dimension source of this name.
    pub fn source(&self, name: &str) -> Option<&Source> {
        self.sources.get(name)
    }

    /// Every source, of both kinds.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.values()
    }

    /// The sources whose rows are events.
    pub fn event_sources(&self) -> impl Iterator<Item = &Source> {
        self.sources().filter(|source| source.entity().is_none())
    }

    /// The dimension sources that describe `entity`.
    pub fn describing(&self, entity: &str) -> impl Iterator<Item = &Source> {
        self.entities.get(entity).into_iter().flatten().map(|&index| &self.sources[index])
    }

    /// The metric of this name.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics.get(name)
    }

    /// Every metric.
    pub fn metrics(&self) -> impl Iterator<Item = &Metric> {
        self.metrics.values()
    }

    /// The calendar that has a grain of this name, and the grain.
    pub fn calendar_grain(&self, name: &str) -> Option<(&Source, &Dimension)> {
        let calendar = self.source(self.grains.get(name)?)?;
        Some((calendar, calendar.dimensions.get(name)?))
    }

    /// The name of every calendar's every grain.
    pub fn calendar_grains(&self) -> impl Iterator<Item = &str> {
        self.grains.keys().map(String::as_str)
    }

    /// The rollup or dimension set of this name.
    pub fn dataset(&self, name: &str) -> Option<&Dataset> {
        self.datasets.get(name)
    }

    /// Every rollup and dimension set.
    pub fn datasets(&self) -> impl Iterator<Item = &Dataset> {
        self.datasets.values()
    }

    /// The datasets that are made from one event source.
    pub fn datasets_of(&self, source: &str) -> impl Iterator<Item = &Dataset> {
        self.datasets_by_source.get(source).into_iter().flatten().map(|&at| &self.datasets[at])
    }

    /// Every table that a source reads.
    pub fn tables(&self) -> BTreeSet<TableName> {
        self.sources().flat_map(|source| source.origin.tables()).cloned().collect()
    }
}

/// What people are told about a named thing.
#[derive(Clone, Debug, Default)]
pub struct About {
    /// What it means.
    pub description: Option<String>,
    /// Whom to ask.
    pub owner: Option<String>,
    /// Other names that people have for it.
    pub synonyms: Vec<String>,
}

/// A SQL expression in the model.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The expression. It holds no subquery and no window function.
    pub expr: Expr,
    /// Where it is written.
    pub place: Place,
}

/// A table, and what its rows mean.
#[derive(Debug)]
pub struct Source {
    /// The name after `magic.`.
    pub name: String,
    /// Its description and owner.
    pub about: About,
    /// Where its rows come from.
    pub origin: Origin,
    /// Where that is said.
    pub place: Place,
    /// What each row is.
    pub rows: Rows,
    /// The entities that a row is. A path may start with one, and then takes no join.
    pub known_as: Vec<String>,
    /// The entities that a row refers to, by role.
    pub roles: IndexMap<String, Role>,
    /// Its own dimensions, by name.
    pub dimensions: IndexMap<String, Dimension>,
}

impl Source {
    /// The entity that this describes, if it is a dimension source.
    pub fn entity(&self) -> Option<&Entity> {
        match &self.rows {
            Rows::Entities(entity) => Some(entity),
            Rows::Events { .. } => None,
        }
    }
}

/// Where the rows of a source come from.
#[derive(Debug)]
pub enum Origin {
    /// A table.
    Table(TableName),
    /// A query.
    Sql {
        /// The query, which reads no magic table.
        query: Box<Query>,
        /// The tables that it reads.
        tables: Vec<TableName>,
    },
}

impl Origin {
    /// The tables that are read.
    pub fn tables(&self) -> &[TableName] {
        match self {
            Self::Table(table) => std::slice::from_ref(table),
            Self::Sql { tables, .. } => tables,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(table) => write!(f, "table {table}"),
            Self::Sql { .. } => f.write_str("the source's query"),
        }
    }
}

/// What the rows of a source are.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a model has few sources")]
pub enum Rows {
    /// Things that happened: an event source.
    Events {
        /// When each happened.
        time: Definition,
    },
    /// One row for each of an entity's keys: a dimension source.
    Entities(Entity),
}

/// The entity that a dimension source describes.
#[derive(Debug)]
pub struct Entity {
    /// The entity's name.
    pub name: String,
    /// The values that tell its rows apart.
    pub key: Vec<Definition>,
    /// Whether queries trust the key to be unique, rather than check it.
    pub assume_unique: bool,
    /// When a row's version came into force. NULL is since ever.
    pub valid_from: Option<Definition>,
    /// When it ceased to be. NULL is never.
    pub valid_to: Option<Definition>,
    /// What a metric request joins on besides the key, where the other side has the same name.
    pub partitions: IndexMap<String, Dimension>,
}

impl Entity {
    /// Whether a key has a row for each of its versions.
    pub fn is_versioned(&self) -> bool {
        self.valid_from.is_some() || self.valid_to.is_some()
    }
}

/// The part that an entity plays in a source's rows.
#[derive(Debug)]
pub struct Role {
    /// The role's name.
    pub name: String,
    /// Its description and owner.
    pub about: About,
    /// Where it is declared.
    pub place: Place,
    /// The entity that plays it.
    pub entity: String,
    /// The entity's key, from the source's own row.
    pub key: Vec<Definition>,
}

/// A value of a source's row to group or filter by.
#[derive(Debug)]
pub struct Dimension {
    /// The dimension's name.
    pub name: String,
    /// Its description and owner.
    pub about: About,
    /// Its value.
    pub definition: Definition,
}

/// A number, or other value, of a group of events.
#[derive(Debug)]
pub struct Metric {
    /// The name inside `AGG`.
    pub name: String,
    /// Its description and owner.
    pub about: About,
    /// The event source that its plain aggregates read. A derived metric has none.
    pub source: Option<String>,
    /// The definition as it is written.
    pub sql: String,
    /// Its value.
    pub definition: Definition,
    /// Every event source that it reads, itself or through other metrics.
    pub event_sources: Vec<String>,
    /// The value in place of NULL, which is also the last argument of `definition`'s COALESCE.
    pub if_null: Option<Expr>,
    /// What only a metric request reads.
    pub request: RequestOptions,
}

/// How a request in the style of dbt's `mf query` reads a metric.
#[derive(Debug, Default)]
pub struct RequestOptions {
    /// The grain of `metric_time` where the request names none.
    pub default_grain: Option<Grain>,
    /// For a window, which of the finest buckets' values a coarser group shows.
    pub period_agg: Option<PeriodAgg>,
    /// The column for each value of which only the latest event that passes the request counts.
    pub last_touch_per: Option<String>,
}

/// What a group of several buckets shows of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeriodAgg {
    /// Its value in the first that has one.
    First,
    /// Its value in the last.
    Last,
    /// The average of its values.
    Average,
}
