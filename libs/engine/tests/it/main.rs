//! The embedded engine, on real Iceberg tables.

#![expect(clippy::unwrap_used, reason = "a failure here should fail the test")]

mod deletes;
mod evolution;
mod harness;
mod numbers;
mod pruning;
mod queries;
mod resources;
mod table;
