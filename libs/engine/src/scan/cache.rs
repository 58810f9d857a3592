//! Keeps parsed metadata files. Iceberg never changes a file, so an entry cannot go stale.

use std::fmt;
use std::sync::Arc;

use iceberg::spec::{Manifest, ManifestFile, ManifestList, SnapshotRef};
use iceberg::table::Table;
use moka::future::Cache;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::Unreadable;

const MANIFEST_LIST_BYTES: u64 = 16 << 20;
const MANIFEST_BYTES: u64 = 128 << 20;
const FOOTER_BYTES: u64 = 128 << 20;

/// Estimates of what one file's entry, and one column's statistics in it, take up once parsed.
const ENTRY_BYTES: usize = 1024;
const COLUMN_BYTES: usize = 320;

/// Most footers come whole with a read this long.
const FOOTER_PREFETCH_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct Caches {
    manifest_lists: Cache<String, Arc<ManifestList>>,
    /// Entries inherit the sequence number that the list gives their manifest.
    manifests: Cache<(String, i64), Arc<Manifest>>,
    footers: Cache<(String, u64), Arc<ParquetMetaData>>,
}

impl Caches {
    pub(crate) fn new() -> Self {
        Self {
            manifest_lists: bounded(MANIFEST_LIST_BYTES, |list: &ManifestList| {
                (list.entries().len() + 1) * ENTRY_BYTES
            }),
            manifests: bounded(MANIFEST_BYTES, |manifest: &Manifest| {
                let columns = manifest.metadata().schema().field_id_to_name_map().len();
                (manifest.entries().len() + 1) * (ENTRY_BYTES + columns * COLUMN_BYTES)
            }),
            footers: bounded(FOOTER_BYTES, ParquetMetaData::memory_size),
        }
    }

    pub(super) async fn manifest_list(
        &self,
        table: &Table,
        snapshot: &SnapshotRef,
    ) -> Result<Arc<ManifestList>, Unreadable> {
        let path = snapshot.manifest_list();
        let read = async { table.manifest_list_reader(snapshot).load().await.map(Arc::new) };
        (self.manifest_lists.try_get_with_by_ref(path, read).await)
            .map_err(|error| Unreadable::new(path, error))
    }

    pub(super) async fn manifest(
        &self,
        table: &Table,
        file: &ManifestFile,
    ) -> Result<Arc<Manifest>, Unreadable> {
        let path = &file.manifest_path;
        let read = async { table.manifest_reader().read(file).await.map(Arc::new) };
        (self.manifests.try_get_with((path.clone(), file.sequence_number), read).await)
            .map_err(|error| Unreadable::new(path, error))
    }

    pub(super) async fn footer(
        &self,
        path: &str,
        size: u64,
        file: &mut impl AsyncFileReader,
    ) -> Result<Arc<ParquetMetaData>, Unreadable> {
        let reader = ParquetMetaDataReader::new().with_prefetch_hint(Some(FOOTER_PREFETCH_BYTES));
        let read = async { reader.load_and_finish(file, size).await.map(Arc::new) };
        (self.footers.try_get_with((path.into(), size), read).await)
            .map_err(|error| Unreadable::new(path, error))
    }
}

impl fmt::Debug for Caches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caches").finish_non_exhaustive()
    }
}

fn bounded<K, V>(capacity: u64, bytes: fn(&V) -> usize) -> Cache<K, Arc<V>>
where
    K: Eq + std::hash::Hash + Send + Sync + 'static,
    V: Send + Sync + 'static,
{
    Cache::builder()
        .max_capacity(capacity)
        .weigher(move |_, value: &Arc<V>| u32::try_from(bytes(value)).unwrap_or(u32::MAX))
        .build()
}
