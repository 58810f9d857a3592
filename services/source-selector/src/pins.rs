//! The tables of one query.

use std::collections::{BTreeMap, BTreeSet};

use noctua_lake::{Error, Lake, Pin};
use noctua_sql::TableName;

/// Pins each table once, so that all of a query sees the same rows of it.
pub(crate) struct Pins<'a> {
    lake: &'a Lake,
    held: BTreeMap<TableName, Pin>,
    /// The names that the catalog has been asked for.
    sought: BTreeSet<TableName>,
}

impl<'a> Pins<'a> {
    pub(crate) fn new(lake: &'a Lake, pins: Vec<Pin>) -> Self {
        let held = pins.into_iter().map(|pin| (pin.name.clone(), pin)).collect();
        Self { lake, held, sought: BTreeSet::new() }
    }

    pub(crate) async fn of(&mut self, table: &TableName) -> Result<&Pin, Error> {
        if !self.held.contains_key(table) {
            self.held.insert(table.clone(), self.lake.pin(table).await?);
        }
        Ok(&self.held[table])
    }

    /// The pins of `tables`, in their order.
    pub(crate) async fn of_all(&mut self, tables: &[TableName]) -> Result<Vec<Pin>, Error> {
        self.fetch(tables).await?;
        let mut pins = Vec::new();
        for table in tables {
            pins.push(self.of(table).await?.clone());
        }
        Ok(pins)
    }

    /// Pins those of `tables` that exist by exactly that name, all at once.
    pub(crate) async fn fetch(&mut self, tables: &[TableName]) -> Result<(), Error> {
        let is_new =
            |name: &&TableName| !self.held.contains_key(name) && !self.sought.contains(name);
        let new: Vec<_> = tables.iter().filter(is_new).cloned().collect();
        let pinned = self.lake.pin_existing(&new).await?;
        self.held.extend(pinned.into_iter().map(|pin| (pin.name.clone(), pin)));
        self.sought.extend(new);
        Ok(())
    }

    /// The pin of a dataset's table, which it has only once a build has committed.
    pub(crate) async fn of_dataset(&mut self, table: &TableName) -> Result<Option<Pin>, Error> {
        self.fetch(std::slice::from_ref(table)).await?;
        Ok(self.held.get(table).cloned())
    }

    pub(crate) fn into_all(self) -> Vec<Pin> {
        self.held.into_values().collect()
    }
}
