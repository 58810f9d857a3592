//! Loads files into a real lake, and reads them back with the iceberg crate's scan.
#![allow(clippy::unwrap_used, clippy::panic)]

mod fixture;
mod parquet;
mod saved;
mod tables;
mod values;
