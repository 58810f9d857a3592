//! Partition fields whose names Avro does not allow, such as `event-day` or `address.city`.
//!
//! Writers respell such a name in a manifest, and readers are meant to go by field id. The iceberg
//! crate goes by name, and so takes every value for NULL. It is therefore shown plain names only.

use std::sync::Arc;

use apache_avro::types::Value as Avro;
use apache_avro::{Schema, from_avro_datum, to_avro_datum};
use iceberg::io::FileIO;
use iceberg::spec::{Manifest, ManifestEntry, ManifestFile, ManifestStatus, PartitionSpec};
use iceberg::{Error, ErrorKind, Result};
use serde_json::{Value as Json, json};

use crate::write::is_avro_name;

/// What an Avro file starts with. A map of its metadata follows.
const MAGIC: &[u8] = b"Obj\x01";

pub(super) fn are_plain(spec: &PartitionSpec) -> bool {
    spec.fields().iter().all(|field| is_avro_name(&field.name))
}

/// The spec to write a manifest with.
pub(crate) fn plainly_named(spec: &PartitionSpec) -> Result<PartitionSpec> {
    if are_plain(spec) {
        return Ok(spec.clone());
    }
    let mut json = serde_json::to_value(spec)?;
    name_by_position(json.get_mut("fields"));
    Ok(serde_json::from_value(json)?)
}

/// Reads a manifest as if it had been written with [`plainly_named`].
pub(super) async fn read(io: &FileIO, file: &ManifestFile) -> Result<Manifest> {
    let bytes = io.new_input(&file.manifest_path)?.read().await?;
    let (entries, metadata) = Manifest::parse_avro(&renamed(&bytes)?)?.into_parts();
    let entries = entries.into_iter().map(|entry| inherit(Arc::unwrap_or_clone(entry), file));
    Ok(Manifest::new(metadata, entries.collect()))
}

fn renamed(manifest: &[u8]) -> Result<Vec<u8>> {
    let not_avro = || Error::new(ErrorKind::DataInvalid, "it is not an Avro file");
    let header = Schema::map(Schema::Bytes);
    let mut rest = manifest.strip_prefix(MAGIC).ok_or_else(not_avro)?;
    let Avro::Map(mut metadata) = from_avro_datum(&header, &mut rest, None)? else {
        return Err(not_avro());
    };
    let mut rename = |key, fields: fn(&mut Json) -> Option<&mut Json>| -> Result<()> {
        if let Some(Avro::Bytes(text)) = metadata.get_mut(key) {
            let mut json = serde_json::from_slice(text)?;
            name_by_position(fields(&mut json));
            *text = serde_json::to_vec(&json)?;
        }
        Ok(())
    };
    rename("partition-spec", |fields| Some(fields))?;
    rename("avro.schema", |entry| {
        member_type(member_type(entry, "data_file")?, "partition")?.get_mut("fields")
    })?;
    Ok([MAGIC, &to_avro_datum(&header, Avro::Map(metadata))?, rest].concat())
}

fn member_type<'a>(record: &'a mut Json, name: &str) -> Option<&'a mut Json> {
    let members = record.get_mut("fields")?.as_array_mut()?;
    members.iter_mut().find(|member| member["name"] == name)?.get_mut("type")
}

fn name_by_position(fields: Option<&mut Json>) {
    let fields = fields.and_then(Json::as_array_mut).into_iter().flatten();
    for (at, field) in fields.filter_map(Json::as_object_mut).enumerate() {
        field.insert("name".to_owned(), json!(format!("_partition_field_{at}")));
    }
}

/// Fills in what an entry leaves to the manifest list, as the crate's own reader does.
fn inherit(mut entry: ManifestEntry, file: &ManifestFile) -> ManifestEntry {
    entry.snapshot_id.get_or_insert(file.added_snapshot_id);
    if entry.status == ManifestStatus::Added || file.sequence_number == 0 {
        entry.sequence_number.get_or_insert(file.sequence_number);
        entry.file_sequence_number.get_or_insert(file.sequence_number);
    }
    entry
}
