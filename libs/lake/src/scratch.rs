//! Short-lived tables, through which an engine that reads the catalog for itself sees what a pin
//! does, and writes for a draft. Each is made as a [change table](crate::ChangeTable) is.

use std::time::{Duration, SystemTime};

use iceberg::spec::TableMetadata;
use noctua_sql::TableName;
use uuid::Uuid;

use crate::change::emptied;
use crate::files::StoredFile;
use crate::{Error, Lake, Pin, Result, chores};

const NAMESPACE: &str = "noctua_scratch";
/// One this old was left by a process that died.
const ABANDONED: Duration = Duration::from_hours(72);

/// A table in the catalog that is dropped when this is. It owns no data file.
#[derive(Debug)]
pub struct Scratch {
    lake: Lake,
    pub(crate) pin: Pin,
}

/// Where an engine finds a pin's rows.
#[derive(Debug)]
pub struct Shown {
    /// The table, whose name and columns' names are in lower case.
    pub table: TableName,
    /// The snapshot, whose schema is the pin's.
    pub snapshot_id: i64,
    _scratch: Option<Scratch>,
}

impl Scratch {
    /// Its name.
    pub fn name(&self) -> &TableName {
        &self.pin.name
    }

    /// The names of its columns.
    pub fn columns(&self) -> Vec<String> {
        self.pin.schema.columns.iter().map(|column| column.name.clone()).collect()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let (lake, name) = (self.lake.clone(), self.pin.name.clone());
        chores::later(async move { lake.drop_change_table(&name).await.map(drop) });
    }
}

impl Lake {
    /// A snapshot in the catalog with just the pin's rows and columns: the pin's own if that will do,
    /// else that of a scratch table which borrows its files.
    pub async fn show(&self, pin: &Pin) -> Result<Shown> {
        let table = self.open_pin(pin).await?;
        let name = pin.name.to_string();
        // An engine reads a snapshot with the schema of its time, and may fold names to lower case.
        if let Some(snapshot) = pin.snapshot(&table)?.filter(|_| pin.subset.is_none())
            && snapshot.schema_id() == Some(table.metadata().current_schema_id())
            && name == name.to_lowercase()
            && !pin.name.namespace.contains(['.', ' '])
            && self.pin_exact(&pin.name).await?.is_some_and(|now| now.uuid == pin.uuid)
        {
            let (table, snapshot_id) = (pin.name.clone(), snapshot.snapshot_id());
            return Ok(Shown { table, snapshot_id, _scratch: None });
        }
        let scratch = self.scratch(table.metadata(), None, &self.all_files(pin).await?).await?;
        let (table, snapshot_id) =
            (scratch.name().clone(), scratch.pin.snapshot_id.unwrap_or_default());
        Ok(Shown { table, snapshot_id, _scratch: Some(scratch) })
    }

    /// One that is laid out `like` another, holds `files`, and is to have new ones in `data_folder`.
    pub(crate) async fn scratch(
        &self,
        like: &TableMetadata,
        data_folder: Option<String>,
        files: &[StoredFile],
    ) -> Result<Scratch> {
        let name = TableName {
            namespace: NAMESPACE.to_owned(),
            name: format!("t{}", Uuid::now_v7().simple()),
        };
        let written = data_folder.into_iter().flat_map(|folder| {
            [("write.data.path", folder), ("write.format.default", "parquet".to_owned())]
        });
        let empty = emptied(like, self.change_table_folder(&name), written)?;
        let pin = self.borrow(&name, empty, files).await?;
        Ok(Scratch {
            lake: self.clone(),
            pin: pin.ok_or_else(|| Error::refused(&name, "it exists"))?,
        })
    }

    /// Drops the scratch tables that processes left when they died.
    pub async fn sweep_scratch(&self) -> Result<()> {
        let made = |table: &TableName| {
            let (seconds, _) =
                Uuid::try_parse(table.name.strip_prefix('t')?).ok()?.get_timestamp()?.to_unix();
            Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
        };
        for table in self.tables().await?.iter().filter(|table| table.namespace == NAMESPACE) {
            if made(table).is_some_and(|made| made + ABANDONED < SystemTime::now()) {
                self.drop_change_table(table).await?;
            }
        }
        Ok(())
    }
}
