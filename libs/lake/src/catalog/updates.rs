//! The step from one version of a table's metadata to the next, as a REST catalog is told of it.

use std::collections::{BTreeSet, HashMap};

use iceberg::spec::{MAIN_BRANCH, PartitionSpecRef, TableMetadata};
use iceberg::{TableRequirement, TableUpdate};

use crate::commit::Refs;

/// A table's metadata, and its branches and tags.
pub(crate) type Version<'a> = (&'a TableMetadata, &'a Refs);

/// What must still hold of `old` for the step to mean what it was planned to.
pub(super) fn requirements(old: Option<Version<'_>>, new: &Refs) -> Vec<TableRequirement> {
    let Some((table, refs)) = old else { return vec![TableRequirement::NotExist] };
    let names: BTreeSet<_> =
        refs.0.keys().chain(new.0.keys()).map(String::as_str).chain([MAIN_BRANCH]).collect();
    let unmoved = names.into_iter().map(|name| TableRequirement::RefSnapshotIdMatch {
        r#ref: name.to_owned(),
        snapshot_id: refs.0.get(name).map(|reference| reference.snapshot_id),
    });
    let layout = [
        TableRequirement::UuidMatch { uuid: table.uuid() },
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: table.current_schema_id() },
        TableRequirement::LastAssignedFieldIdMatch {
            last_assigned_field_id: table.last_column_id(),
        },
        TableRequirement::DefaultSpecIdMatch { default_spec_id: table.default_partition_spec_id() },
    ];
    layout.into_iter().chain(unmoved).collect()
}

/// The updates that turn `old`, or no table, into `new`.
pub(super) fn updates(old: Option<Version<'_>>, (new, refs): Version<'_>) -> Vec<TableUpdate> {
    let (old_refs, old) =
        (old.map(|(_, refs)| refs.clone()).unwrap_or_default(), old.map(|(table, _)| table));
    let mut updates = Vec::new();
    if old.is_none() {
        updates.push(TableUpdate::AssignUuid { uuid: new.uuid() });
        updates.push(TableUpdate::UpgradeFormatVersion { format_version: new.format_version() });
    }

    // The catalog numbers these as they come, and manifests go by those numbers.
    let mut schemas: Vec<_> = new
        .schemas_iter()
        .filter(|it| old.is_none_or(|old| old.schema_by_id(it.schema_id()).is_none()))
        .collect();
    let mut specs: Vec<_> = new
        .partition_specs_iter()
        .filter(|it| old.is_none_or(|old| old.partition_spec_by_id(it.spec_id()).is_none()))
        .collect();
    schemas.sort_by_key(|schema| schema.schema_id());
    specs.sort_by_key(|spec| spec.spec_id());
    updates.extend(
        schemas.into_iter().map(|it| TableUpdate::AddSchema { schema: it.as_ref().clone() }),
    );
    if old.map(TableMetadata::current_schema_id) != Some(new.current_schema_id()) {
        updates.push(TableUpdate::SetCurrentSchema { schema_id: new.current_schema_id() });
    }
    updates.extend(
        specs
            .into_iter()
            .map(|it| TableUpdate::AddSpec { spec: it.as_ref().clone().into_unbound() }),
    );
    if old.map(TableMetadata::default_partition_spec_id) != Some(new.default_partition_spec_id()) {
        updates.push(TableUpdate::SetDefaultSpec { spec_id: new.default_partition_spec_id() });
    }
    if old.is_none() {
        /// In place of an id: whichever the catalog gave to the one just added.
        const LAST_ADDED: i64 = -1;
        let sort_order = new.default_sort_order().as_ref().clone();
        updates.extend([
            TableUpdate::AddSortOrder { sort_order },
            TableUpdate::SetDefaultSortOrder { sort_order_id: LAST_ADDED },
            TableUpdate::SetLocation { location: new.location().to_owned() },
            TableUpdate::SetProperties { updates: HashMap::clone(new.properties()) },
        ]);
    }

    let is_new = |id| old.is_none_or(|old| old.snapshot_by_id(id).is_none());
    let added = new.snapshots().filter(|snapshot| is_new(snapshot.snapshot_id()));
    updates.extend(added.map(|it| TableUpdate::AddSnapshot { snapshot: it.as_ref().clone() }));
    for (name, reference) in refs.0.iter().filter(|(name, it)| old_refs.0.get(*name) != Some(it)) {
        updates.push(TableUpdate::SetSnapshotRef {
            ref_name: name.clone(),
            reference: reference.clone(),
        });
    }
    let released = old_refs.0.into_keys().filter(|name| !refs.0.contains_key(name));
    updates.extend(released.map(|ref_name| TableUpdate::RemoveSnapshotRef { ref_name }));
    let ids = old.into_iter().flat_map(TableMetadata::snapshots).map(|it| it.snapshot_id());
    let snapshot_ids: Vec<_> = ids.filter(|id| new.snapshot_by_id(*id).is_none()).collect();
    updates.extend(
        (!snapshot_ids.is_empty()).then_some(TableUpdate::RemoveSnapshots { snapshot_ids }),
    );
    updates
}

/// Whether files that were written for `planned` mean the same in the table as it was `made`.
pub(super) fn is_faithful(planned: &TableMetadata, made: &TableMetadata) -> bool {
    let is_kept = |spec: &PartitionSpecRef| made.partition_spec_by_id(spec.spec_id()) == Some(spec);
    planned.current_schema().as_struct() == made.current_schema().as_struct()
        && planned.partition_specs_iter().all(is_kept)
}
