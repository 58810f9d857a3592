//! Events aggregated by time bucket and by every other value that is still needed.
//!
//! ```text
//! SELECT origin, AVG(delay), COUNT(DISTINCT plane) FROM magic.flights GROUP BY 1
//! ```
//! becomes
//! ```text
//! SELECT cells.origin, SUM(cells.sum) / SUM(cells.count), COUNT(DISTINCT cells.plane) FROM (
//!   SELECT metric_time__day AS time, origin, plane, SUM(delay) AS sum, COUNT(delay) AS count
//!   FROM magic.flights GROUP BY 1, 2, 3
//! ) AS cells GROUP BY 1
//! ```
//!
//! If an aggregate such as MEDIAN needs every event, each event is a cell.

use noctua_model::Source;
use noctua_selection::{components, ignores_repeats, merge};
use noctua_sql::{
    AggregateFunction, Grain, Type,
    ast::{Aggregate, Expr, ExprKind, GroupBy, Item, Select},
};
use noctua_time::{Axis, at_time, is_metric_time, metric_time, uses_time};

use super::{Grouping, layers::Layers};
use crate::{lift::Lifted, magic::Magic};

/// What every layer calls the one below it.
const CELLS: &str = "cells";

/// The cell's time, as it is moved. Layers name their own columns with a leading `__` too.
pub(super) const TIME: &str = "__time";

/// The cell's time as FILTER sees it.
pub(super) const SEEN: &str = "__seen";

pub(super) fn column(name: &str) -> Expr {
    Expr::qualified(CELLS, name)
}

/// Gathers what the cells must hold.
pub(super) struct Builder {
    lifted: Lifted,
    are_events: bool,
}

fn has_components(aggregate: &Aggregate) -> bool {
    components(aggregate).is_some() && !aggregate.args.iter().any(uses_time)
}

impl Builder {
    pub(super) fn new(grouping: &Grouping<'_>) -> Self {
        let needs_events = |node: &Expr| match &node.kind {
            ExprKind::Aggregate(aggregate) => {
                !has_components(aggregate) && !ignores_repeats(aggregate)
            }
            _ => false,
        };
        let are_events = grouping.aggregates.iter().any(|(aggregate, _)| needs_events(aggregate));
        let mut lifted = Lifted::new(CELLS);
        lifted.reserve(TIME);
        lifted.reserve(SEEN);
        Self { lifted, are_events }
    }

    /// The column that holds a value of the event, as it was before any move.
    pub(super) fn hold(&mut self, value: &Expr) -> Expr {
        self.lifted.column(value)
    }

    /// Makes an expression of an event one of a cell.
    pub(super) fn lift(&mut self, expr: &mut Expr) {
        self.lifted.lift(expr, is_metric_time);
        *expr = at_time(expr.take(), &column(SEEN));
    }

    /// `aggregate`, over the cells that are `chosen`.
    pub(super) fn merged(&mut self, aggregate: &Aggregate, chosen: Option<Expr>) -> Expr {
        let mut aggregate = aggregate.clone();
        let from_components = !self.are_events && has_components(&aggregate);
        let conditions = aggregate.filter.take().map(Expr::into_conjuncts).unwrap_or_default();
        let (within, mut above): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|c| from_components && !uses_time(c));
        above.iter_mut().for_each(|condition| self.lift(condition));
        let (within, above) = (Expr::all(within), Expr::all(above.into_iter().chain(chosen)));

        let mut stored =
            |part: &Aggregate| Some(self.hold(&part.clone().filtered(within.clone()).into()));
        match from_components.then(|| merge(&aggregate, above.as_ref(), &mut stored)).flatten() {
            Some(merged) => merged,
            None => {
                aggregate.args.iter_mut().for_each(|arg| self.lift(arg));
                aggregate.filtered(above).into()
            }
        }
    }

    /// The scan of the events that pass `filter`.
    pub(super) fn finish(
        self,
        source: &Source,
        axis: Axis,
        grain: Option<Grain>,
        filter: Option<Expr>,
    ) -> Cells {
        let (time, ty) = match grain {
            Some(grain) if axis.ty != Type::Date || grain > Grain::Day => (
                metric_time().wrap(|time| ExprKind::DateTrunc(grain, time)),
                if grain >= Grain::Day { Type::Date } else { axis.ty },
            ),
            _ => (metric_time(), axis.ty),
        };
        let (mut values, mut components) = (Vec::new(), Vec::new());
        let (mut items, mut aggregates) = (vec![Item::named(time, TIME)], Vec::new());
        for item in self.lifted.items() {
            let name = item.alias().unwrap_or_default().to_owned();
            if let Some(ExprKind::Aggregate(component)) = item.expr().map(|expr| &expr.kind) {
                components.push((name, component.function));
                aggregates.push(item);
            } else {
                values.push(name);
                items.push(item);
            }
        }
        let group_by = if self.are_events { GroupBy::Absent } else { GroupBy::first(items.len()) };
        items.extend(aggregates);
        let scan =
            Select { filter, group_by, ..Select::of(items, Magic::Source(source).relation()) };
        let mut layers = Layers::new(CELLS, scan);
        layers.push([(SEEN, column(TIME))]);
        Cells { layers, values, components, ty }
    }
}

/// The cells, as the layers so far have left them.
pub(super) struct Cells {
    pub(super) layers: Layers,
    /// The columns that tell cells of one time apart.
    pub(super) values: Vec<String>,
    /// The columns that hold partial aggregates. Cells that are events have none.
    pub(super) components: Vec<(String, AggregateFunction)>,
    /// The type of [`TIME`].
    pub(super) ty: Type,
}

impl Cells {
    /// Whether its times are on the wall clock, as whole days always are, rather than instants.
    pub(super) fn is_local(&self) -> bool {
        self.ty != Type::Instant
    }

    /// Adds a layer whose time is `moved`.
    pub(super) fn move_to(&mut self, moved: Expr) -> &mut Layers {
        self.layers.push([(TIME, moved.clone()), (SEEN, moved)])
    }
}
