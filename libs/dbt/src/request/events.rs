//! Aggregates a source's events after joins and picks of the request's own, where `AGG` cannot say
//! what dbt means: a filter by a metric, a join on partitions, or credit for a conversion.

use noctua_model::{Field, Hop, Metric, Source};
use noctua_sql::{
    AggregateFunction, Error,
    ast::{
        Aggregate, BinaryOp, Expr, ExprKind, Item, JoinKind, Relation, Select, TimeFunction,
        WindowFunction,
    },
};

use super::{
    Ask, Speller,
    condition::{Condition, MetricOfEntity, Operand},
    definition::Simple,
    rows::{Rows, column, grouped, key_items, or_else},
    spine::SPINE,
};
use crate::{
    Result,
    joins::{Joins, Level, is_first},
    offset::Offset,
    term::{METRIC_TIME, Term, Unit},
};

const EVENTS: &str = "events";

/// How events are matched to the times of the spine.
#[derive(Clone, Copy)]
pub(super) enum Along<'a> {
    Offset(&'a Offset),
    Window(&'a TimeFunction),
}

/// The rows of one source, with all that a request joins to them.
pub(super) struct Joined<'s, 'm> {
    speller: &'s Speller<'m>,
    source: &'m Source,
    pub(super) joins: Joins<'m>,
    kind: JoinKind,
    /// Every field that the request reads.
    fields: Vec<Field<'m>>,
    /// The request's `metric_time`, if it is not the events' own.
    spine_time: Option<Expr>,
    /// Each metric in a filter, with its value, its relation and the condition that joins that.
    metrics: Vec<(MetricOfEntity, Expr, Relation, Expr)>,
}

/// The dimension sources that `fields` reach by `path`'s two roles. dbt joins the first hop anew
/// for each, which shows only if its key, taken on trust, is not unique after all.
fn forks<'m>(path: &[Hop<'m>], fields: &[Field<'m>]) -> Vec<Hop<'m>> {
    let [first, second, ..] = path else { return Vec::new() };
    let mut forks = Vec::new();
    if first.source.entity().is_some_and(|entity| entity.assume_unique) {
        for field in fields {
            if let [a, b, ..] = &field.hops[..]
                && a == first
                && b.role.name == second.role.name
                && !forks.contains(b)
            {
                forks.push(*b);
            }
        }
    }
    forks
}

/// Whether the rewriter's joins to `field` would differ from dbt's.
fn is_unusual<'m>(field: &Field<'m>, fields: &[Field<'m>]) -> bool {
    let is_partitioned =
        |hop: &Hop<'_>| hop.source.entity().is_some_and(|entity| !entity.partitions.is_empty());
    field.hops.iter().any(is_partitioned) || forks(&field.hops, fields).len() > 1
}

impl<'s, 'm> Joined<'s, 'm> {
    pub(super) fn new(
        speller: &'s Speller<'m>,
        source: &'m Source,
        ask: &Ask,
        kind: JoinKind,
        spine_time: Option<Expr>,
    ) -> Self {
        let (joins, fields) = (Joins::new(source, Level::Magic), speller.fields(source, ask));
        Self { speller, source, joins, kind, fields, spine_time, metrics: Vec::new() }
    }

    pub(super) fn term(&mut self, term: &Term) -> Expr {
        let names = self.speller.names;
        let is_time = match self.kind {
            JoinKind::Full => term.path == METRIC_TIME,
            _ => names.is_time(term, &[self.source]),
        };
        if let (Some(time), true) = (&self.spine_time, is_time) {
            return term.of(time.clone());
        }
        let Some(field) = names.field(self.source, &term.path) else {
            return self.joins.selected(term.spelt_as(&term.path));
        };
        let shares_unusual_join = self.fields.iter().any(|other| {
            other.hops.first() == field.hops.first() && is_unusual(other, &self.fields)
        });
        if self.kind != JoinKind::Full && !shares_unusual_join {
            return self.joins.selected(term.spelt_as(&field.name()));
        }
        let forks = forks(&field.hops, &self.fields);
        let copy = forks.iter().position(|fork| Some(fork) == field.hops.get(1));
        term.of(self.joins.field(&field, copy.unwrap_or(0)))
    }

    pub(super) fn condition(&mut self, condition: &Condition) -> Result<Expr> {
        condition.spelt(|operand| match operand {
            Operand::Term(term) => Ok(self.term(term)),
            Operand::Metric(metric) => self.metric(metric),
        })
    }

    fn metric(&mut self, metric: &MetricOfEntity) -> Result<Expr> {
        if let Some((_, value, ..)) = self.metrics.iter().find(|(joined, ..)| joined == metric) {
            return Ok(value.clone());
        }
        let alias = format!("metric/{}", self.metrics.len() + 1);
        let (key, value, values) = self.speller.by_entity(metric, &alias)?;
        let same = Expr::form("a = b", [self.term(&metric.entity), key]);
        self.metrics.push((metric.clone(), value.clone(), values, same));
        Ok(value)
    }

    pub(super) fn into_relation(self) -> Relation {
        let join = |from: Relation, (.., values, same): (_, _, _, _)| {
            from.join(self.kind, values, Some(same))
        };
        self.metrics.into_iter().fold(self.joins.into_relation(self.kind), join)
    }
}

impl<'m> Speller<'m> {
    fn fields(&self, source: &'m Source, ask: &Ask) -> Vec<Field<'m>> {
        let terms = ask.keys.iter().chain(ask.conditions.iter().flat_map(Condition::terms));
        terms.filter_map(|term| self.names.field(source, &term.path)).collect()
    }

    /// Whether `ask` of a simple metric takes [`Self::events`].
    pub(super) fn needs_events(&self, metric: &'m Metric, source: &'m Source, ask: &Ask) -> bool {
        let fields = self.fields(source, &ask.and(self.own_conditions(metric)));
        ask.conditions.iter().any(Condition::has_metric)
            || fields.iter().any(|field| is_unusual(field, &fields))
            || (metric.request.last_touch_per.is_some() && !ask.conditions.is_empty())
    }

    pub(super) fn events(
        &self,
        metric: &'m Metric,
        simple: &Simple<'m>,
        source: &'m Source,
        ask: &Ask,
        along: Option<Along<'_>>,
    ) -> Result<Rows> {
        if self.names.restriction.hides_columns(source) {
            let name = &metric.name;
            let message = format!("this request reads the rows of `{name}`, which a policy hides");
            return Err(Error::invalid(message).help("query the metric with AGG in MinervaSQL"));
        }
        let last_touch = metric.request.last_touch_per.as_ref();
        // The touch that `where` marks may be filtered out, so the last is found anew.
        let own = if last_touch.is_some() { &[][..] } else { &simple.conditions };
        let ask = &ask.and(own.iter().filter_map(|it| self.own_condition(it, source)));
        let unit = Unit::of_sources(&[source]).unwrap_or(Unit::DAY);
        let tick = along.map(|_| column(SPINE, &Term::time(unit)));
        let mut joined = Joined::new(self, source, ask, JoinKind::Left, tick.clone());
        let time = joined.joins.selected(Expr::column(METRIC_TIME));

        let mut items = key_items(&ask.keys, |key| joined.term(key));
        let mut conditions: Vec<_> =
            ask.conditions.iter().map(|it| joined.condition(it)).collect::<Result<_>>()?;
        let others = own.iter().filter(|it| self.own_condition(it, source).is_none());
        conditions.extend(others.map(|condition| joined.joins.own(condition)));
        let mut value = simple.aggregates.clone();
        value.replace(&mut |node| {
            let ExprKind::Aggregate(_) = node.kind else { return None };
            let mut aggregate = node.clone();
            for part in aggregate.children_mut() {
                if part.find(ExprKind::reads_row).is_some() {
                    let name = format!("__{}", items.len() + 1);
                    items.push(Item::named(joined.joins.own(part), &name));
                    *part = Expr::qualified(EVENTS, &name);
                }
            }
            Some(aggregate)
        });
        items.push(Item::named(time.clone(), "__time"));

        let qualify = match (last_touch, simple.pick) {
            (Some(conversion), _) => {
                let conversion = joined.joins.own(&Expr::column(conversion));
                Some(is_first(vec![conversion], time.clone(), true))
            }
            (None, Some((latest, per))) => {
                let bucket = self.finest_time(ask, &[source]).map(|key| joined.term(key));
                let per = per.iter().map(|name| joined.term(&Term::whole(&name.text)));
                let extreme = if latest { AggregateFunction::Max } else { AggregateFunction::Min };
                let extreme = WindowFunction::Aggregate(Aggregate::of(extreme, vec![time.clone()]));
                let extreme = extreme.over(bucket.into_iter().chain(per).collect(), None);
                Some(time.clone().binary(BinaryOp::Eq, extreme))
            }
            (None, None) => None,
        };

        let mut from = joined.into_relation();
        if let Some((along, tick)) = along.zip(tick) {
            let picks = ask.conditions.iter().filter(|it| self.is_on_time(it, &[source]));
            let spine = self.spine(&[Term::time(unit)], &picks.collect::<Vec<_>>())?;
            let time = unit.truncate(time);
            let (spine, matches) = match along {
                Along::Offset(offset) => {
                    let (spine, shown) = self.shown(spine, &Term::time(unit), offset)?;
                    (spine, Expr::form("a = b", [shown, time]))
                }
                Along::Window(window) => (spine, in_window(time, tick.clone(), window)),
            };
            from = spine.join(JoinKind::Inner, from, Some(matches));
            if let Along::Offset(Offset::ToStart(_)) = along {
                conditions.extend(self.opens_bucket(&tick, ask, source));
            }
        }
        let events = Select { filter: Expr::all(conditions), qualify, ..Select::of(items, from) };
        let select = grouped(Relation::subquery(events, EVENTS), EVENTS, &ask.keys);
        Ok(Rows::new(select, or_else(value, metric.if_null.as_ref())))
    }

    /// Every tick of a month shows the same first one, so a bucket counts only its own first tick.
    fn opens_bucket(&self, tick: &Expr, ask: &Ask, source: &'m Source) -> Option<Expr> {
        let buckets = ask.keys.iter().filter(|key| self.names.is_time(key, &[source]));
        let opens = |unit: Unit| Expr::form("a = b", [unit.truncate(tick.clone()), tick.clone()]);
        Expr::any(buckets.filter_map(Term::unit).map(opens))
    }
}

fn in_window(time: Expr, tick: Expr, window: &TimeFunction) -> Expr {
    match window {
        TimeFunction::Rolling(length) => {
            Expr::form("a <= b AND a > b - c", [time, tick, Expr::interval(*length)])
        }
        TimeFunction::Cumulative(Some(grain)) => {
            let start = Unit::Whole(*grain).truncate(tick.clone());
            Expr::form("a <= b AND a >= c", [time, tick, start])
        }
        _ => Expr::form("a <= b", [time, tick]),
    }
}
