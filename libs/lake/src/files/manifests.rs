//! Reads manifests, and keeps them parsed. Iceberg never changes a file, so an entry cannot go stale.

use std::fmt;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{Manifest, ManifestFile, ManifestList, PartitionSpecRef, SnapshotRef};
use iceberg::table::Table;
use moka::future::Cache;

use super::{StoredFile, avro_names};
use crate::{Error, Lake, Result};

const MANIFEST_LIST_BYTES: usize = 16 << 20;
const MANIFEST_BYTES: usize = 128 << 20;

/// Estimates of what one file's entry, and one column's statistics in it, take up once parsed.
const ENTRY_BYTES: usize = 1024;
const COLUMN_BYTES: usize = 320;

const MANIFESTS_AT_ONCE: usize = 16;

#[derive(Clone)]
pub(crate) struct ManifestCache {
    lists: Cache<String, Arc<ManifestList>>,
    /// Entries inherit the sequence number that the list gives their manifest.
    manifests: Cache<(String, i64), Arc<Manifest>>,
}

impl ManifestCache {
    pub(crate) fn new() -> Self {
        Self {
            lists: bounded(MANIFEST_LIST_BYTES, |list: &ManifestList| {
                (list.entries().len() + 1) * ENTRY_BYTES
            }),
            manifests: bounded(MANIFEST_BYTES, |manifest: &Manifest| {
                let columns = manifest.metadata().schema().field_id_to_name_map().len();
                (manifest.entries().len() + 1) * (ENTRY_BYTES + columns * COLUMN_BYTES)
            }),
        }
    }
}

impl fmt::Debug for ManifestCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManifestCache").finish_non_exhaustive()
    }
}

fn bounded<K, V>(capacity: usize, bytes: fn(&V) -> usize) -> Cache<K, Arc<V>>
where
    K: Eq + std::hash::Hash + Send + Sync + 'static,
    V: Send + Sync + 'static,
{
    Cache::builder()
        .max_capacity(capacity as u64)
        .weigher(move |_, value: &Arc<V>| u32::try_from(bytes(value)).unwrap_or(u32::MAX))
        .build()
}

/// A manifest as its list describes it.
#[derive(Debug, Clone)]
pub(crate) struct Listed {
    pub(crate) file: ManifestFile,
    pub(super) spec: PartitionSpecRef,
}

/// One table's manifests.
#[derive(Clone, Copy)]
pub(crate) struct Manifests<'a> {
    pub(crate) table: &'a Table,
    cache: &'a ManifestCache,
}

impl Lake {
    pub(crate) fn manifests<'a>(&'a self, table: &'a Table) -> Manifests<'a> {
        Manifests { table, cache: &self.manifest_cache }
    }
}

impl Manifests<'_> {
    pub(crate) async fn list(&self, snapshot: &SnapshotRef) -> Result<Vec<Listed>> {
        let path = snapshot.manifest_list();
        let read = async { self.table.manifest_list_reader(snapshot).load().await.map(Arc::new) };
        let list = (self.cache.lists.try_get_with_by_ref(path, read).await)
            .map_err(|error| Error::unreadable(path, error))?;
        let listed = |file: &ManifestFile| {
            let id = file.partition_spec_id;
            let spec = self.table.metadata().partition_spec_by_id(id).ok_or_else(|| {
                let cause = format!("the table has no partition spec {id}");
                Error::unreadable(&file.manifest_path, cause)
            })?;
            Ok(Listed { file: file.clone(), spec: spec.clone() })
        };
        list.entries().iter().map(listed).collect()
    }

    /// The files that these manifests hold, other than those they mark as deleted.
    pub(crate) async fn live_files(&self, manifests: &[Listed]) -> Result<Vec<StoredFile>> {
        let reads: Vec<_> = manifests.iter().map(|listed| self.live_in(listed)).collect();
        stream::iter(reads).buffered(MANIFESTS_AT_ONCE).try_concat().await
    }

    async fn live_in(&self, Listed { file, spec }: &Listed) -> Result<Vec<StoredFile>> {
        if !file.has_added_files() && !file.has_existing_files() {
            return Ok(Vec::new());
        }
        let path = &file.manifest_path;
        let read = async {
            if avro_names::are_plain(spec) {
                self.table.manifest_reader().read(file).await.map(Arc::new)
            } else {
                avro_names::read(self.table.file_io(), file).await.map(Arc::new)
            }
        };
        let manifest =
            (self.cache.manifests.try_get_with((path.clone(), file.sequence_number), read))
                .await
                .map_err(|error| Error::unreadable(path, error))?;
        let location: Arc<str> = path.as_str().into();
        let live = manifest.entries().iter().filter(|entry| entry.is_alive());
        let files = live.map(|entry| StoredFile {
            entry: entry.clone(),
            spec: spec.clone(),
            deletes: Vec::new(),
            schema: manifest.metadata().schema().clone(),
            manifest: Some(location.clone()),
        });
        Ok(files.collect())
    }
}
