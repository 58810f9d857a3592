//! `magic.all` as one caller's tool sees it: a table with a column for each dimension and metric.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
};

use noctua_model::{Field, Member, Metric, Model, Restriction, Source};
use noctua_sql::{
    AggregateFunction, ScalarFunction,
    ast::{BinaryOp, Expr, ExprKind, Literal, TimeFunction},
};

use crate::{
    measure::{self, Measure},
    names,
};

pub(crate) struct Table<'m> {
    model: &'m Model,
    restriction: &'m Restriction,
    /// Metrics share their parts, and would be judged once for each way to reach them.
    adding: RefCell<HashMap<&'m str, bool>>,
    never_null: RefCell<HashMap<&'m str, bool>>,
}

impl<'m> Table<'m> {
    pub(crate) fn new(model: &'m Model, restriction: &'m Restriction) -> Self {
        Self { model, restriction, adding: RefCell::default(), never_null: RefCell::default() }
    }

    /// The metric of this name, unless it is hidden.
    pub(crate) fn metric(&self, name: &str) -> Option<&'m Metric> {
        self.model.metric(name).filter(|metric| !self.restriction.hides_metric(&metric.name))
    }

    /// The metric that `node` is the column of, where the table is called `alias`. A dimension
    /// keeps a name that both have.
    pub(crate) fn metric_column(&self, node: &Expr, alias: &str) -> Option<&'m Metric> {
        let name = &names::column_of(node, alias)?.text;
        self.metric(name).filter(|_| !self.is_dimension(name))
    }

    /// The metrics that are columns, in order of their names.
    pub(crate) fn metrics(&self) -> Vec<&'m Metric> {
        let visible = self.model.metrics().filter_map(|metric| self.metric(&metric.name));
        let mut metrics: Vec<_> = visible.filter(|m| !self.is_dimension(&m.name)).collect();
        metrics.sort_by_key(|metric| &metric.name);
        metrics
    }

    pub(crate) fn is_dimension(&self, name: &str) -> bool {
        self.model.event_sources().any(|source| {
            let field = self.model.follow(source, name);
            field.is_some_and(|field| !self.restriction.hides(source, &field))
        })
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &'m Source> {
        self.model.event_sources()
    }

    /// The dimension of `source` that a full name means, with or without a grain after it.
    pub(crate) fn field(&self, source: &'m Source, name: &str) -> Option<Field<'m>> {
        let follow = |name| self.model.follow(source, name);
        let timed = || follow(name.rsplit_once("__")?.0);
        let field =
            follow(name).or_else(|| timed().filter(|f| !matches!(f.member, Member::Role(_))));
        field.filter(|field| !self.restriction.hides(source, field))
    }

    /// Each dimension's full name, with an event source that reaches it.
    pub(crate) fn dimensions(&self) -> BTreeMap<String, &'m str> {
        let mut dimensions = BTreeMap::new();
        for source in self.model.event_sources() {
            for field in self.model.fields(source) {
                if !self.restriction.hides(source, &field) {
                    dimensions.entry(field.name()).or_insert(source.name.as_str());
                }
            }
        }
        dimensions
    }

    /// Every column: the dimensions, then the metrics.
    pub(crate) fn columns(&self) -> Vec<String> {
        let metrics = self.metrics().into_iter().map(|metric| metric.name.clone());
        self.dimensions().into_keys().chain(metrics).collect()
    }

    /// Whether all columns are of the same events, and so can stand in one row.
    pub(crate) fn has_one_source(&self) -> bool {
        self.model.event_sources().count() == 1
    }

    /// How `AGG(name)` behaves. The rewriter refuses one that is unknown or hidden.
    pub(crate) fn measure(&self, name: &str) -> Measure {
        match self.metric(name) {
            None => Measure::Plain,
            Some(metric) if self.adds_up(metric) => Measure::Adds(metric.name.clone()),
            Some(metric) => Measure::Whole(metric.name.clone()),
        }
    }

    /// Whether the metric of a group is always the sum of those of its parts.
    fn adds_up(&self, metric: &'m Metric) -> bool {
        if let Some(&known) = self.adding.borrow().get(metric.name.as_str()) {
            return known;
        }
        let judged = |adds: bool| {
            let name = metric.name.clone();
            Some(if adds { Measure::Adds(name) } else { Measure::Whole(name) })
        };
        let measure = measure::of(&metric.definition.expr, &|node| match &node.kind {
            ExprKind::Metric(part) => {
                judged(self.model.metric(&part.text).is_some_and(|part| self.adds_up(part)))
            }
            ExprKind::Aggregate(aggregate) => {
                use AggregateFunction::{Count, Sum};
                judged(matches!(aggregate.function, Count | Sum) && !aggregate.distinct)
            }
            // A group that lacks one term is NULL, and so loses the other.
            ExprKind::Binary { left, op: BinaryOp::Add | BinaryOp::Subtract, right }
                if !(self.is_never_null(left) && self.is_never_null(right)) =>
            {
                judged(false)
            }
            // In a definition, a choice is made afresh for each group.
            ExprKind::Case(_) => judged(false),
            kind if measure::is_condition(kind) => judged(false),
            _ => None,
        });
        let adds = matches!(measure, Measure::Adds(_));
        self.adding.borrow_mut().insert(&metric.name, adds);
        adds
    }

    /// Whether a part of a definition has a value even for a group with no events.
    fn is_never_null(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Literal(literal) => *literal != Literal::Null,
            ExprKind::Aggregate(aggregate) => aggregate.function.counts(),
            ExprKind::Call(ScalarFunction::Coalesce, args) => {
                args.iter().any(|arg| self.is_never_null(arg))
            }
            ExprKind::Filter { metrics: inner, .. }
            | ExprKind::Negate(inner)
            | ExprKind::Time(_, inner) => self.is_never_null(inner),
            // Where this matters, a divisor is a constant.
            ExprKind::Binary { left, right, .. } => {
                self.is_never_null(left) && self.is_never_null(right)
            }
            ExprKind::Metric(name) => self.model.metric(&name.text).is_some_and(|metric| {
                let known = self.never_null.borrow().get(metric.name.as_str()).copied();
                let found = known.unwrap_or_else(|| self.is_never_null(&metric.definition.expr));
                self.never_null.borrow_mut().insert(&metric.name, found);
                found
            }),
            _ => false,
        }
    }
}

/// Whether each event counts in just one row. A shift by months shows one day in several.
pub(crate) fn keeps_events_apart(function: &TimeFunction) -> bool {
    match function {
        TimeFunction::Shift(interval) => interval.months == 0,
        TimeFunction::Fill => true,
        _ => false,
    }
}
