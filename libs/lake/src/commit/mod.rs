//! The one way in which a table changes: files added, files removed, and a swap of the catalog's pointer.
//!
//! An attempt writes manifests and metadata on top of the table's latest state, then swaps the pointer
//! if it has not moved. If it has, the same change is applied to the newer state, as long as
//! its [`Precondition`] holds there and its files still fit.

mod removal;
mod snapshot;
mod staged;
mod target;
mod totals;

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use iceberg::MetadataLocation;
use iceberg::spec::{DataFile, MAIN_BRANCH, TableMetadata};
use iceberg::table::Table;
use noctua_sql::TableName;
use uuid::Uuid;

pub(crate) use self::removal::Removal;
pub(crate) use self::staged::Staged;
pub(crate) use self::target::Target;
use crate::{Error, Lake, Pin, Result};

/// An attempt fails only when another writer's succeeds, so this many can race without one giving up.
const MAX_ATTEMPTS: u32 = 64;

/// What must hold of a table for a write to commit. If it does not, the write fails with [`Error::Conflict`].
#[derive(Debug, Clone, Default)]
pub enum Precondition {
    /// Nothing: the write lands on top of whatever others commit meanwhile.
    #[default]
    None,
    /// The table does not exist.
    Absent,
    /// It is the pinned table, and still at the pinned snapshot.
    Unchanged(Pin),
}

impl Precondition {
    pub(crate) fn check(&self, name: &TableName, table: &Table) -> Result<()> {
        let metadata = table.metadata();
        let reason = match self {
            Self::Absent if table.metadata_location().is_some() => "another writer created it",
            Self::Unchanged(pin)
                if (pin.uuid, pin.snapshot_id)
                    != (metadata.uuid(), metadata.current_snapshot_id()) =>
            {
                "another writer changed it"
            }
            _ => return Ok(()),
        };
        Err(Error::Conflict { table: name.clone(), reason })
    }
}

/// What a commit did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Committed {
    /// The table just after the commit.
    pub pin: Pin,
    /// Whether the commit created the table.
    pub created: bool,
    /// The rows in the files added.
    pub added_rows: u64,
    /// The rows in the files removed, counting any that delete files had already hidden.
    pub removed_rows: u64,
}

/// One snapshot's worth of change.
pub(crate) struct Change {
    pub(crate) target: Target,
    /// Data files already written with the target's schema and spec.
    pub(crate) added: Vec<DataFile>,
    pub(crate) removal: Removal,
    pub(crate) summary: BTreeMap<String, String>,
    pub(crate) precondition: Precondition,
}

impl Change {
    /// Commits the change, and then keeps the `data` files that it adds.
    pub(crate) async fn commit(mut self, lake: &Lake, data: &Staged) -> Result<Committed> {
        for attempt in 0..MAX_ATTEMPTS {
            if let Some(committed) = self.attempt(lake, data).await? {
                return Ok(committed);
            }
            tracing::debug!(attempt, "another writer committed first");
            tokio::time::sleep(pause(attempt)).await;

            let name = &self.target.name;
            let Some(entry) = lake.catalog.find(name).await? else {
                return Err(self.target.conflict("it was dropped, or a view has its name"));
            };
            let latest = lake.table_at(name, &entry.metadata_location).await?;
            self.precondition.check(name, &latest)?;
            self.target = self.target.rebase(latest)?;
        }
        Err(self.target.conflict("other writers kept committing first"))
    }

    /// Gives nothing if another writer got there first.
    async fn attempt(&self, lake: &Lake, data: &Staged) -> Result<Option<Committed>> {
        let Target { name, base, .. } = &self.target;
        let staged = Staged::new(&lake.warehouse);
        let (snapshot, removed_rows) = snapshot::write(self, &staged).await?;
        let metadata =
            self.target.builder()?.set_branch_snapshot(snapshot, MAIN_BRANCH)?.build()?.metadata;

        let location = next_location(base, &metadata)?;
        let pointer = staged.add(location.to_string());
        metadata.write_to(base.file_io(), &location).await?;
        staged::sync(&pointer).await?;

        // A swap that fails or is dropped may still have happened. Stray files are the lesser harm.
        staged.keep(true);
        data.keep(true);
        if !lake.catalog.swap(name, base.metadata_location(), &pointer).await? {
            staged.keep(false);
            data.keep(false);
            return Ok(None);
        }
        Ok(Some(Committed {
            pin: Pin::new(name.clone(), pointer, &metadata),
            created: base.metadata_location().is_none(),
            added_rows: self.added.iter().map(DataFile::record_count).sum(),
            removed_rows,
        }))
    }
}

fn next_location(base: &Table, metadata: &TableMetadata) -> iceberg::Result<MetadataLocation> {
    match base.metadata_location().map(MetadataLocation::from_str) {
        Some(Ok(previous)) => previous.with_next_version().try_with_new_metadata(metadata),
        // A new table, or one registered from a catalog that numbers its files in another way.
        None | Some(Err(_)) => MetadataLocation::try_new_with_metadata(metadata),
    }
}

/// A random pause that grows with the attempts, so that racing writers spread out.
fn pause(attempt: u32) -> Duration {
    let longest = 10 << attempt.min(6);
    Duration::from_millis(random() % longest)
}

fn random() -> u64 {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    high ^ low
}
