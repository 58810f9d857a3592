//! What a dataset that was made for one shape would hold.

use indexmap::IndexMap;
use noctua_selection::{Join, Shape, TimeUse, components, ignores_repeats};
use noctua_sql::{
    Grain,
    ast::{Aggregate, Expr, ExprKind},
};
use noctua_time::uses_time;

use crate::{Demand, cuboid::MAX_VALUES};

/// The values to sample for the demands on one event source: those that a candidate might hold,
/// the most asked for first, and at most 512.
pub fn wanted<'d>(demands: impl IntoIterator<Item = &'d Demand>) -> Vec<&'d Expr> {
    let mut weights = IndexMap::<_, f64>::new();
    for demand in demands {
        let Holdings { rollup, by_keys, dimension_set } = Holdings::of(&demand.shape);
        for holding in [rollup, by_keys, dimension_set].into_iter().flatten() {
            holding.values.iter().for_each(|&v| *weights.entry(v).or_default() += demand.weight);
        }
    }
    weights.sort_by(|_, a, _, b| b.total_cmp(a));
    weights.into_keys().take(MAX_VALUES).collect()
}

/// One way to hold what a shape reads.
pub(crate) struct Holding<'s> {
    pub(crate) grain: Option<Grain>,
    pub(crate) values: Vec<&'s Expr>,
}

/// The least datasets for a shape. They only suggest candidates: what one serves is for `Fit` to say.
pub(crate) struct Holdings<'s> {
    /// If its aggregates can be had from buckets.
    pub(crate) rollup: Option<Holding<'s>>,
    /// That rollup with keys in place of joined values. It serves the rest of each entity too,
    /// and no change to a dimension source touches it.
    pub(crate) by_keys: Option<Holding<'s>>,
    /// If it has a join to save.
    pub(crate) dimension_set: Option<Holding<'s>>,
}

impl<'s> Holdings<'s> {
    pub(crate) fn of(shape: &'s Shape) -> Self {
        let rollup = rollup(shape);
        if shape.joins.is_empty() {
            return Self { rollup, by_keys: None, dimension_set: None };
        }
        let by_keys = rollup.as_ref().map(|rollup| {
            let mut values = Vec::new();
            rollup.values.iter().for_each(|value| keys(value, &shape.joins, &mut values));
            Holding { grain: rollup.grain, values }
        });
        let aggregated = shape.aggregates.iter().flatten().flat_map(operands);
        let read = shape.dimensions.iter().chain(&shape.filters).chain(aggregated);
        let values = read.flat_map(columns).collect();
        Self { rollup, by_keys, dimension_set: Some(Holding { grain: None, values }) }
    }
}

fn rollup(shape: &Shape) -> Option<Holding<'_>> {
    let grain = match shape.time {
        TimeUse::Unused => Grain::Year,
        TimeUse::Buckets(grain) => grain,
        TimeUse::Exact => return None,
    };
    let mut values: Vec<_> = shape.dimensions.iter().chain(&shape.filters).collect();
    for aggregate in shape.aggregates.as_ref()? {
        if ignores_repeats(aggregate) {
            if components(aggregate).is_none() {
                operands(aggregate).for_each(|operand| timeless(operand, &mut values));
            }
        } else {
            components(aggregate)?;
        }
    }
    Some(Holding { grain: Some(grain), values })
}

fn operands(aggregate: &Aggregate) -> impl Iterator<Item = &Expr> {
    aggregate.args.iter().chain(&aggregate.filter)
}

/// Adds the greatest parts of `expr` that read a column, and not the time.
fn timeless<'s>(expr: &'s Expr, values: &mut Vec<&'s Expr>) {
    if uses_time(expr) {
        expr.children().into_iter().for_each(|part| timeless(part, values));
    } else if columns(expr).next().is_some() {
        values.push(expr);
    }
}

/// Adds what the event's own row must give for `value` to be found by joins.
fn keys<'s>(value: &'s Expr, joins: &'s [Join], values: &mut Vec<&'s Expr>) {
    let join_of = |column: &Expr| {
        let alias = alias_of(column)?;
        joins.iter().position(|join| join.alias == alias).filter(|&at| !joins[at].versioned)
    };
    match join_of(value) {
        // A key comes from the joins before its own.
        Some(at) => joins[at].key.iter().for_each(|part| keys(part, &joins[..at], values)),
        None if columns(value).any(|column| join_of(column).is_some()) => {
            value.children().into_iter().for_each(|part| keys(part, joins, values));
        }
        None => timeless(value, values),
    }
}

/// The columns that `expr` reads, of the event's row or of a join.
pub(crate) fn columns(expr: &Expr) -> impl Iterator<Item = &Expr> {
    expr.nodes().filter(|node| alias_of(node).is_some())
}

/// The name of the source or the join that `column` is of.
pub(crate) fn alias_of(column: &Expr) -> Option<&str> {
    match &column.kind {
        ExprKind::Column { table: Some(table), .. } => Some(&table.text),
        _ => None,
    }
}
