//! The pipelines that users declare in YAML.

mod backfill;
mod chain;
mod definition;
mod patterns;
mod read;
mod schedule;
mod shape;

pub use self::backfill::Backfill;
pub use self::chain::Pipelines;
pub use self::definition::{Pattern, Pipeline};
pub use self::read::{Unreadable, read};
pub use self::schedule::Schedule;
