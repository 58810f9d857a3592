//! Which dataset can serve a scan, and how.
//!
//! A query's [`Need`] and a dataset's [`Contents`] are both written in one plain form, in which
//! equal trees mean equal values:
//!
//! - `metric_time` is the event's time, however the query spelt it;
//! - `flights.dep_time` is a column of the source's table. The source's own dimensions and keys
//!   are written out as their definitions;
//! - `origin.name` is a value of a joined dimension source, under its [`Join`]'s alias.

mod components;
mod contents;
mod coverage;
mod fit;
mod need;
mod offer;
mod reading;
mod refusal;
mod settings;
mod shape;

pub use components::{components, ignores_repeats, merge};
pub use contents::{Contents, Stored};
pub use coverage::{Coverage, WrittenTimes};
pub use fit::{Fit, Misfit};
pub use need::{Join, Need};
pub use offer::{Candidate, Offer, Standing, Tier};
pub use reading::{Appended, Reading};
pub use refusal::Refusal;
pub use settings::{Settings, SourceSetting, WatermarkSetting};
pub use shape::{Shape, TimeUse};
