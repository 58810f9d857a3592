//! The embedded engine, on real Iceberg tables.

#![expect(clippy::unwrap_used, reason = "a failure here should fail the test")]

mod changes;
mod deletes;
mod evolution;
mod functions;
mod harness;
mod missing_columns;
mod numbers;
mod pruning;
mod queries;
mod resources;
mod table;
