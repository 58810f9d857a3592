//! What Noctua remembers outside the lake, in SQLite or PostgreSQL.
//!
//! Each concern is a module with tables of its own, and the same statements serve both databases.
//! Any number of processes may share one [`State`]. It reads no clock: `now` is an argument.

pub mod captures;
mod database;
pub mod datasets;
mod error;
pub mod history;
mod leases;
mod migrations;
pub mod registry;

pub use database::State;
pub use error::Error;

type Result<T, E = Error> = std::result::Result<T, E>;
