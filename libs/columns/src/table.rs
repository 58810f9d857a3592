//! `magic.all` as one caller's tool sees it: a table with a column for each dimension and metric.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
};

use noctua_model::{Field, Member, Metric, Model, Restriction, Source};
use noctua_sql::{
    AggregateFunction,
    ast::{Expr, ExprKind, TimeFunction},
};

use crate::{
    measure::{self, Measure},
    names,
};

pub(crate) struct Table<'m> {
    model: &'m Model,
    restriction: &'m Restriction,
    /// Metrics share their parts, and would be judged once for each way to reach them.
    measures: RefCell<HashMap<&'m str, Measure>>,
}

impl<'m> Table<'m> {
    pub(crate) fn new(model: &'m Model, restriction: &'m Restriction) -> Self {
        Self { model, restriction, measures: RefCell::default() }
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
        self.metric(name).map_or(Measure::Plain, |metric| self.judged(metric))
    }

    fn judged(&self, metric: &'m Metric) -> Measure {
        if let Some(known) = self.measures.borrow().get(metric.name.as_str()) {
            return known.clone();
        }
        let adds = || Measure::Adds(metric.name.clone());
        let found = measure::of(&metric.definition.expr, &|node| match &node.kind {
            ExprKind::Metric(part) => {
                Some(self.model.metric(&part.text).map_or(adds().bent(), |part| self.judged(part)))
            }
            ExprKind::Aggregate(aggregate) => {
                Some(match (aggregate.function, aggregate.distinct) {
                    (AggregateFunction::Count, false) => adds(),
                    (AggregateFunction::Sum, false) => adds().nullable(true),
                    _ => adds().bent(),
                })
            }
            // In a definition, a choice is made afresh for each group.
            ExprKind::Case(_) => Some(adds().bent()),
            kind if measure::is_condition(kind) => Some(adds().bent()),
            _ => None,
        });
        let measure = match found {
            Measure::Adds(_) => adds(),
            Measure::AddsOrNull(_) => adds().nullable(true),
            Measure::Plain | Measure::Whole(_) => adds().bent(),
        };
        self.measures.borrow_mut().insert(&metric.name, measure.clone());
        measure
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
