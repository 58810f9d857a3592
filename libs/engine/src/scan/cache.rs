//! Keeps parsed Parquet footers. Iceberg never changes a file, so an entry cannot go stale.

use std::fmt;
use std::sync::Arc;

use moka::future::Cache;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::Unreadable;

const FOOTER_BYTES: u64 = 128 << 20;

/// Most footers come whole with a read this long.
const PREFETCH_BYTES: usize = 64 << 10;

/// In a small file, a long read from the end would mostly fetch rows, which are then read again.
const PREFETCH_SHARE: u64 = 64;

#[derive(Clone)]
pub(crate) struct Footers(Cache<(String, u64), Arc<ParquetMetaData>>);

impl Footers {
    pub(crate) fn new() -> Self {
        let bytes = |footer: &ParquetMetaData| footer.memory_size().try_into().unwrap_or(u32::MAX);
        let cache = Cache::builder()
            .max_capacity(FOOTER_BYTES)
            .weigher(move |_, footer: &Arc<ParquetMetaData>| bytes(footer));
        Self(cache.build())
    }

    pub(super) async fn get(
        &self,
        path: &str,
        size: u64,
        file: &mut impl AsyncFileReader,
    ) -> Result<Arc<ParquetMetaData>, Unreadable> {
        let prefetch = usize::try_from(size / PREFETCH_SHARE).unwrap_or(usize::MAX);
        let reader =
            ParquetMetaDataReader::new().with_prefetch_hint(Some(prefetch.min(PREFETCH_BYTES)));
        let read = async { reader.load_and_finish(file, size).await.map(Arc::new) };
        (self.0.try_get_with((path.into(), size), read).await)
            .map_err(|error| Unreadable::new(path, error))
    }
}

impl fmt::Debug for Footers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Footers").finish_non_exhaustive()
    }
}
