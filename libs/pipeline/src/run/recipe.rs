//! What a run asks of the one who knows what a table should hold.

use std::collections::BTreeMap;

use async_trait::async_trait;
use noctua_lake::{PartitionBy, Pin};
use noctua_sql::TableName;
use noctua_sql::ast::Query;

use crate::{Result, Survey, Workspace};

/// How one table is made from others.
#[async_trait]
pub trait Recipe: Sync {
    /// The table to write.
    fn target(&self) -> &TableName;

    /// The partitioning of the target, when it is created or wholly replaced.
    fn partition_by(&self) -> PartitionBy;

    /// A hash of what the target means, which tells whether another recipe built it.
    fn fingerprint(&self) -> String;

    /// The tables whose changes reach the target.
    fn sources(&self) -> Vec<TableName>;

    /// The columns of a source that the target depends on.
    fn columns(&self, source: &Pin) -> Vec<String>;

    /// A query that must find no rows for a plan to be published. It sees the target as it would
    /// be, and the rows that the plan wrote as `written`.
    fn audit(&self) -> Option<&Query> {
        None
    }

    /// What makes the target reflect the sources as the survey pinned them, or nothing if there
    /// is nothing to do. It is asked again if another writer publishes first.
    async fn plan(&self, survey: &Survey, workspace: &mut Workspace) -> Result<Option<Plan>>;
}

/// One commit's worth of work. The default only moves the checkpoint.
#[derive(Debug, Default)]
pub struct Plan {
    /// What it does, for people, as in `recomputed 12 keys`.
    pub summary: String,
    /// The rows to write. The first query gives the columns, and the others have them by name.
    pub rows: Vec<Rows>,
    /// The rows that they take the place of.
    pub replaces: Replace,
    /// Whatever the recipe needs to remember, which the next [`Survey`] hands back.
    pub properties: BTreeMap<String, String>,
}

/// A query of a plan.
#[derive(Debug)]
pub enum Rows {
    /// MinervaSQL on the workspace's tables.
    Query(Query),
    /// One that is ready for the engine.
    Bound(Bound),
}

/// SQL in the workspace's [dialect](Workspace::dialect), and all that it reads.
#[derive(Debug)]
pub struct Bound {
    /// The query.
    pub sql: String,
    /// What each table's name stands for.
    pub pins: Vec<Pin>,
}

impl From<Query> for Rows {
    fn from(query: Query) -> Self {
        Self::Query(query)
    }
}

impl From<Bound> for Rows {
    fn from(bound: Bound) -> Self {
        Self::Bound(bound)
    }
}

/// Which of the target's rows a plan removes.
#[derive(Debug, Default)]
pub enum Replace {
    /// None, so the commit is an append.
    #[default]
    Nothing,
    /// Those of these files of the target.
    Files(Box<Pin>),
    /// All, and the target takes the columns of the new ones.
    Everything,
}
