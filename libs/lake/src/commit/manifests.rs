//! Writes the metadata files of one new snapshot, in the table's format.

use iceberg::spec::{
    FormatVersion, ManifestContentType, ManifestFile, ManifestListWriter, ManifestWriter,
    ManifestWriterBuilder, PartitionSpec, SchemaId, SchemaRef, Snapshot, Summary,
};
use iceberg::table::Table;
use uuid::Uuid;

use super::{Staged, random};
use crate::Result;
use crate::files::plainly_named;

pub(super) struct SnapshotWriter<'a> {
    base: &'a Table,
    staged: &'a Staged,
    id: i64,
    pub(super) manifests: Vec<ManifestFile>,
}

impl<'a> SnapshotWriter<'a> {
    /// For a child of the current snapshot of `base`.
    pub(super) fn new(base: &'a Table, staged: &'a Staged) -> Self {
        Self { base, staged, id: (random() >> 1).cast_signed(), manifests: Vec::new() }
    }

    pub(super) fn manifest(
        &self,
        schema: SchemaRef,
        spec: &PartitionSpec,
        content: ManifestContentType,
    ) -> Result<ManifestWriter> {
        let location = self.stage(&format!("{}-m0.avro", Uuid::new_v4()))?;
        let output = self.base.file_io().new_output(location)?;
        let builder =
            ManifestWriterBuilder::new(output, Some(self.id), schema, plainly_named(spec)?);
        Ok(match (self.base.metadata().format_version(), content) {
            (FormatVersion::V1, _) => builder.build_v1(),
            (FormatVersion::V2, ManifestContentType::Data) => builder.build_v2_data(),
            (FormatVersion::V2, ManifestContentType::Deletes) => builder.build_v2_deletes(),
            (FormatVersion::V3, ManifestContentType::Data) => builder.build_v3_data(),
            (FormatVersion::V3, ManifestContentType::Deletes) => builder.build_v3_deletes(),
        })
    }

    /// Writes the manifest list.
    pub(super) async fn finish(self, schema_id: SchemaId, summary: Summary) -> Result<Snapshot> {
        let metadata = self.base.metadata();
        let (parent, sequence) = (metadata.current_snapshot_id(), metadata.next_sequence_number());
        let first_row = metadata.next_row_id();

        let location = self.stage(&format!("snap-{}-{}.avro", self.id, Uuid::new_v4()))?;
        let output = self.base.file_io().new_output(&location)?.writer().await?;
        let mut list = match metadata.format_version() {
            FormatVersion::V1 => ManifestListWriter::v1(output, self.id, parent),
            FormatVersion::V2 => ManifestListWriter::v2(output, self.id, parent, sequence),
            FormatVersion::V3 => {
                ManifestListWriter::v3(output, self.id, parent, sequence, Some(first_row))
            }
        };
        list.add_manifests(self.manifests.into_iter())?;
        let next_row = list.next_row_id();
        list.close().await?;

        // Never before the last commit, whose writer's clock may run ahead of this one.
        let now = chrono::Utc::now().timestamp_millis().max(metadata.last_updated_ms());
        let snapshot = Snapshot::builder()
            .with_snapshot_id(self.id)
            .with_parent_snapshot_id(parent)
            .with_sequence_number(sequence)
            .with_timestamp_ms(now)
            .with_manifest_list(location)
            .with_schema_id(schema_id)
            .with_summary(summary);
        Ok(match next_row {
            Some(next_row) => snapshot.with_row_range(first_row, next_row - first_row).build(),
            None => snapshot.build(),
        })
    }

    fn stage(&self, file_name: &str) -> Result<String> {
        let folder = self.base.metadata().metadata_location()?;
        Ok(self.staged.add(format!("{folder}/{file_name}")))
    }
}
