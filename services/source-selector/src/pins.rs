//! The tables of one query.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use noctua_lake::{Error, Lake, Pin};
use noctua_sql::TableName;

/// Pins each table once, so that all of a query sees the same rows of it.
pub(crate) struct Pins<'a> {
    lake: &'a Lake,
    held: BTreeMap<TableName, Pin>,
}

impl<'a> Pins<'a> {
    pub(crate) fn new(lake: &'a Lake, pins: Vec<Pin>) -> Self {
        Self { lake, held: pins.into_iter().map(|pin| (pin.name.clone(), pin)).collect() }
    }

    pub(crate) async fn of(&mut self, table: &TableName) -> Result<&Pin, Error> {
        if !self.held.contains_key(table) {
            self.held.insert(table.clone(), self.lake.pin(table).await?);
        }
        Ok(&self.held[table])
    }

    /// The pins of `tables`, in their order.
    pub(crate) async fn of_all(&mut self, tables: &[TableName]) -> Result<Vec<Pin>, Error> {
        let new: BTreeSet<_> = tables.iter().filter(|name| !self.held.contains_key(name)).collect();
        let pinned = try_join_all(new.into_iter().map(|table| self.lake.pin(table))).await?;
        self.held.extend(pinned.into_iter().map(|pin| (pin.name.clone(), pin)));
        Ok(tables.iter().map(|table| self.held[table].clone()).collect())
    }

    /// The pin of a dataset's table, which it has only once a build has committed.
    pub(crate) async fn of_dataset(&mut self, table: &TableName) -> Result<Option<Pin>, Error> {
        if !self.held.contains_key(table) {
            self.held.extend(self.lake.pin_exact(table).await?.map(|pin| (table.clone(), pin)));
        }
        Ok(self.held.get(table).cloned())
    }

    pub(crate) fn into_all(self) -> Vec<Pin> {
        self.held.into_values().collect()
    }
}
