//! Gets query events to the ingester without holding up a query.
//!
//! Every event takes the same road, whether or not the ingester is up: a [`Recorder`]'s queue, a
//! file in the `spool`, and from there `delivery`. A file is removed only once the ingester has its
//! events, and the ingester keeps each event once, however often it is sent.

mod delivery;
mod event;
mod recorder;
mod spool;

pub use crate::event::{VERSION, check};
pub use crate::recorder::{Draft, Recorder};
