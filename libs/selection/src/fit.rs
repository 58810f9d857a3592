//! Whether a dataset holds what a scan needs, shown by saying the need in the dataset's columns.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use noctua_sql::{
    Grain, ScalarFunction, Type,
    ast::{Aggregate, Expr, ExprKind},
};
use noctua_time::{Axis, METRIC_TIME, is_metric_time};

use crate::{Contents, Join, Need, Stored, ignores_repeats, merge};

/// Why a dataset's contents cannot serve a need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// The scan reads single events, and a rollup has none.
    NeedsEvents,
    /// It neither holds this value, nor what it is worked out from, nor a key that leads to it.
    Value(Expr),
    /// It stores no components that give this aggregate.
    Component(Expr),
    /// This aggregate has no components, and the rollup does not hold its values.
    NotAdditive(Expr),
    /// Its buckets, of this grain, are too coarse for this expression, or do not nest in its.
    Grain(Grain, Expr),
    /// It reaches this value only by a join on the event's own time.
    Versioned(Expr),
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeedsEvents => f.write_str(
                "the query reads single events, which a dimension set holds and a rollup does not",
            ),
            Self::Value(value) => write!(f, "it does not hold {value}; add that to its dimensions"),
            Self::Component(aggregate) => {
                write!(f, "it does not store {aggregate}; add the metric to it")
            }
            Self::NotAdditive(aggregate) => write!(
                f,
                "{aggregate} cannot be added up from buckets; a dimension set can serve it"
            ),
            Self::Grain(grain, expr) => write!(
                f,
                "its buckets, by {}, do not fit within {expr}; a finer grain would",
                grain.name()
            ),
            Self::Versioned(value) => {
                write!(f, "{value} depends on each event's own time; add it to its dimensions")
            }
        }
    }
}

/// A need in terms of a dataset that can serve it. The dataset's rows go by the event source's name.
#[derive(Clone, Debug)]
pub struct Fit<'a> {
    need: &'a Need,
    contents: &'a Contents,
    /// The dataset's columns that are read, besides `metric_time`.
    pub columns: IndexSet<&'a str>,
    /// The joins that are still to be made, by alias, with their keys from the dataset's columns.
    pub joins: IndexMap<&'a str, Vec<Expr>>,
    /// Whether the answer depends on where the rollup's buckets were cut. If so, and they are of
    /// instants, the query's zone must cut them alike.
    pub reads_buckets: bool,
}

type Result<T> = std::result::Result<T, Misfit>;

impl<'a> Fit<'a> {
    /// Says all of `need` in terms of `contents`, or why that cannot be done.
    pub fn new(need: &'a Need, contents: &'a Contents) -> Result<Self> {
        let (columns, joins) = Default::default();
        let mut fit = Self { need, contents, columns, joins, reads_buckets: false };
        if contents.grain.is_some() && need.aggregates.is_none() {
            return Err(Misfit::NeedsEvents);
        }
        for value in need.values.iter().chain(&need.conditions) {
            fit.value(value)?;
        }
        for aggregate in need.aggregates.iter().flatten() {
            fit.aggregate(aggregate)?;
        }
        Ok(fit)
    }

    /// One of the need's expressions, or any that is made of them.
    pub fn value(&mut self, expr: &Expr) -> Result<Expr> {
        let contents = self.contents;
        if is_metric_time(&expr.kind) && contents.grain.is_none() {
            return Ok(self.column(METRIC_TIME));
        }
        if let Some(stored) = contents.values.iter().find(|stored| stored.holds == *expr)
            && expr.find(ExprKind::is_name).is_some()
        {
            self.columns.insert(&stored.column);
            return Ok(self.column(&stored.column).placed_at(expr.span));
        }
        if let Some(grain) = contents.grain
            && self.axis().is_bucketed(expr, grain)
        {
            self.reads_buckets |= self.need.axis.ty == Type::Instant;
            return Ok(noctua_time::at_time(expr.clone(), &self.column(METRIC_TIME)));
        }
        match (&expr.kind, contents.grain) {
            (ExprKind::Aggregate(aggregate), _) => self.aggregate(aggregate),
            (ExprKind::Call(ScalarFunction::Random, _), Some(_)) => Err(Misfit::NeedsEvents),
            (kind, Some(grain)) if is_metric_time(kind) => Err(Misfit::Grain(grain, expr.clone())),
            (ExprKind::Column { table: Some(table), .. }, _)
                if let Some(join) =
                    self.need.joins.iter().find(|join| join.alias == table.text) =>
            {
                self.join(join, expr).map(|()| expr.clone())
            }
            (kind, _) if kind.is_name() => Err(Misfit::Value(expr.clone())),
            _ => self.of_parts(expr),
        }
    }

