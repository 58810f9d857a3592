//! Reads CSV and Parquet files, as people save them, into Iceberg tables.
//!
//! A load reads its files twice. The first pass learns each file's columns and how it spells
//! numbers and dates. The second converts the rows and streams them into one commit.
//! Where a file could mean two things, the load stops and names the option that settles it.

mod columns;
mod csv;
mod error;
mod load;
mod options;
mod parquet;
mod progress;
mod source;
mod types;
mod value;

pub use error::{Error, Fault};
pub use load::{Loaded, load};
pub use noctua_lake::{Mode, PartitionBy};
pub use options::{ColumnTypes, DateOrder, DecimalMark, Delimiter, Encoding, LoadOptions};
pub use progress::{Progress, Stage};
