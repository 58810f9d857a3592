//! The first snapshot of a table that holds another table's files.

use iceberg::spec::{
    MAIN_BRANCH, ManifestContentType, Operation, SnapshotSummaryCollector, Summary, TableMetadata,
    UNASSIGNED_SEQUENCE_NUMBER,
};
use iceberg::table::Table;

use super::Staged;
use super::manifests::SnapshotWriter;
use super::totals::Totals;
use crate::Result;
use crate::files::StoredFile;

/// The metadata of `empty` once it holds `files`, which come from a table with the same fields and specs.
pub(crate) async fn borrowing_snapshot(
    empty: &Table,
    files: &[&StoredFile],
    staged: &Staged,
) -> Result<TableMetadata> {
    let mut snapshot = SnapshotWriter::new(empty, staged);
    let (mut counts, mut totals) = (SnapshotSummaryCollector::default(), Totals::default());
    for group in by_manifest(files) {
        let StoredFile { schema, spec, .. } = group[0];
        let content = if group[0].is_data() {
            ManifestContentType::Data
        } else {
            ManifestContentType::Deletes
        };
        let mut manifest = snapshot.manifest(schema.clone(), spec, content)?;
        for StoredFile { entry, .. } in group {
            counts.add_file(entry.data_file(), schema.clone(), spec.clone());
            totals.add(entry.data_file());
            // Files keep their sequence numbers, which decide the delete files that apply to them.
            let sequence = entry.sequence_number().unwrap_or(UNASSIGNED_SEQUENCE_NUMBER);
            manifest.add_file(entry.data_file().clone(), sequence)?;
        }
        snapshot.manifests.push(manifest.write_manifest_file().await?);
    }

    let only_data = files.iter().all(|file| file.is_data());
    let summary = Summary {
        operation: if only_data { Operation::Append } else { Operation::Overwrite },
        additional_properties: counts.build().into_iter().chain(totals.properties()).collect(),
    };
    let snapshot = snapshot.finish(empty.metadata().current_schema_id(), summary).await?;
    let builder = empty.metadata().clone().into_builder(None);
    Ok(builder.set_branch_snapshot(snapshot, MAIN_BRANCH)?.build()?.metadata)
}

/// Groups the files that one manifest can hold. No group is empty.
fn by_manifest<'a>(files: &[&'a StoredFile]) -> Vec<Vec<&'a StoredFile>> {
    let alike = |a: &StoredFile, b: &StoredFile| {
        a.is_data() == b.is_data() && a.spec.spec_id() == b.spec.spec_id() && a.schema == b.schema
    };
    let mut groups: Vec<Vec<_>> = Vec::new();
    for run in files.chunk_by(|a, b| a.manifest == b.manifest) {
        match groups.iter_mut().find(|group| alike(group[0], run[0])) {
            Some(group) => group.extend_from_slice(run),
            None => groups.push(run.to_vec()),
        }
    }
    groups
}
