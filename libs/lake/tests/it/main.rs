//! Writes through the lake, and reads back through the iceberg crate's own catalog client and scan.
#![allow(clippy::unwrap_used, clippy::panic)]

mod fixture;
mod foreign;
mod pinning;
mod racing;
mod writing;
