//! The one way in which a table changes: files added, files removed, and a swap of the catalog's pointer.
//!
//! An attempt writes manifests and metadata on top of the table's latest state, then swaps the pointer
//! if it has not moved. If it has, the same change is applied to the newer state, as long as
//! its [`Precondition`] holds there and its files still fit.

mod borrow;
mod manifests;
mod pointer;
mod removal;
mod snapshot;
mod staged;
mod target;
mod totals;

use std::collections::BTreeMap;
use std::time::Duration;

use iceberg::spec::{DataFile, MAIN_BRANCH};
use iceberg::table::Table;
use noctua_sql::TableName;
use uuid::Uuid;

pub(crate) use self::borrow::borrowing_snapshot;
pub(crate) use self::pointer::{Refs, publish};
pub(crate) use self::removal::{Chosen, Removal};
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
pub(crate) struct Commit {
    pub(crate) target: Target,
    /// Data files already written with the target's schema and spec.
    pub(crate) added: Vec<DataFile>,
    pub(crate) removal: Removal,
    /// Whether the added files hold just the rows of the removed ones.
    pub(crate) compacts: bool,
    pub(crate) summary: BTreeMap<String, String>,
    pub(crate) precondition: Precondition,
}

impl Commit {
    /// Commits, and then keeps the `data` files that it adds.
    pub(crate) async fn run(mut self, lake: &Lake, data: &Staged) -> Result<Committed> {
        let mut attempts = Attempts::default();
        loop {
            if let Some(committed) = self.attempt(lake, data).await? {
                return Ok(committed);
            }
            let name = &self.target.name;
            attempts.lost(name).await?;
            let Some((_, latest)) = lake.current(name).await? else {
                return Err(self.target.conflict("it was dropped, or a view has its name"));
            };
            self.precondition.check(name, &latest)?;
            self.target = self.target.rebase(latest)?;
        }
    }

    /// Gives nothing if another writer got there first.
    async fn attempt(&self, lake: &Lake, data: &Staged) -> Result<Option<Committed>> {
        let Target { name, base, .. } = &self.target;
        let staged = Staged::new(lake);
        let (snapshot, removed_rows) = snapshot::write(self, &staged).await?;
        let metadata =
            self.target.builder()?.set_branch_snapshot(snapshot, MAIN_BRANCH)?.build()?.metadata;
        let pin = publish(lake, name, base, &metadata, None, &[&staged, data]).await?;
        Ok(pin.map(|pin| Committed {
            pin,
            created: base.metadata_location().is_none(),
            added_rows: self.added.iter().map(DataFile::record_count).sum(),
            removed_rows,
        }))
    }
}

/// Counts the races for a table's pointer that one writer has lost.
#[derive(Default)]
pub(crate) struct Attempts(u32);

impl Attempts {
    /// Gives up, or pauses for a random time that grows, so that racing writers spread out.
    pub(crate) async fn lost(&mut self, table: &TableName) -> Result<()> {
        tracing::debug!(attempt = self.0, "another writer committed first");
        let longest = 10 << self.0.min(6);
        self.0 += 1;
        if self.0 == MAX_ATTEMPTS {
            let reason = "other writers kept committing first";
            return Err(Error::Conflict { table: table.clone(), reason });
        }
        tokio::time::sleep(Duration::from_millis(random() % longest)).await;
        Ok(())
    }
}

fn random() -> u64 {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    high ^ low
}
