//! An Iceberg table, and beside it the plain rows that it must hold.

mod layout;
mod other_engine;

use std::collections::BTreeSet;

use chrono::Utc;
use futures::stream;
use noctua_lake::{CatalogConfig, Error, Lake, Mode, WriteOptions};
use noctua_sql::TableName;

pub(crate) use self::layout::{Layout, Partitioning};
pub(crate) use self::other_engine::DeleteBy;
use self::other_engine::OtherEngine;
use crate::value::{Row, Value};

pub(crate) struct Table {
    pub(crate) name: &'static str,
    pub(crate) layout: Layout,
    pub(crate) rows: Vec<Row>,
    /// The snapshots that it can be rolled back to, and last its own, each with its rows.
    states: Vec<(i64, Vec<Row>)>,
    lake: Lake,
    other_engine: OtherEngine,
}

impl Table {
    pub(crate) async fn create(
        catalog: &CatalogConfig,
        lake: &Lake,
        name: &'static str,
        layout: Layout,
        rows: Vec<Row>,
    ) -> Self {
        let other_engine = OtherEngine::new(catalog, lake, full_name(name));
        let (states, lake) = (Vec::new(), lake.clone());
        let mut table = Self { name, layout, rows: Vec::new(), states, lake, other_engine };
        table.replace(rows).await;
        table
    }

    pub(crate) async fn append(&mut self, rows: Vec<Row>) {
        self.write(Mode::Append, &rows).await;
        self.rows.extend(rows);
        self.remember().await;
    }

    /// Appends files of which the manifests say only how many rows they have.
    pub(crate) async fn append_without_bounds(&mut self, rows: Vec<Row>) {
        self.other_engine.append_without_bounds(&self.layout, &rows).await;
        self.rows.extend(rows);
        self.remember().await;
    }

    pub(crate) async fn replace(&mut self, rows: Vec<Row>) {
        self.write(Mode::Replace, &rows).await;
        self.rows = rows;
        self.remember().await;
    }

    /// Replaces the partitions that `rows` fall in.
    pub(crate) async fn overwrite(&mut self, rows: Vec<Row>) {
        if self.layout.partitioning == Partitioning::None {
            return self.replace(rows).await;
        }
        self.write(Mode::ReplacePartitions, &rows).await;
        let replaced: BTreeSet<_> = rows.iter().map(|row| self.layout.partition(row)).collect();
        self.rows.retain(|row| !replaced.contains(&self.layout.partition(row)));
        self.rows.extend(rows);
        self.remember().await;
    }

    /// Hides rows with delete files.
    pub(crate) async fn delete(&mut self, doomed: &[Row], by: DeleteBy) {
        let ids: Vec<_> = doomed.iter().filter_map(|row| row["id"].integer()).collect();
        self.other_engine.delete(&ids, by).await;
        self.rows.retain(|row| !doomed.contains(row));
        self.remember().await;
    }

    /// Says whether there were files to merge.
    pub(crate) async fn compact(&mut self) -> bool {
        let pin = self.lake.pin(&full_name(self.name)).await.unwrap();
        let compacted = self.lake.compact(&pin, u64::MAX).await.unwrap().is_some();
        self.remember().await;
        compacted
    }

    /// Undoes up to `commits` commits, and says whether there were any.
    pub(crate) async fn roll_back(&mut self, commits: usize) -> bool {
        if self.states.len() == 1 {
            return false;
        }
        self.states.truncate(self.states.len().saturating_sub(commits).max(1));
        let (snapshot, rows) = self.states.last().unwrap();
        self.other_engine.roll_back(*snapshot).await;
        self.rows = rows.clone();
        true
    }

    /// Forgets old snapshots, and says whether there were any. A `ruthless` engine forgets even
    /// those that are tagged.
    pub(crate) async fn expire(&mut self, ruthless: bool) -> bool {
        if ruthless {
            self.other_engine.forget_history().await;
        } else {
            self.lake.expire(&full_name(self.name), Utc::now()).await.unwrap();
        }
        self.states.drain(..self.states.len() - 1).count() > 0
    }

    /// Drops a column and adds an empty one of the same name, with no new snapshot.
    pub(crate) async fn drop_and_add(&mut self, column: &'static str) {
        self.other_engine.drop_and_add(column).await;
        let earlier = self.states.iter_mut().flat_map(|(_, rows)| rows);
        earlier.chain(&mut self.rows).for_each(|row| _ = row.insert(column, Value::Null));
    }

    /// Drops the table, and makes another of the same name.
    pub(crate) async fn recreate(&mut self, rows: Vec<Row>) {
        self.lake.purge(&full_name(self.name)).await.unwrap();
        self.states.clear();
        self.replace(rows).await;
    }

    async fn write(&self, mode: Mode, rows: &[Row]) {
        let batch = self.layout.batch(rows);
        let options =
            WriteOptions { mode, partition_by: self.layout.partition_by(), ..Default::default() };
        let batches = stream::iter([Ok::<_, Error>(batch.clone())]);
        self.lake.write(&full_name(self.name), options, &batch.schema(), batches).await.unwrap();
    }

    async fn remember(&mut self) {
        let pin = self.lake.pin(&full_name(self.name)).await.unwrap();
        self.states.push((pin.snapshot_id.unwrap(), self.rows.clone()));
        self.states.dedup_by_key(|(snapshot, _)| *snapshot);
    }
}

fn full_name(name: &str) -> TableName {
    format!("shop.{name}").parse().unwrap()
}
