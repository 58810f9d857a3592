//! What scans have in common that differ only in the literals that users wrote.

use std::collections::BTreeMap;

use noctua_sql::{
    Grain, ScalarFunction,
    ast::{Aggregate, Expr, ExprKind},
};
use noctua_time::{Axis, TimeSet, metric_time, uses_time};

use crate::{Join, Need};

/// A [`Need`] without its literals, and in one order, so that like scans have equal shapes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The event source's name.
    pub event_source: String,
    /// The type of its time, and the query's zone.
    pub axis: Axis,
    /// How finely time is grouped or filtered by.
    pub time: TimeUse,
    /// What else is grouped by or, if there are no `aggregates`, read of each event.
    pub dimensions: Vec<Expr>,
    /// The other values that conditions read.
    pub filters: Vec<Expr>,
    /// What is worked out for each group, with only the filters that the model gives it.
    pub aggregates: Option<Vec<Aggregate>>,
    /// The joins that the expressions name, each after the one that its key comes from.
    pub joins: Vec<Join>,
}

/// How finely a scan tells times apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeUse {
    /// Not at all.
    Unused,
    /// By whole buckets of this grain, and of none coarser.
    Buckets(Grain),
    /// More finely than any bucket.
    Exact,
}

impl Shape {
    /// The shape of a need as the rewriter made it, whose nodes still know where they were written.
    pub fn of(need: &Need) -> Self {
        let (mut dimensions, mut filters) = (Values::default(), Values::default());
        need.values.iter().for_each(|value| dimensions.add(value, |_| false));
        need.conditions.iter().for_each(|condition| filters.add(condition, has_written_literal));
        let mut general = |aggregate: &Aggregate| {
            let mut conditions =
                aggregate.filter.clone().map(Expr::into_conjuncts).unwrap_or_default();
            let varies = |c: &mut Expr| uses_time(c) || has_written_literal(c) || !is_storable(c);
            conditions.extract_if(.., varies).for_each(|c| filters.add(&c, has_written_literal));
            let aggregate = Aggregate { filter: Expr::all(conditions), ..aggregate.clone() };
            (Expr::from(aggregate.clone()).to_string(), aggregate)
        };
        let aggregates = need
            .aggregates
            .as_ref()
            .map(|all| all.iter().map(&mut general).collect::<BTreeMap<_, _>>());
        filters.0.retain(|text, _| !dimensions.0.contains_key(text));
        let mut joins = need.joins.clone();
        joins.sort_by(|a, b| a.alias.cmp(&b.alias));
        Self {
            event_source: need.event_source.clone(),
            axis: need.axis,
            time: TimeUse::of(need),
            dimensions: dimensions.0.into_values().collect(),
            filters: filters.0.into_values().collect(),
            aggregates: aggregates.map(|all| all.into_values().collect()),
            joins,
        }
    }

    /// What a dataset must fit to serve every scan of this shape.
    pub fn need(&self) -> Need {
        let time = match self.time {
            TimeUse::Unused => None,
            TimeUse::Buckets(grain) => {
                Some(metric_time().wrap(|time| ExprKind::DateTrunc(grain, time)))
            }
            TimeUse::Exact => Some(metric_time()),
        };
        Need {
            event_source: self.event_source.clone(),
            axis: self.axis,
            times: TimeSet::everything(),
            conditions: Vec::new(),
            values: self.dimensions.iter().chain(&self.filters).cloned().chain(time).collect(),
            aggregates: self.aggregates.clone(),
            joins: self.joins.clone(),
        }
    }
}

impl TimeUse {
    fn of(need: &Need) -> Self {
        let aggregates =
            need.aggregates.iter().flatten().flat_map(|a| a.args.iter().chain(&a.filter));
        let timed: Vec<_> = need
            .values
            .iter()
            .chain(&need.conditions)
            .chain(aggregates)
            .filter(|e| uses_time(e))
            .collect();
        let is_whole = |grain| need.axis.widen(grain, &need.times) == need.times;
        if timed.is_empty() && is_whole(Grain::Year) && is_whole(Grain::Week) {
            return Self::Unused;
        }
        let is_steady = |grain: &Grain| timed.iter().all(|expr| need.axis.is_steady(expr, *grain));
        // A range is taken to end on days, unless it ends on months. Finer edges are read live.
        Grain::ALL.iter().rev().copied().find(is_steady).map_or(Self::Exact, |grain| {
            let grains = [grain, grain.meet(Grain::Month)];
            Self::Buckets(
                grains.into_iter().find(|g| is_whole(*g)).unwrap_or(grain.meet(Grain::Day)),
            )
        })
    }
}

/// Values by their text.
#[derive(Default)]
struct Values(BTreeMap<String, Expr>);

impl Values {
    /// Adds the greatest parts of `expr` that a dataset could hold, time aside.
    fn add(&mut self, expr: &Expr, varies: fn(&Expr) -> bool) {
        if uses_time(expr) || varies(expr) || !is_storable(expr) {
            expr.children().into_iter().for_each(|part| self.add(part, varies));
        } else if expr.find(ExprKind::is_name).is_some() {
            self.0.insert(expr.to_string(), expr.clone());
        }
    }
}

fn is_storable(expr: &Expr) -> bool {
    let is_of_more = |kind: &ExprKind| {
        kind.holds_query()
            || kind.spans_rows()
            || matches!(
                kind,
                ExprKind::Call(ScalarFunction::Random | ScalarFunction::GenerateSeries, _)
            )
    };
    expr.find(is_of_more).is_none()
}

/// A definition stands wholly at the place of its name. So a literal with a place of its own is
/// one that the user wrote, and the next query may have another.
fn has_written_literal(expr: &Expr) -> bool {
    expr.nodes().any(|node| {
        node.children()
            .iter()
            .any(|part| part.span != node.span && part.find(ExprKind::is_name).is_none())
    })
}
