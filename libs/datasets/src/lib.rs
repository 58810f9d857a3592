//! How a precomputed dataset stands to its inputs, from metadata alone.
//!
//! A dataset is the table that its [`Design`](noctua_rewrite::Design) names. Each of its snapshots
//! has a lineage: how far every input was read, and a [`Stamp`]. Whoever refreshes datasets and
//! whoever serves from them both ask here what has changed since, so they cannot disagree.

mod appends;
mod freshness;
mod stamp;
mod times;

pub use appends::{Appends, appends};
pub use freshness::{Drift, Freshness, Unusable, freshness};
pub use stamp::Stamp;
pub use times::{extent, restated, times_of, touched, watermark};
