//! What a query asks of an event source.

use noctua_sql::ast::{Aggregate, Expr};
use noctua_time::{Axis, TimeSet};

/// One scan of an event source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Need {
    /// The event source's name.
    pub event_source: String,
    /// The type of its time, and the query's zone.
    pub axis: Axis,
    /// The times of the events that are read.
    pub times: TimeSet,
    /// What else the events must pass.
    pub conditions: Vec<Expr>,
    /// What is grouped by or, if there are no `aggregates`, what is read of each event.
    pub values: Vec<Expr>,
    /// What is worked out for each group. A scan that needs every event has none, not even an
    /// empty list.
    pub aggregates: Option<Vec<Aggregate>>,
    /// The joins that the expressions name, each after the one that its key comes from.
    pub joins: Vec<Join>,
}

/// A many-to-one join to a dimension source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Join {
    /// Depends only on the model and the path of roles.
    pub alias: String,
    /// The key that is looked up.
    pub key: Vec<Expr>,
    /// Whether the event's time picks among versions of the entity.
    pub versioned: bool,
}
