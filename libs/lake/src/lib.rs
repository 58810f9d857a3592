//! Iceberg tables: the catalog, pinned snapshots, what changed between two, and atomic writes.
//!
//! Readers [pin](Lake::pin) a table and see that state whatever is committed later.
//! Writers [draft](Lake::draft) files that no reader sees until the catalog's pointer to the table's
//! metadata is swapped. Whoever follows a table keeps its [`Position`], and later asks for the
//! [changes](Lake::changes) since then, which come from manifests alone.

#![allow(
    unexpected_cfgs,
    reason = "typetag's macros name a system that the compiler does not know"
)]

mod catalog;
mod change;
pub mod chores;
mod commit;
mod error;
pub mod files;
mod lake;
mod lineage;
mod pin;
mod profile;
mod scratch;
mod storage;
mod upkeep;
mod values;
mod write;

pub use catalog::CatalogConfig;
pub use change::{
    Activity, Break, Change, ChangeRows, ChangeTable, Partition, Position, Restatement,
    RestatementKind,
};
pub use commit::{Committed, Precondition};
pub use error::Error;
pub use files::counts::Counts;
pub use lake::Lake;
pub use lineage::{Input, Lineage, UsedColumn};
pub use pin::{Pin, Subset};
pub use profile::Profile;
pub use scratch::{Scratch, Shown};
pub use upkeep::Expiry;
pub use values::{Touched, Value, ValueRange};
pub use write::{Draft, Mode, PartitionBy, WriteOptions};

type Result<T, E = Error> = std::result::Result<T, E>;