    fn of_parts(&mut self, expr: &Expr) -> Result<Expr> {
        let mut whole = expr.clone();
        for part in whole.children_mut() {
            *part = self.value(part).map_err(|misfit| match misfit {
                // Name what is made of the time, which says more than `metric_time` does.
                Misfit::Grain(grain, time) if is_metric_time(&time.kind) => {
                    Misfit::Grain(grain, expr.clone())
                }
                other => other,
            })?;
        }
        Ok(whole)
    }

    fn join(&mut self, join: &'a Join, wanted: &Expr) -> Result<()> {
        if self.joins.contains_key(join.alias.as_str()) {
            return Ok(());
        }
        if join.versioned && self.contents.grain.is_some() {
            return Err(Misfit::Versioned(wanted.clone()));
        }
        let key: Result<_> = join.key.iter().map(|part| self.value(part)).collect();
        self.joins.insert(&join.alias, key.map_err(|_| Misfit::Value(wanted.clone()))?);
        Ok(())
    }

    fn aggregate(&mut self, aggregate: &Aggregate) -> Result<Expr> {
        let whole = Expr::from(aggregate.clone());
        if self.contents.grain.is_none() {
            return self.of_parts(&whole);
        }
        let asked = conjuncts(aggregate);
        let mut misfit = None;
        let stored_filters: IndexSet<_> =
            self.contents.components.iter().map(|c| &c.holds.filter).collect();
        for filter in stored_filters {
            match self.attempt(|fit| fit.merged(aggregate, &asked, filter.as_ref())) {
                Ok(merged) => return Ok(merged),
                Err(found) => misfit = found.or(misfit),
            }
        }
        let has_components = crate::components(aggregate).is_some();
        let from_values = ignores_repeats(aggregate).then(|| self.of_parts(&whole));
        match (from_values, misfit) {
            (Some(Ok(found)), _) => Ok(found),
            (_, Some(misfit)) => Err(misfit),
            (Some(Err(misfit @ Misfit::Grain(..))), _) => Err(misfit),
            _ if has_components => Err(Misfit::Component(whole)),
            _ => Err(Misfit::NotAdditive(whole)),
        }
    }

    /// `aggregate` from the components that were stored under `filter`, if that is a part of the
    /// filter `asked`. The rest of it is then applied to the rollup's rows.
    fn merged(
        &mut self,
        aggregate: &Aggregate,
        asked: &[Expr],
        filter: Option<&Expr>,
    ) -> std::result::Result<Expr, Option<Misfit>> {
        let applied = filter.cloned().map(Expr::into_conjuncts).unwrap_or_default();
        let components = &self.contents.components;
        let find = |wanted: &Aggregate| {
            components.iter().find(|Stored { holds, .. }| {
                (holds.function, &holds.args) == (wanted.function, &wanted.args)
                    && holds.filter.as_ref() == filter
            })
        };
        let is_stored = merge(aggregate, None, &mut |c| find(c).map(|_| Expr::number(0))).is_some();
        if !is_stored || !applied.iter().all(|condition| asked.contains(condition)) {
            return Err(None);
        }
        let rest = asked.iter().filter(|condition| !applied.contains(condition));
        let rest = rest.map(|condition| self.value(condition)).collect::<Result<Vec<_>>>()?;
        let mut column = |wanted: &Aggregate| {
            let stored = find(wanted)?;
            self.columns.insert(&stored.column);
            Some(self.column(&stored.column))
        };
        merge(aggregate, Expr::all(rest).as_ref(), &mut column).ok_or(None)
    }

    /// Runs `step`, and forgets what it read if it fails.
    fn attempt<T, E>(
        &mut self,
        step: impl FnOnce(&mut Self) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let (columns, joins, reads_buckets) =
            (self.columns.len(), self.joins.len(), self.reads_buckets);
        step(self).inspect_err(|_| {
            self.columns.truncate(columns);
            self.joins.truncate(joins);
            self.reads_buckets = reads_buckets;
        })
    }

    fn axis(&self) -> Axis {
        self.need.axis
    }

    fn column(&self, name: &str) -> Expr {
        Expr::qualified(&self.need.event_source, name)
    }
}

fn conjuncts(aggregate: &Aggregate) -> Vec<Expr> {
    aggregate.filter.clone().map(Expr::into_conjuncts).unwrap_or_default()
}
