//! The files in which one step of a table's history changed rows.

use std::collections::HashMap;
use std::hash::Hash;

use iceberg::spec::{ManifestStatus, NestedField, Operation, SnapshotRef};

use super::RestatementKind;
use super::history::{Step, StepKind};
use super::partition::Partitions;
use crate::files::{Deletes, Listed, Manifests, Narrowing, StoredFile};
use crate::{Result, Touched};

#[derive(Debug, Default)]
pub(super) struct Difference {
    /// None if the step only added rows.
    pub(super) restates: Option<RestatementKind>,
    /// Data files, with the deletes that they had just after the step.
    pub(super) added: Vec<StoredFile>,
    /// Data files, with the deletes that they had just before it.
    pub(super) removed: Vec<StoredFile>,
    pub(super) new_deletes: Vec<StoredFile>,
    hits: Vec<Hit>,
}

/// A data file that stayed, but whose deletes changed.
#[derive(Debug)]
struct Hit {
    before: StoredFile,
    after: StoredFile,
    /// The delete files that only one of the two has.
    by: Vec<StoredFile>,
}

impl Difference {
    pub(super) async fn of(manifests: Manifests<'_>, step: &Step<'_>) -> Result<Self> {
        let only = |added| Self { added, ..Self::default() };
        Ok(match step.kind {
            StepKind::Everything => {
                let list = manifests.list(step.to).await?;
                let mut files = manifests.data_files(&list, &Narrowing::default()).await?;
                Deletes::new(manifests.delete_files(&list).await?).attach_to(&mut files);
                only(files)
            }
            StepKind::Append => only(appended(manifests, step.to).await?),
            StepKind::Compaction { .. } => Self::default(),
            StepKind::Other { from } => Self::between(manifests, from, step.to).await?,
            StepKind::Gap { from } => {
                let found = Self::between(manifests, from, step.to).await?;
                Self { restates: found.restates.and(Some(RestatementKind::Expired)), ..found }
            }
        })
    }

    /// Compares the snapshots' files, since not every writer records the ones that it removes.
    async fn between(
        manifests: Manifests<'_>,
        from: &SnapshotRef,
        to: &SnapshotRef,
    ) -> Result<Self> {
        let (old_list, new_list) = (manifests.list(from).await?, manifests.list(to).await?);
        let old = manifests.live_files(&without(&old_list, &new_list, location)).await?;
        let new = manifests.live_files(&without(&new_list, &old_list, location)).await?;
        let only_in = |these, those| -> (Vec<_>, Vec<_>) {
            without(these, those, StoredFile::identity).into_iter().partition(StoredFile::is_data)
        };
        let (mut removed, old_deletes) = only_in(&old, &new);
        let (mut added, new_deletes) = only_in(&new, &old);

        let deletes_before = Deletes::new(manifests.delete_files(&old_list).await?);
        let deletes_after = Deletes::new(manifests.delete_files(&new_list).await?);
        deletes_before.attach_to(&mut removed);
        deletes_after.attach_to(&mut added);

        let changed = [old_deletes, new_deletes.clone()].concat();
        let in_reach = in_reach_of(&changed, manifests, &new_list).await?;
        let changed = Deletes::new(changed);
        let hit = |file: StoredFile| {
            let by = changed.applying_to(&file);
            let with = |deletes: &Deletes| StoredFile {
                deletes: deletes.applying_to(&file),
                ..file.clone()
            };
            (!by.is_empty()).then(|| Hit {
                before: with(&deletes_before),
                after: with(&deletes_after),
                by,
            })
        };
        let stayed = without(&in_reach, &added, StoredFile::identity);
        let hits: Vec<_> = stayed.into_iter().filter_map(hit).collect();

        let only_adds = removed.is_empty()
            && hits.is_empty()
            && added.iter().all(|file| file.deletes.is_empty());
        // Deleting some rows of a file by writing the rest again adds a file.
        let deletes = added.is_empty() || to.summary().operation == Operation::Delete;
        let kind = if deletes { RestatementKind::Delete } else { RestatementKind::Overwrite };
        Ok(Self { restates: (!only_adds).then_some(kind), added, removed, new_deletes, hits })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.added.is_empty() && self.restates.is_none()
    }

    pub(super) fn before(&self) -> impl Iterator<Item = &StoredFile> {
        self.removed.iter().chain(self.hits.iter().map(|hit| &hit.before))
    }

    pub(super) fn after(&self) -> impl Iterator<Item = &StoredFile> {
        self.added.iter().chain(self.hits.iter().map(|hit| &hit.after))
    }

    /// The values of `field` in the changed rows, file by file.
    pub(super) fn touched(&self, field: &NestedField) -> impl Iterator<Item = Touched> {
        let whole = self.added.iter().chain(&self.removed).map(|file| Touched::of(file, field));
        whole.chain(self.hits.iter().map(|hit| {
            // A delete file's bounds speak of the rows that it deletes only in the columns it matches on.
            let reach = |delete: &StoredFile| match delete.entry.data_file().equality_ids() {
                Some(keys) if keys.contains(&field.id) => Touched::of(delete, field),
                _ => Touched::everything(),
            };
            Touched::of(&hit.after, field).intersection(&hit.by.iter().map(reach).collect())
        }))
    }
}

/// The files that an append added. Its writer may have merged older files into the same manifests.
async fn appended(manifests: Manifests<'_>, snapshot: &SnapshotRef) -> Result<Vec<StoredFile>> {
    let id = snapshot.snapshot_id();
    let mut list = manifests.list(snapshot).await?;
    list.retain(|listed| listed.file.added_snapshot_id == id && listed.file.has_added_files());
    let mut files = manifests.data_files(&list, &Narrowing::default()).await?;
    files.retain(|file| {
        file.entry.status() == ManifestStatus::Added && file.entry.snapshot_id() == Some(id)
    });
    Ok(files)
}

/// The data files in the partitions of these delete files, and perhaps others.
async fn in_reach_of(
    deletes: &[StoredFile],
    manifests: Manifests<'_>,
    list: &[Listed],
) -> Result<Vec<StoredFile>> {
    if deletes.is_empty() {
        return Ok(Vec::new());
    }
    let narrowing = Partitions::of(deletes).narrowing(manifests.table.metadata());
    manifests.data_files(list, &narrowing).await
}

fn location(listed: &Listed) -> &str {
    &listed.file.manifest_path
}

/// The items of `these` that are left when each of `those` takes away one with the same key.
fn without<'a, T: Clone, K: Eq + Hash>(
    these: &'a [T],
    those: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> Vec<T> {
    let mut unmatched = HashMap::<K, usize>::new();
    for item in those {
        *unmatched.entry(key(item)).or_default() += 1;
    }
    let mut is_left = |item| match unmatched.get_mut(&key(item)) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    };
    these.iter().filter(|item| is_left(*item)).cloned().collect()
}
