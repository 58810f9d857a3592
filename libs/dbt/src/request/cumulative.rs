//! Cumulative metrics. dbt works a window out for each of its source's finest buckets, up to the
//! end of the spine, and gives a coarser group the first, the last or the average of those.

use noctua_model::{Metric, PeriodAgg, Source};
use noctua_sql::{
    AggregateFunction, Type,
    ast::{Aggregate, BinaryOp, Expr, Item, JoinKind, Literal, Relation, Select, TimeFunction},
};

use super::{
    Ask, Speller,
    condition::Condition,
    definition::{Cumulative, Simple},
    events::Along,
    metrics::needs_time,
    rows::{Rows, VALUE, column, grouped, key_items, or_else},
    spine::{ROWS, SPINE},
};
use crate::{
    Result,
    joins::{is_first, magic},
    offset::Offset,
    term::{METRIC_TIME, Term, Unit},
};

impl<'m> Speller<'m> {
    /// Nothing if the window is not over a simple metric that a request could ask for.
    pub(super) fn cumulative(
        &self,
        metric: &'m Metric,
        cumulative: &Cumulative<'m>,
        period_agg: PeriodAgg,
        ask: &Ask,
        offset: Option<&Offset>,
    ) -> Result<Option<Rows>> {
        let of = self.names.metric(cumulative.of)?;
        let sources = &self.names.sources(&[of])[..];
        let own = cumulative.conditions.iter().map(|it| self.defined(it, sources));
        let (Some(simple), [source], Some(own)) =
            (Simple::read(of), sources, own.collect::<Option<Vec<_>>>())
        else {
            return Ok(None);
        };
        let ask = ask.and(own);
        let is_timed = self.finest_time(&ask, sources).is_some();
        if !is_timed && *cumulative.window != TimeFunction::Cumulative(None) {
            return Err(needs_time(&format!("`{}`", metric.name)));
        }
        let is_time = |term: &Term| self.names.is_time(term, sources);
        let picks_times = |it: &Condition| it.bound.is_none() && it.terms().any(is_time);
        if !is_timed && !ask.conditions.iter().any(picks_times) {
            let rows = self.metric(of, &ask, None)?;
            let value = or_else(rows.value, metric.if_null.as_ref());
            return Ok(Some(Rows::new(rows.select, value)));
        }

        let unit = Unit::of_sources(sources).unwrap_or(Unit::DAY);
        let asked = ask.keys.iter().find(|key| is_time(key) && key.unit() == Some(unit));
        let time = asked.cloned().unwrap_or_else(|| Term::time(unit));
        let mut fine = ask.clone();
        fine.keys.extend(asked.is_none().then(|| time.clone()));
        let windows = |ask: &Ask| {
            let ask = Ask {
                keys: ask.keys.clone(),
                conditions: ask.conditions.iter().flat_map(Condition::conjuncts).collect(),
            };
            let is_mixed = |it: &Condition| it.terms().any(is_time) && !it.is_only_of(is_time);
            let own = self.own_conditions(of);
            if self.needs_events(of, source, &ask)
                || simple.pick.is_some()
                || ask.conditions.iter().any(is_mixed)
                || own.iter().any(|it| it.terms().any(is_time))
            {
                return self.events(
                    of,
                    &simple,
                    source,
                    &ask,
                    Some(Along::Window(cumulative.window)),
                );
            }
            self.windows(cumulative, source, &ask.and(own), &time)
        };
        let mut rows = match offset {
            None => windows(&fine)?,
            Some(offset) => {
                // dbt works windows out only from the start time, even those that it then moves.
                let bounds = fine.conditions.iter().filter(|it| it.bound.is_some()).cloned();
                let unmoved = windows(&self.at_any_time(&fine, sources).and(bounds))?;
                self.offset(unmoved, &fine, offset, sources)?
            }
        };
        if cumulative.is_filled && is_timed {
            rows = self.fill(rows, &fine, &self.own_conditions(of), sources)?;
        }
        rows.value = or_else(rows.value, metric.if_null.as_ref());
        Ok(Some(match (asked, is_timed) {
            (Some(_), _) => rows,
            (None, true) => coarsened(rows, &ask.keys, &time, period_agg),
            // The times that a filter picks are not told apart, so dbt adds them up.
            (None, false) => {
                let sum = Expr::form("SUM(a)", [Expr::qualified(ROWS, VALUE)]);
                Rows::new(grouped(rows.into_relation(ROWS), ROWS, &ask.keys), sum)
            }
        }))
    }

    /// The window at each `time` of the spine at which it holds events.
    fn windows(
        &self,
        cumulative: &Cumulative<'m>,
        source: &'m Source,
        ask: &Ask,
        time: &Term,
    ) -> Result<Rows> {
        let sources = &[source];
        let mut inner = self.at_any_time(ask, sources);
        inner.keys.retain(|key| key == time || !self.names.is_time(key, sources));
        // With no upper bound, MinervaSQL's rows stop at the newest event. A window that forgets
        // can be given a far one. One that never does keeps its last value from there on.
        let has_end = ask.conditions.iter().any(|it| it.bound == Some(BinaryOp::LtEq));
        let runs_on = !has_end && *cumulative.window == TimeFunction::Cumulative(None);
        if !runs_on {
            inner.conditions.extend(ask.conditions.iter().filter(|it| it.bound.is_some()).cloned());
        }
        if !runs_on && !has_end {
            let far = Expr::literal(Literal::Typed(Type::Date, "3000-01-01".into()));
            inner.conditions.push(Condition::bound(Term::whole(METRIC_TIME), BinaryOp::Lt, far));
        }
        let rows = Rows::new(self.source_select(source, &inner)?, cumulative.sql.clone());

        let (mut spine, mut shown) = (self.spine_for(ask, sources)?, column(SPINE, time));
        if runs_on {
            let newest = Expr::form("MAX(a)", [time.spelt_as(METRIC_TIME)]);
            let newest = Select::of(vec![Item::named(newest, "time")], magic(&source.name));
            spine = spine.join(JoinKind::Inner, Relation::subquery(newest, "newest"), None);
            shown = Expr::form("LEAST(a, b)", [shown, Expr::qualified("newest", "time")]);
        }
        let same = Expr::form("a = b", [shown, column(ROWS, time)]);
        let joined = spine.join(JoinKind::Inner, rows.into_relation(ROWS), Some(same));
        Ok(self.spined(joined, ask, sources))
    }
}

/// One row for each value of `keys`, from rows that `time` tells apart.
fn coarsened(rows: Rows, keys: &[Term], time: &Term, period_agg: PeriodAgg) -> Rows {
    let (from, value) = (rows.into_relation(ROWS), Expr::qualified(ROWS, VALUE));
    if period_agg == PeriodAgg::Average {
        let average = Aggregate::of(AggregateFunction::Avg, vec![value]);
        return Rows::new(grouped(from, ROWS, keys), average.into());
    }
    let group = keys.iter().map(|key| column(ROWS, key)).collect();
    let is_picked = is_first(group, column(ROWS, time), period_agg == PeriodAgg::Last);
    let select = Select::of(key_items(keys, |key| column(ROWS, key)), from);
    Rows::new(Select { qualify: Some(is_picked), ..select }, value)
}
