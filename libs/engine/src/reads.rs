//! How much a query has read.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Counts what one query reads from storage, as it runs. Clones share the count.
#[derive(Debug, Clone, Default)]
pub struct Reads(Arc<AtomicU64>);

impl Reads {
    /// The bytes of data files and delete files read so far. A footer counts only if it was not cached.
    pub fn bytes(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }
}
