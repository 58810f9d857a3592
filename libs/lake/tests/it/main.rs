//! Writes through the lake, and reads back through the iceberg crate's own catalog client and scan.
#![allow(clippy::unwrap_used, clippy::panic)]

mod change_tables;
mod changes;
mod drafts;
mod fixture;
mod foreign;
mod history;
mod lineage;
mod other_engine;
mod pinning;
mod profiles;
mod racing;
mod upkeep;
mod values;
mod writing;
