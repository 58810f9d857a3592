//! What a model defines. Every name is held in lower case.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use noctua_sql::{TableName, ast::Expr};

use crate::Place;

/// Sources and metrics. Every source and metric that a metric names exists, and none is defined
/// by way of itself.
#[derive(Debug, Default)]
pub struct Model {
    pub(crate) version: String,
    pub(crate) sources: IndexMap<String, Source>,
    pub(crate) metrics: IndexMap<String, Metric>,
    /// For each entity, the positions in `sources` of those that describe it.
    pub(crate) entities: HashMap<String, Vec<usize>>,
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

    /// Every table that a source reads.
    pub fn tables(&self) -> BTreeSet<TableName> {
        self.sources().map(|source| source.table.clone()).collect()
    }
}

/// What people are told about a named thing.
#[derive(Clone, Debug, Default)]
pub struct About {
    /// What it means.
    pub description: Option<String>,
    /// Whom to ask.
    pub owner: Option<String>,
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
    /// The table that holds its rows.
    pub table: TableName,
    /// Where the table is named.
    pub place: Place,
    /// What each row is.
    pub rows: Rows,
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

/// What the rows of a source are.
#[derive(Debug)]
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
}
