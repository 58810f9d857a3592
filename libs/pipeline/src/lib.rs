//! Keeps tables up to date by processing only what changed in their inputs.
//!
//! A [`Runner`] surveys a target and its sources, asks a [`Recipe`] for a [`Plan`], writes the
//! plan's rows, audits them, and publishes them if nobody else has meanwhile. The checkpoint is
//! committed with the rows, so each change lands exactly once, with no lock or state elsewhere.
//!
//! A [`Pipeline`] is the recipe that users declare in YAML; [`read`] reads their files.

mod declared;
mod error;
mod run;
mod spans;
mod tree;

pub use declared::{Backfill, Pattern, Pipeline, Pipelines, Schedule, Unreadable, read};
pub use error::Error;
pub use run::{
    Bound, Plan, Published, Recipe, Replace, Rows, Runner, State, Step, Survey, Workspace,
};
pub use spans::Spans;

type Result<T, E = Error> = std::result::Result<T, E>;
