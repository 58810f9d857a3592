//! Iceberg tables: the catalog, pinned snapshots, and writes that land in one commit.
//!
//! Readers [pin](Lake::pin) a table and see that state whatever is committed later.
//! Writers [stream batches](Lake::write) into files that no reader sees until the catalog's
//! pointer to the table's metadata is swapped.

mod catalog;
mod commit;
mod error;
mod lake;
mod pin;
mod write;

pub use catalog::CatalogConfig;
pub use commit::{Committed, Precondition};
pub use error::Error;
pub use lake::Lake;
pub use pin::Pin;
pub use write::{Mode, PartitionBy, WriteOptions};

type Result<T, E = Error> = std::result::Result<T, E>;
