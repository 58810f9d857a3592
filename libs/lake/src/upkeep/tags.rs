//! Tags that keep snapshots from expiring while someone needs them.

use iceberg::spec::{SnapshotReference, SnapshotRetention};
use noctua_sql::TableName;
use uuid::Uuid;

use crate::commit::{Attempts, Refs, publish};
use crate::{Break, Error, Lake, Result};

/// A tag's name is this, the owner, a dot and the snapshot's id.
const PREFIX: &str = "noctua.";

/// Without an age of its own, a tag has the table's `history.expire.max-ref-age-ms`. This is a
/// thousand years, which no engine overflows on.
const MAX_AGE_MS: i64 = 1000 * 365 * 86_400_000;

/// Whose the tag of this name is, if Noctua made it.
pub(super) fn owner_of(tag: &str) -> Option<&str> {
    let (owner, snapshot_id) = tag.strip_prefix(PREFIX)?.rsplit_once('.')?;
    snapshot_id.parse::<i64>().is_ok().then_some(owner)
}

impl Lake {
    /// Tags exactly these snapshots for `owner`, so that no engine expires them, and releases any
    /// others that it had. This makes no snapshot, and commits nothing if the tags are already so.
    ///
    /// Fails with [`Error::Broken`] if a snapshot has expired or the table is no longer `uuid`.
    /// Releasing all of a table that is gone succeeds.
    #[tracing::instrument(level = "debug", skip_all, fields(table = %name, owner))]
    pub async fn retain(
        &self,
        name: &TableName,
        uuid: Uuid,
        owner: &str,
        snapshot_ids: &[i64],
    ) -> Result<()> {
        let mut attempts = Attempts::default();
        loop {
            let current = self.current(name).await?;
            let Some((name, table)) = current.filter(|(_, table)| table.metadata().uuid() == uuid)
            else {
                return match snapshot_ids {
                    [] => Ok(()),
                    _ => Err(Error::broken(name, Break::Replaced)),
                };
            };
            let old = Refs::of(&table).await?;
            let mut new = old.clone();
            new.0.retain(|tag, _| owner_of(tag) != Some(owner));
            for &id in snapshot_ids {
                if table.metadata().snapshot_by_id(id).is_none() {
                    return Err(Error::broken(&name, Break::Expired));
                }
                let retention = SnapshotRetention::Tag { max_ref_age_ms: Some(MAX_AGE_MS) };
                new.0
                    .insert(format!("{PREFIX}{owner}.{id}"), SnapshotReference::new(id, retention));
            }
            if new == old {
                return Ok(());
            }
            let location = table.metadata_location().map(str::to_owned);
            let metadata = table.metadata().clone().into_builder(location).build()?.metadata;
            if publish(self, &name, &table, &metadata, Some(new), &[]).await?.is_some() {
                return Ok(());
            }
            attempts.lost(&name).await?;
        }
    }
}
