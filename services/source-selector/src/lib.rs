//! The service that pins snapshots and chooses what a query reads.
