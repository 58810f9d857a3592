//! Runs physical SQL on pinned Iceberg snapshots.
