//! Moments, zones, buckets, and which times a SQL condition lets through.
//!
//! The rewriter, the source selector and dataset refresh must cut time in exactly the same places
//! as the engine does. This is the one account of where those places are.

mod axis;
mod buckets;
mod condition;
mod constant;
mod moment;
mod set;
mod zone;

pub use axis::Axis;
pub use buckets::{bucket_of, step_keeps};
pub use condition::Passing;
pub use moment::{Moment, Written};
use noctua_sql::ast::{Expr, ExprKind};
pub use set::{TimeRange, TimeSet};
pub use zone::Zone;

/// The name of every event's time.
pub const METRIC_TIME: &str = "metric_time";

/// The expression `metric_time`.
pub fn metric_time() -> Expr {
    Expr::column(METRIC_TIME)
}

/// Whether a node is `metric_time` itself.
pub fn is_metric_time(kind: &ExprKind) -> bool {
    matches!(kind, ExprKind::Column { table: None, name } if name.text == METRIC_TIME)
}

/// Whether `metric_time` stands anywhere in `expr`.
pub fn uses_time(expr: &Expr) -> bool {
    expr.find(is_metric_time).is_some()
}

/// `expr`, with `time` wherever it has `metric_time`.
pub fn at_time(mut expr: Expr, time: &Expr) -> Expr {
    expr.replace(&mut |node| is_metric_time(&node.kind).then(|| time.clone().placed_at(node.span)));
    expr
}
