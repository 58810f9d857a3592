//! `EARLIEST` and `LATEST`: only the first or last events of each time bucket count.
//!
//! ```text
//! SELECT metric_time__month, LATEST(SUM(balance) PER account) FROM magic.balances
//! ```
//! becomes
//! ```text
//! SELECT month, SUM(sum) FILTER (WHERE metric_time = chosen) FROM (
//!   SELECT ..., MAX(metric_time) OVER (PARTITION BY month, account) AS chosen FROM cells
//! ) GROUP BY 1
//! ```
//!
//! The other keys take no part, so an account that changes region is counted in just one.

use indexmap::IndexSet;
use noctua_model::Source;
use noctua_sql::{
    AggregateFunction,
    ast::{Aggregate, BinaryOp, Expr, Ident, WindowFunction},
};
use noctua_time::metric_time;

use super::cells::{Builder, Cells, column};
use crate::{Result, context::Context};

#[derive(Clone, PartialEq)]
pub(super) struct Pick {
    pub(super) latest: bool,
    pub(super) per: Vec<Ident>,
}

/// A pick on its way into the layers.
pub(super) struct Picking {
    extreme: AggregateFunction,
    /// The event's own time. A move by months can take two times to one.
    time: Expr,
    per: Vec<Expr>,
    /// A FILTER restricts the events that are picked among, so each has its own pick.
    filters: IndexSet<Option<Expr>>,
}

impl Pick {
    pub(super) fn start<'m>(
        &self,
        builder: &mut Builder,
        source: &'m Source,
        cx: &Context<'m>,
    ) -> Result<Picking> {
        let per = self.per.iter().map(|name| Ok(builder.hold(&cx.spelt(name, source)?)));
        Ok(Picking {
            per: per.collect::<Result<_>>()?,
            extreme: if self.latest { AggregateFunction::Max } else { AggregateFunction::Min },
            time: builder.hold(&metric_time()),
            filters: IndexSet::new(),
        })
    }
}

fn chosen_name(index: usize) -> String {
    format!("__chosen_{}", index + 1)
}

impl Picking {
    /// The condition that a cell passes `filter`, and is picked among those that do.
    pub(super) fn chosen(&mut self, mut filter: Option<Expr>, builder: &mut Builder) -> Expr {
        filter.iter_mut().for_each(|filter| builder.lift(filter));
        let (index, _) = self.filters.insert_full(filter.clone());
        let picked = self.time.clone().binary(BinaryOp::Eq, column(&chosen_name(index)));
        filter.into_iter().fold(picked, Expr::and)
    }

    /// Gives each cell the time that is picked in its `bucket`.
    pub(super) fn mark(self, cells: &mut Cells, mut bucket: Vec<Expr>) {
        bucket.extend(self.per);
        let names: Vec<_> = (0..self.filters.len()).map(chosen_name).collect();
        let chosen = self.filters.into_iter().map(|filter| {
            let extreme = Aggregate::of(self.extreme, vec![self.time.clone()]).filtered(filter);
            WindowFunction::Aggregate(extreme).over(bucket.clone(), None)
        });
        cells.layers.push(names.iter().map(String::as_str).zip(chosen));
    }
}
