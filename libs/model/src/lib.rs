//! The semantic model: definitions, their faults and the join graph.
//!
//! [`read`] turns YAML files into a [`Model`] and finds every fault that can be found without the
//! tables. Columns and types are checked by the rewriter, which is what gives them meaning.

mod catalogue;
mod dataset;
mod definitions;
mod fault;
mod format;
mod link;
mod policy;
mod reach;
mod read;
pub mod yaml;

pub use catalogue::{Catalogue, DimensionEntry, MetricEntry};
pub use dataset::Dataset;
pub use definitions::{
    About, Definition, Dimension, Entity, Metric, Model, Origin, PeriodAgg, RequestOptions, Role,
    Rows, Source,
};
pub use fault::{Fault, Place};
pub use format::json_schema;
pub use policy::{Policy, Restriction, Viewer};
pub use reach::{Field, Hop, Member};
pub use read::{ModelFile, Reading, read};
