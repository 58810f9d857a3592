//! Writes a table's next metadata file, and swaps the catalog's pointer to it.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::str::FromStr;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use iceberg::MetadataLocation;
use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, SnapshotReference, SnapshotRetention, TableMetadata,
};
use iceberg::table::Table;
use noctua_sql::TableName;
use serde::Deserialize;

use super::{Staged, staged};
use crate::catalog::{Catalog, RestCatalog};
use crate::{Error, Lake, Pin, Result};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A table's branches and tags. The iceberg crate cannot list them, and in format v1 it drops them
/// when it reads or writes metadata, so they are taken from the file and put back in it here.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Refs(pub(crate) BTreeMap<String, SnapshotReference>);

impl Refs {
    pub(crate) async fn of(table: &Table) -> Result<Self> {
        #[derive(Deserialize)]
        struct Metadata {
            refs: Option<BTreeMap<String, SnapshotReference>>,
        }
        let Some(location) = table.metadata_location() else {
            return Ok(Self::default());
        };
        let mut json = table.file_io().new_input(location)?.read().await?.to_vec();
        if json.starts_with(&GZIP_MAGIC) {
            let packed = std::mem::take(&mut json);
            let unpacked = GzDecoder::new(packed.as_slice()).read_to_end(&mut json);
            unpacked.map_err(|error| Error::unreadable(location, error))?;
        }
        Ok(Self(serde_json::from_slice::<Metadata>(&json)?.refs.unwrap_or_default()))
    }

    /// These, with the main branch where `metadata` has it.
    fn following(mut self, metadata: &TableMetadata) -> Self {
        if let Some(current) = metadata.current_snapshot_id() {
            let new = SnapshotReference::new(current, SnapshotRetention::branch(None, None, None));
            self.0.entry(MAIN_BRANCH.to_owned()).or_insert(new).snapshot_id = current;
        }
        self
    }

    fn put_in(self, metadata: &TableMetadata) -> Result<Vec<u8>> {
        let mut json = serde_json::to_value(metadata)?;
        json["refs"] = serde_json::to_value(self.following(metadata).0)?;
        Ok(serde_json::to_vec(&json)?)
    }
}

/// Makes `metadata` the table's, with `refs` if they change, and then keeps the `files` that it names.
/// Gives nothing if the table is no longer at `base`.
pub(crate) async fn publish(
    lake: &Lake,
    name: &TableName,
    base: &Table,
    metadata: &TableMetadata,
    refs: Option<Refs>,
    files: &[&Staged],
) -> Result<Option<Pin>> {
    let catalog = match &lake.catalog {
        Catalog::Sql(catalog) => catalog,
        Catalog::Rest(catalog) => return request(catalog, name, base, metadata, refs, files).await,
    };
    let mut json = match (refs, metadata.format_version()) {
        (Some(refs), _) => refs.put_in(metadata)?,
        (None, FormatVersion::V1) => Refs::of(base).await?.put_in(metadata)?,
        (None, _) => serde_json::to_vec(metadata)?,
    };
    let own = Staged::new(lake);
    let location = own.add(next_location(base, metadata)?.to_string());
    if location.ends_with(".gz.metadata.json") {
        json = gzip(&json).map_err(|error| Error::unexpected(error.to_string()))?;
    }
    base.file_io().new_output(&location)?.write(json.into()).await?;
    staged::sync(&location).await?;

    // A swap that fails or is dropped may still have happened. Stray files are the lesser harm.
    let keep = |keep| files.iter().chain([&&own]).for_each(|staged| staged.keep(keep));
    keep(true);
    let swapped = catalog.swap(name, base.metadata_location(), &location).await?;
    keep(swapped);
    Ok(swapped.then(|| Pin::new(name.clone(), location, metadata)))
}

/// As [`publish`], where the catalog writes the metadata file.
async fn request(
    catalog: &RestCatalog,
    name: &TableName,
    base: &Table,
    metadata: &TableMetadata,
    refs: Option<Refs>,
    files: &[&Staged],
) -> Result<Option<Pin>> {
    // No requirement can say that no snapshot has been tagged since, so an expiry looks once more.
    let expires = metadata.snapshots().len() < base.metadata().snapshots().len();
    if expires && catalog.location(name).await?.as_deref() != base.metadata_location() {
        return Ok(None);
    }
    let old_refs = Refs::of(base).await?.following(base.metadata());
    let refs = refs.unwrap_or_else(|| old_refs.clone()).following(metadata);
    let old = base.metadata_location().map(|_| (base.metadata(), &old_refs));
    files.iter().for_each(|staged| staged.keep(true));
    let committed = catalog.commit(name, old, (metadata, &refs)).await?;
    files.iter().for_each(|staged| staged.keep(committed.is_some()));
    Ok(committed.map(|(location, metadata)| Pin::new(name.clone(), location, &metadata)))
}

fn next_location(base: &Table, metadata: &TableMetadata) -> iceberg::Result<MetadataLocation> {
    match base.metadata_location().map(MetadataLocation::from_str) {
        Some(Ok(previous)) => previous.with_next_version().try_with_new_metadata(metadata),
        // A new table, or one registered from a catalog that numbers its files in another way.
        None | Some(Err(_)) => MetadataLocation::try_new_with_metadata(metadata),
    }
}

fn gzip(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
