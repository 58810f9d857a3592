//! Change tables: real Iceberg tables that borrow a source table's files.
//!
//! Their metadata is a copy of the source's, because a table made afresh numbers its fields afresh and
//! would read the wrong columns. The copy keeps nothing through which purging it could reach the
//! source: it has its own folder and manifests, no log of earlier metadata, and `gc.enabled=false`.

use std::collections::{HashMap, HashSet};

use iceberg::spec::TableMetadata;
use noctua_sql::TableName;
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::partition::Partitions;
use super::{Break, Change, RestatementKind};
use crate::commit::{Staged, borrowing_snapshot, publish};
use crate::files::StoredFile;
use crate::storage::is_within;
use crate::{Counts, Error, Lake, Pin, Result};

/// In the warehouse. No namespace's folder has a dot in its name.
const FOLDER: &str = "change.tables";

/// Marks a change table, and names its source.
const SOURCE_PROPERTY: &str = "noctua.change-table.source";

/// These would send a writer, or a search for orphaned files, to the source's folders.
const PATH_PROPERTIES: [&str; 4] = [
    "write.data.path",
    "write.metadata.path",
    "write.folder-storage.path",
    "write.object-storage.path",
];

/// What metadata says of a table's history, rather than of its shape.
const HISTORY_KEYS: [&str; 7] = [
    "current-snapshot-id",
    "snapshots",
    "snapshot-log",
    "metadata-log",
    "refs",
    "statistics",
    "partition-statistics",
];

/// Which rows a change table has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeRows {
    /// The [appended](Change::appended) rows. Restatements are left out.
    Appended,
    /// Every row that the [touched partitions](Change::partitions) have at the change's end. A file
    /// written under another partitioning comes whole if it may hold such a row.
    TouchedPartitions,
}

/// A change table that has just been made.
#[derive(Debug, Clone)]
pub struct ChangeTable {
    /// The table.
    pub pin: Pin,
    /// The size of the data files that it borrows.
    pub counts: Counts,
}

impl Lake {
    /// Makes a table with the source's schema, partitioning and properties, which copies no data.
    ///
    /// It can be read for as long as the source [retains](Self::retain) the change's
    /// [snapshots](Change::snapshots_needed).
    #[tracing::instrument(skip_all, fields(table = %name, source = %change.pin.name))]
    pub async fn create_change_table(
        &self,
        name: &TableName,
        change: &Change,
        rows: ChangeRows,
    ) -> Result<ChangeTable> {
        let taken = || Error::refused(name, "it exists; give the change table another name");
        if self.catalog.find(name).await?.is_some() {
            return Err(taken());
        }
        let data = self.files_of(change, rows).await?;
        let location = self.change_table_folder(name);
        let marked = [(SOURCE_PROPERTY, change.pin.name.to_string())];
        let empty = emptied(change.table.metadata(), location, marked)?;
        let pin = self.borrow(name, empty, &data).await?;
        Ok(ChangeTable { pin: pin.ok_or_else(taken)?, counts: Counts::of(&data) })
    }

    /// Creates a table of `empty` that holds another's `data` files, unless the name is taken.
    pub(crate) async fn borrow(
        &self,
        name: &TableName,
        empty: TableMetadata,
        data: &[StoredFile],
    ) -> Result<Option<Pin>> {
        let mut seen = HashSet::new();
        let deletes = data.iter().flat_map(|file| &file.deletes);
        let deletes = deletes.filter(|delete| seen.insert(delete.identity()));
        let files: Vec<_> = data.iter().chain(deletes).collect();
        let (empty, staged) = (self.table(name, empty, None)?, Staged::new(self));
        let metadata = borrowing_snapshot(&empty, &files, &staged).await?;
        publish(self, name, &empty, &metadata, None, &[&staged]).await
    }

    /// Drops a change table, or what a crash left of one, and says whether the catalog had it.
    /// Refuses any other table, and removes nothing of the source's.
    pub async fn drop_change_table(&self, name: &TableName) -> Result<bool> {
        let (mut name, mut existed) = (name.clone(), false);
        while let Some(entry) = self.catalog.find(&name).await? {
            let folder = self.change_table_folder(&entry.name);
            // Told by where it is, so that one whose metadata is lost can still be dropped.
            if !is_within(&entry.metadata_location, &folder) {
                return Err(Error::refused(
                    &name,
                    "it is not a change table, so it is not dropped",
                ));
            }
            existed |= self.catalog.remove(&entry).await?;
            name = entry.name;
        }
        self.file_io.delete_prefix(self.change_table_folder(&name)).await?;
        Ok(existed)
    }

    async fn files_of(&self, change: &Change, rows: ChangeRows) -> Result<Vec<StoredFile>> {
        match rows {
            ChangeRows::Appended => {
                if change.restatements.iter().any(|it| it.kind == RestatementKind::Expired) {
                    return Err(Error::broken(&change.pin.name, Break::Expired));
                }
                Ok(change.appended_files().cloned().collect())
            }
            ChangeRows::TouchedPartitions if change.is_empty() => Ok(Vec::new()),
            ChangeRows::TouchedPartitions => {
                let (touched, table) =
                    (Partitions::of(change.changed_files()), change.table.metadata());
                let mut files = self.files(&change.pin, &touched.narrowing(table)).await?;
                touched.retain(&mut files, table);
                Ok(files)
            }
        }
    }

    /// Follows from the name alone, so that it can be found without the catalog.
    pub(crate) fn change_table_folder(&self, name: &TableName) -> String {
        let whole_name = [self.name.as_str(), &name.namespace, &name.name].join("\0");
        format!("{}/{FOLDER}/{:.32x}", self.warehouse, Sha256::digest(whole_name))
    }
}

/// The source's metadata as that of a new table with no history, and with some `more` properties.
pub(crate) fn emptied(
    source: &TableMetadata,
    location: String,
    more: impl IntoIterator<Item = (&'static str, String)>,
) -> Result<TableMetadata> {
    let mut properties: HashMap<_, _> = source.properties().clone();
    properties.retain(|key, _| !PATH_PROPERTIES.contains(&key.as_str()));
    properties.insert("gc.enabled".to_owned(), "false".to_owned());
    properties.extend(more.into_iter().map(|(key, value)| (key.to_owned(), value)));

    // The builder cannot forget the log of earlier metadata.
    let mut json = serde_json::to_value(source)?;
    if let Some(members) = json.as_object_mut() {
        members.retain(|key, _| !HISTORY_KEYS.contains(&key.as_str()));
    }
    json["table-uuid"] = json!(Uuid::now_v7());
    json["location"] = json!(location);
    json["properties"] = json!(properties);
    Ok(serde_json::from_value(json)?)
}
