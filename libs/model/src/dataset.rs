//! Precomputed datasets, as the model declares them.

use noctua_sql::Grain;
use noctua_time::Zone;

use crate::{About, Definition, Place};

/// A rollup or a dimension set.
#[derive(Debug)]
pub struct Dataset {
    /// What `refresh` and the `source` setting call it.
    pub name: String,
    /// Its description and owner.
    pub about: About,
    /// Where it is declared.
    pub place: Place,
    /// The event source that it is made from.
    pub source: String,
    /// A rollup's grain. A dimension set has none.
    pub grain: Option<Grain>,
    /// The zone that it is built in.
    pub zone: Zone,
    /// What it holds of each event, as a query on `magic.<source>` would write it.
    pub dimensions: Vec<Definition>,
    /// The metrics whose components a rollup holds, each as `AGG(name)`.
    pub metrics: Vec<Definition>,
}
