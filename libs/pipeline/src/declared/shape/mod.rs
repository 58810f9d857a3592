//! What a query's form says about how it can be run on a part of its inputs.

mod mentions;
mod origins;
mod partitioned;
mod rowwise;
mod totals;

pub(super) use self::mentions::Mentions;
pub(super) use self::origins::Origins;
pub(super) use self::partitioned::{Obstacle, check_partitioned};
pub(super) use self::rowwise::check_rowwise;
pub(super) use self::totals::Totals;
