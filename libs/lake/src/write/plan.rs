//! Decides which table a write goes to, and with which columns and partitioning.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::Schema as ArrowSchema;
use iceberg::spec::{
    FormatVersion, PartitionSpec, SchemaRef, SortOrder, TableMetadata, TableMetadataBuilder,
    Transform,
};
use iceberg::table::Table;
use noctua_sql::TableName;

use super::partition_by::is_avro_name;
use super::{Mode, PartitionBy, WriteOptions, columns};
use crate::commit::Target;
use crate::storage::{local_path, s3_path};
use crate::{Error, Lake, Result};

/// Fails before any row is read if the write cannot succeed.
pub(super) async fn target(
    lake: &Lake,
    name: &TableName,
    options: &WriteOptions,
    given: &ArrowSchema,
) -> Result<Target> {
    let (name, base) = match lake.current(name).await? {
        Some(found) => found,
        None => (name.clone(), new_table(lake, name, &options.partition_by, given)?),
    };
    options.precondition.check(&name, &base)?;

    let refused = |reason| Error::refused(&name, reason);
    let metadata = base.metadata();
    check_writable(metadata).map_err(refused)?;
    let schema = match options.mode {
        Mode::Replace => Arc::new(columns::replacement(metadata, given).map_err(refused)?),
        Mode::Append | Mode::ReplacePartitions => metadata.current_schema().clone(),
    };
    let new_spec = new_spec(metadata, &schema, options).map_err(refused)?;
    let target = Target::new(name.clone(), base.clone(), schema, new_spec)?;

    if options.mode == Mode::ReplacePartitions && target.spec().is_unpartitioned() {
        return Err(Error::refused(
            &name,
            "it has no partitions to replace; use the mode `replace` to replace every row",
        ));
    }
    Ok(target)
}

/// A table that exists only in memory until the write commits.
fn new_table(
    lake: &Lake,
    name: &TableName,
    partition_by: &PartitionBy,
    given: &ArrowSchema,
) -> Result<Table> {
    let refused = |reason| Error::refused(name, reason);
    let schema = Arc::new(columns::fresh(given).map_err(refused)?);
    let spec = partition_by.bind(&schema).map_err(refused)?;
    let metadata = TableMetadataBuilder::new(
        Arc::unwrap_or_clone(schema),
        spec,
        SortOrder::unsorted_order(),
        format!("{}/{}/{}", lake.warehouse, folder_name(&name.namespace), folder_name(&name.name)),
        FormatVersion::V2,
        HashMap::new(),
    )?;
    lake.table(name, metadata.build()?.metadata, None)
}

/// Keeps a table inside the warehouse whatever it is called. Files have unique names,
/// so two tables that end up in one folder do not disturb each other.
fn folder_name(name: &str) -> String {
    const MAX_CHARACTERS: usize = 100;
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    name.chars().take(MAX_CHARACTERS).map(safe).collect()
}

fn check_writable(metadata: &TableMetadata) -> Result<(), String> {
    if metadata.format_version() > FormatVersion::V2 {
        return Err(format!(
            "it has Iceberg format {}, and only v1 and v2 can be written",
            metadata.format_version()
        ));
    }
    let folders = ["write.data.path", "write.metadata.path"].into_iter();
    let folders = folders.filter_map(|key| metadata.properties().get(key).map(String::as_str));
    if let Some(remote) =
        folders.chain([metadata.location()]).find(|it| local_path(it).or(s3_path(it)).is_none())
    {
        return Err(format!(
            "its files are at {remote}, and only local folders and S3 can be written"
        ));
    }
    for field in metadata.partition_specs_iter().flat_map(|spec| spec.fields()) {
        if field.transform == Transform::Unknown || !is_avro_name(&field.name) {
            return Err(format!(
                "its partition field `{}` needs a known transform and a name of letters, digits and underscores",
                field.name
            ));
        }
    }
    Ok(())
}

/// The spec that the write asks for, if it is not the table's own.
fn new_spec(
    metadata: &TableMetadata,
    schema: &SchemaRef,
    options: &WriteOptions,
) -> Result<Option<PartitionSpec>, String> {
    if options.partition_by.is_empty() {
        return Ok(None);
    }
    let spec = options.partition_by.bind(schema)?;
    let asked = PartitionBy::of(&spec, schema);
    let present = PartitionBy::of(metadata.default_partition_spec(), schema);
    if asked == present {
        return Ok(None);
    }
    let present = if present.is_empty() {
        "not partitioned".to_owned()
    } else {
        format!("partitioned by {present}")
    };
    if options.mode != Mode::Replace {
        return Err(format!("it is {present}; only the mode `replace` can change that to {asked}"));
    }
    if metadata.format_version() == FormatVersion::V1 {
        return Err(format!("it is {present}, which cannot be changed in Iceberg format v1"));
    }
    Ok(Some(spec))
}
