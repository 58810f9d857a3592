//! Writes the manifests and the manifest list of a change, and describes them as a snapshot.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::spec::{
    DataContentType, FormatVersion, ManifestContentType, ManifestFile, ManifestListWriter,
    ManifestWriter, ManifestWriterBuilder, Operation, PartitionSpec, SchemaRef, Snapshot,
    SnapshotRef, SnapshotSummaryCollector, Summary, UNASSIGNED_SEQUENCE_NUMBER,
};
use uuid::Uuid;

use super::totals::Totals;
use super::{Change, Removal, Staged, random};
use crate::{Error, Result};

/// The snapshot that applies the change to its base, and the number of rows that it removes.
pub(super) async fn write(change: &Change, staged: &Staged) -> Result<(Snapshot, u64)> {
    let mut draft = Draft {
        change,
        staged,
        id: (random() >> 1).cast_signed(),
        manifests: Vec::new(),
        counts: SnapshotSummaryCollector::default(),
        totals: Totals::default(),
        removed_rows: 0,
    };
    if let Some(parent) = change.target.base.metadata().current_snapshot() {
        draft.inherit(parent).await?;
    }
    draft.add_files().await?;
    let removed_rows = draft.removed_rows;
    Ok((draft.finish().await?, removed_rows))
}

struct Draft<'a> {
    change: &'a Change,
    staged: &'a Staged,
    id: i64,
    manifests: Vec<ManifestFile>,
    counts: SnapshotSummaryCollector,
    totals: Totals,
    removed_rows: u64,
}

impl Draft<'_> {
    /// Takes over the parent's files, but for those that the change removes.
    async fn inherit(&mut self, parent: &SnapshotRef) -> Result<()> {
        let list = self.change.target.base.manifest_list_reader(parent).load().await?;
        let mut manifests: Vec<_> = list.consume_entries().into_iter().collect();
        // A manifest of nothing but removals matters only to the snapshot that made them.
        manifests.retain(|manifest| manifest.has_added_files() || manifest.has_existing_files());

        if let (Removal::Nothing, Some(totals)) =
            (&self.change.removal, Totals::stated_in(parent.summary()))
        {
            (self.manifests, self.totals) = (manifests, totals);
            return Ok(());
        }
        for manifest in manifests {
            let filtered = self.filter(manifest).await?;
            self.manifests.push(filtered);
        }
        Ok(())
    }

    /// The same manifest if the change removes none of its files, else a copy that marks them as deleted.
    async fn filter(&mut self, listed: ManifestFile) -> Result<ManifestFile> {
        let Change { target, removal, .. } = self.change;
        let (entries, metadata) = target.base.manifest_reader().read(&listed).await?.into_parts();
        // The manifest's own schema, since its partition values have the types of its time.
        let schema = metadata.schema;
        let spec = Arc::new(metadata.partition_spec.with_spec_id(listed.partition_spec_id));

        let (mut kept, mut removed) = (Vec::new(), Vec::new());
        for entry in entries.iter().filter(|entry| entry.is_alive()) {
            let file = entry.data_file();
            if removal.removes(file, &spec, target)? {
                self.counts.remove_file(file, schema.clone(), spec.clone());
                if file.content_type() == DataContentType::Data {
                    self.removed_rows += file.record_count();
                }
                removed.push(entry);
            } else {
                self.totals.add(file);
                kept.push(entry);
            }
        }
        if removed.is_empty() {
            return Ok(listed);
        }

        // Files keep their sequence numbers, which decide the delete files that apply to them.
        let mut writer = self.manifest_writer(schema, &spec, listed.content)?;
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
        let Change { target, added, .. } = self.change;
        if added.is_empty() {
            return Ok(());
        }
        let mut writer = self.manifest_writer(
            target.schema().clone(),
            target.spec(),
            ManifestContentType::Data,
        )?;
        for file in added {
            self.counts.add_file(file, target.schema().clone(), target.spec().clone());
            self.totals.add(file);
            writer.add_file(file.clone(), UNASSIGNED_SEQUENCE_NUMBER)?;
        }
        self.manifests.push(writer.write_manifest_file().await?);
        Ok(())
    }

    async fn finish(self) -> Result<Snapshot> {
        let target = &self.change.target;
        let metadata = target.base.metadata();
        let (parent, sequence) = (metadata.current_snapshot_id(), metadata.next_sequence_number());
        let summary = self.summary();

        let location = self.stage(&format!("snap-{}-{}.avro", self.id, Uuid::new_v4()))?;
        let output = target.base.file_io().new_output(&location)?.writer().await?;
        let mut list = if metadata.format_version() == FormatVersion::V1 {
            ManifestListWriter::v1(output, self.id, parent)
        } else {
            ManifestListWriter::v2(output, self.id, parent, sequence)
        };
        list.add_manifests(self.manifests.into_iter())?;
        list.close().await?;

        Ok(Snapshot::builder()
            .with_snapshot_id(self.id)
            .with_parent_snapshot_id(parent)
            .with_sequence_number(sequence)
            // Never before the last commit, whose writer's clock may run ahead of this one.
            .with_timestamp_ms(
                chrono::Utc::now().timestamp_millis().max(metadata.last_updated_ms()),
            )
            .with_manifest_list(location)
            .with_schema_id(target.schema().schema_id())
            .with_summary(summary)
            .build())
    }

    fn summary(&self) -> Summary {
        let mut properties: HashMap<_, _> = self.change.summary.clone().into_iter().collect();
        properties.extend(self.counts.build());
        properties.extend(self.totals.properties());
        if let Removal::Partitions(_) = self.change.removal {
            properties.insert("replace-partitions".to_owned(), "true".to_owned());
        }
        let operation = match self.change.removal {
            Removal::Nothing => Operation::Append,
            Removal::Everything | Removal::Partitions(_) => Operation::Overwrite,
        };
        Summary { operation, additional_properties: properties }
    }

    fn manifest_writer(
        &self,
        schema: SchemaRef,
        spec: &PartitionSpec,
        content: ManifestContentType,
    ) -> Result<ManifestWriter> {
        let table = &self.change.target.base;
        let output =
            table.file_io().new_output(self.stage(&format!("{}-m0.avro", Uuid::new_v4()))?)?;
        let builder = ManifestWriterBuilder::new(output, Some(self.id), schema, spec.clone());
        Ok(match (table.metadata().format_version(), content) {
            (FormatVersion::V1, _) => builder.build_v1(),
            (_, ManifestContentType::Data) => builder.build_v2_data(),
            (_, ManifestContentType::Deletes) => builder.build_v2_deletes(),
        })
    }

    fn stage(&self, file_name: &str) -> Result<String> {
        let folder = self.change.target.base.metadata().metadata_location()?;
        Ok(self.staged.add(format!("{folder}/{file_name}")))
    }
}
