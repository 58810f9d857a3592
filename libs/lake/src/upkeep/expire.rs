//! Forgetting old snapshots, or a whole table, and deleting the files that only they needed.
//!
//! The catalog changes first and files go afterwards, so a crash leaves stray files but no broken table.

use std::collections::HashSet;
use std::time::SystemTime;

use chrono::{DateTime, TimeDelta, Utc};
use iceberg::table::Table;
use noctua_sql::TableName;

use super::folder::{Folder, Names};
use super::tags::owner_of;
use crate::change::ancestors;
use crate::commit::{Attempts, Refs, publish};
use crate::lineage::same_rows;
use crate::{Lake, Result};

/// A younger file that nothing refers to may belong to a write that is still going on.
const ORPHAN_AGE: TimeDelta = TimeDelta::days(3);

/// What [`Lake::expire`] removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Expiry {
    /// The snapshots forgotten.
    pub snapshots: u64,
    /// The files deleted, of data and of metadata.
    pub files: u64,
}

impl Lake {
    /// Forgets the snapshots that had ceased to be current by `older_than`, and deletes the files that
    /// only they needed, and those that failed writers left over three days ago.
    ///
    /// Tagged snapshots stay. So do all that follow a [retained](Self::retain) one, whose owner will
    /// ask what they changed.
    #[tracing::instrument(skip_all, fields(table = %name))]
    pub async fn expire(&self, name: &TableName, older_than: DateTime<Utc>) -> Result<Expiry> {
        let mut attempts = Attempts::default();
        loop {
            let (name, table) = self.existing(name).await?;
            let folder = Folder::of(self, &name, &table).await?;
            let refs = Refs::of(&table).await?;
            let wanted = wanted(&table, &refs, older_than);
            let (kept, expired): (Vec<_>, Vec<_>) =
                table.metadata().snapshots().partition(|it| wanted.contains(&it.snapshot_id()));
            let mut needed = Names::of(self, &table, &kept).await?;
            needed.add_metadata(&table);
            let released = Names::of(self, &table, &expired).await?;

            if !expired.is_empty() {
                let ids: Vec<_> = expired.iter().map(|snapshot| snapshot.snapshot_id()).collect();
                let location = table.metadata_location().map(str::to_owned);
                let mut builder = table.metadata().clone().into_builder(location);
                for &id in &ids {
                    builder = builder.remove_statistics(id).remove_partition_statistics(id);
                }
                let metadata = builder.remove_snapshots(&ids).build()?.metadata;
                if publish(self, &name, &table, &metadata, Some(refs), &[]).await?.is_none() {
                    attempts.lost(&name).await?;
                    continue;
                }
            }
            let abandoned = SystemTime::from(older_than.min(Utc::now() - ORPHAN_AGE));
            let sweeps = folder.is_exclusive;
            let files = folder.knowing(&released).delete(|file| {
                !needed.has(file) && (released.has(file) || (sweeps && file.modified < abandoned))
            });
            return Ok(Expiry { snapshots: expired.len() as u64, files: files.await? });
        }
    }

    /// Drops a table and deletes its files, and says whether there was one.
    #[tracing::instrument(skip_all, fields(table = %name))]
    pub async fn purge(&self, name: &TableName) -> Result<bool> {
        let mut attempts = Attempts::default();
        while let Some(entry) = self.catalog.find(name).await? {
            let table = self.table_at(&entry.name, &entry.metadata_location).await?;
            // Listed first, so that the files of a new table of the same name are not among them.
            let folder = Folder::of(self, &entry.name, &table).await?;
            let own = if folder.is_exclusive {
                None
            } else {
                let snapshots: Vec<_> = table.metadata().snapshots().collect();
                let mut own = Names::of(self, &table, &snapshots).await?;
                own.add_metadata(&table);
                Some(own)
            };
            if self.catalog.remove(&entry).await? {
                let folder = own.iter().fold(folder, Folder::knowing);
                folder.delete(|file| own.as_ref().is_none_or(|own| own.has(file))).await?;
                return Ok(true);
            }
            attempts.lost(name).await?;
        }
        Ok(false)
    }
}

/// The ids of the snapshots that must not expire.
fn wanted(table: &Table, refs: &Refs, older_than: DateTime<Utc>) -> HashSet<i64> {
    let metadata = table.metadata();
    let cutoff = older_than.timestamp_millis();
    let mut wanted: HashSet<_> = refs.0.values().map(|reference| reference.snapshot_id).collect();
    let recent = metadata.snapshots().filter(|snapshot| snapshot.timestamp_ms() > cutoff);
    wanted.extend(recent.map(|snapshot| snapshot.snapshot_id()));
    // A query may still be reading any snapshot that was current since the cutoff.
    let log = metadata.history().windows(2);
    wanted.extend(log.filter(|pair| pair[1].timestamp_ms > cutoff).map(|pair| pair[0].snapshot_id));
    // The current rows' lineage may be in the snapshot before a compaction.
    wanted.extend(same_rows(table, metadata.current_snapshot()).map(|it| it.snapshot_id()));

    let retained: HashSet<_> = (refs.0.iter())
        .filter_map(|(tag, reference)| owner_of(tag).and(Some(reference.snapshot_id)))
        .collect();
    let line: Vec<_> =
        ancestors(metadata, metadata.current_snapshot()).map(|it| it.snapshot_id()).collect();
    wanted.extend(line.into_iter().rev().skip_while(|id| !retained.contains(id)));
    wanted
}
