//! The snapshot that a commit makes: its parent's files, less those removed, and the new ones.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use iceberg::spec::{
    DataContentType, ManifestContentType, ManifestFile, Operation, Snapshot, SnapshotRef,
    SnapshotSummaryCollector, Summary, UNASSIGNED_SEQUENCE_NUMBER,
};

use super::manifests::SnapshotWriter;
use super::totals::Totals;
use super::{Commit, Removal, Staged};
use crate::{Error, Result};

/// The snapshot that applies the commit to its base, and the number of rows that it removes.
pub(super) async fn write(commit: &Commit, staged: &Staged) -> Result<(Snapshot, u64)> {
    let target = &commit.target;
    let mut next = Next {
        commit,
        writer: SnapshotWriter::new(&target.base, staged),
        counts: SnapshotSummaryCollector::default(),
        totals: Totals::default(),
        removed_paths: HashSet::new(),
        removed_rows: 0,
    };
    if let Some(parent) = target.base.metadata().current_snapshot() {
        next.inherit(parent).await?;
    }
    if matches!(&commit.removal, Removal::Files(chosen) if !chosen.are_among(&next.removed_paths)) {
        return Err(Error::refused(&target.name, "some of the files to remove are not in it"));
    }
    next.add_files().await?;
    let summary = next.summary();
    Ok((next.writer.finish(target.schema().schema_id(), summary).await?, next.removed_rows))
}

struct Next<'a> {
    commit: &'a Commit,
    writer: SnapshotWriter<'a>,
    counts: SnapshotSummaryCollector,
    totals: Totals,
    removed_paths: HashSet<String>,
    removed_rows: u64,
}

impl Next<'_> {
    /// Takes over the parent's files, but for those that the commit removes.
    async fn inherit(&mut self, parent: &SnapshotRef) -> Result<()> {
        let Commit { target, removal, .. } = self.commit;
        let list = target.base.manifest_list_reader(parent).load().await?;
        let mut manifests: Vec<_> = list.consume_entries().into_iter().collect();
        // A manifest of nothing but removals matters only to the snapshot that made them.
        manifests.retain(|manifest| manifest.has_added_files() || manifest.has_existing_files());

        let stated = Totals::stated_in(parent.summary());
        let recount = stated.is_none() || manifests.iter().all(|it| removal.may_reach(it));
        self.totals = stated.filter(|_| !recount).unwrap_or_default();
        for mut manifest in manifests {
            if recount || removal.may_reach(&manifest) {
                manifest = self.filter(manifest, recount).await?;
            }
            self.writer.manifests.push(manifest);
        }
        Ok(())
    }

    /// The same manifest if the commit removes none of its files, else a copy that marks them as deleted.
    /// The totals already have its files, unless this is a `recount`.
    async fn filter(&mut self, listed: ManifestFile, recount: bool) -> Result<ManifestFile> {
        let Commit { target, removal, .. } = self.commit;
        let (entries, metadata) = target.base.manifest_reader().read(&listed).await?.into_parts();
        // The manifest's own schema, since its partition values have the types of its time.
        let schema = metadata.schema;
        let spec = Arc::new(metadata.partition_spec.with_spec_id(listed.partition_spec_id));

        let (mut kept, mut removed) = (Vec::new(), Vec::new());
        for entry in entries.iter().filter(|entry| entry.is_alive()) {
            let file = entry.data_file();
            if recount {
                self.totals.add(file);
            }
            if removal.removes(file, &spec, target)? {
                self.totals.remove(file);
                self.removed_paths.insert(file.file_path().to_owned());
                self.counts.remove_file(file, schema.clone(), spec.clone());
                if file.content_type() == DataContentType::Data {
                    self.removed_rows += file.record_count();
                }
                removed.push(entry);
            } else {
                kept.push(entry);
            }
        }
        if removed.is_empty() {
            return Ok(listed);
        }

        // Files keep their sequence numbers, which decide the delete files that apply to them.
        let mut writer = self.writer.manifest(schema, &spec, listed.content)?;
        let entries = kept
            .into_iter()
            .map(|entry| (entry, true))
            .chain(removed.into_iter().map(|entry| (entry, false)));
        for (entry, stays) in entries {
            let (Some(added_by), Some(sequence)) = (entry.snapshot_id(), entry.sequence_number())
            else {
                return Err(Error::unexpected(format!(
                    "{} has an entry with no sequence number",
                    listed.manifest_path
                )));
            };
            let (file, file_sequence) =
                (entry.data_file().clone(), entry.file_sequence_number.or(Some(sequence)));
            if stays {
                writer.add_existing_file(file, added_by, sequence, file_sequence)?;
            } else {
                writer.add_delete_file(file, sequence, file_sequence)?;
            }
        }
        Ok(writer.write_manifest_file().await?)
    }

    async fn add_files(&mut self) -> Result<()> {
        let Commit { target, added, .. } = self.commit;
        if added.is_empty() {
            return Ok(());
        }
        let mut writer = self.writer.manifest(
            target.schema().clone(),
            target.spec(),
            ManifestContentType::Data,
        )?;
        for file in added {
            self.counts.add_file(file, target.schema().clone(), target.spec().clone());
            self.totals.add(file);
            writer.add_file(file.clone(), UNASSIGNED_SEQUENCE_NUMBER)?;
        }
        self.writer.manifests.push(writer.write_manifest_file().await?);
        Ok(())
    }

    fn summary(&self) -> Summary {
        let commit = self.commit;
        let mut properties: HashMap<_, _> = commit.summary.clone().into_iter().collect();
        properties.extend(self.counts.build());
        properties.extend(self.totals.properties());
        let operation = match commit.removal {
            _ if self.removed_paths.is_empty() => Operation::Append,
            _ if commit.compacts => Operation::Replace,
            Removal::Files(_) if commit.added.is_empty() => Operation::Delete,
            _ => Operation::Overwrite,
        };
        if let (Removal::Partitions(_), Operation::Overwrite) = (&commit.removal, &operation) {
            properties.insert("replace-partitions".to_owned(), "true".to_owned());
        }
        Summary { operation, additional_properties: properties }
    }
}
