//! The rows of one metric, whatever its kind.

use noctua_model::{Metric, Source};
use noctua_sql::{
    Error, ErrorKind, Grain, Interval,
    ast::{Expr, ExprKind, GroupBy, Ident, Select},
};

use super::{
    Ask, Speller,
    condition::Condition,
    definition::{Cumulative, Input, Simple, body, filled, named, unfiltered},
    events::Along,
    rows::{self, Rows, key_items, or_else},
};
use crate::{
    Result,
    joins::magic,
    offset::Offset,
    term::{Cut, METRIC_TIME, Term, Unit},
};

/// The most terms that one metric's formula may grow to, as its inputs' formulas are put in.
const MAX_TERMS: usize = 100_000;

pub(super) fn agg(metric: &Metric) -> Expr {
    ExprKind::Metric(Ident::new(&metric.name)).at(Default::default())
}

impl<'m> Speller<'m> {
    /// The rows of `metric`, each showing the time that `offset` leads back to.
    pub(super) fn metric(
        &self,
        metric: &'m Metric,
        ask: &Ask,
        offset: Option<&Offset>,
    ) -> Result<Rows> {
        self.count_part()?;
        let sources = self.names.sources(&[metric]);
        if offset.is_some() && self.finest_time(ask, &sources).is_none() {
            return Err(needs_time(&format!("an offset of `{}`", metric.name)));
        }
        if !self.has_spine {
            return self.as_defined(metric, ask, offset);
        }
        if let Some(period_agg) = metric.request.period_agg {
            let cumulative = Cumulative::read(metric);
            let rows = cumulative.map(|it| self.cumulative(metric, &it, period_agg, ask, offset));
            return match rows.transpose()?.flatten() {
                Some(rows) => Ok(rows),
                None => self.as_defined(metric, ask, offset),
            };
        }
        let mut rows = if let (Some(simple), [source]) = (Simple::read(metric), &sources[..]) {
            self.simple(metric, &simple, source, ask, offset)?
        } else if let Some(unfilled) = filled(body(metric)).and_then(named) {
            let unfilled = self.names.metric(unfilled)?;
            let rows = self.metric(unfilled, ask, offset)?;
            let mut rows = self.fill(rows, ask, &self.own_conditions(unfilled), &sources)?;
            rows.value = or_else(rows.value, metric.if_null.as_ref());
            rows
        } else {
            match self.derived(metric, ask, offset)? {
                Some(rows) => rows,
                None => return self.as_defined(metric, ask, offset),
            }
        };
        rows.otherwise.clone_from(&metric.if_null);
        Ok(rows)
    }

    /// A metric that is none of dbt's kinds has MinervaSQL's rows.
    fn as_defined(&self, metric: &Metric, ask: &Ask, offset: Option<&Offset>) -> Result<Rows> {
        if let Some(offset) = offset {
            let sources = self.names.sources(&[metric]);
            let rows = self.as_defined(metric, &self.at_any_time(ask, &sources), None)?;
            return self.offset(rows, ask, offset, &sources);
        }
        Ok(Rows::new(self.select_all(ask)?, agg(metric)))
    }

    /// The keys and conditions of `ask` on `magic.all`.
    pub(super) fn select_all(&self, ask: &Ask) -> Result<Select> {
        self.magic_select("all", ask, |term| term.spelt_as(&term.path))
    }

    /// The keys and conditions of `ask` on `magic.<source>`.
    pub(super) fn source_select(&self, source: &'m Source, ask: &Ask) -> Result<Select> {
        self.magic_select(&source.name, ask, |term| self.on_source(term, source))
    }

    /// Shifts and windows know an event's time only as `metric_time`.
    pub(super) fn on_source(&self, term: &Term, source: &'m Source) -> Expr {
        match self.names.field(source, &term.path) {
            Some(field) if !self.names.is_time(term, &[source]) => term.spelt_as(&field.name()),
            _ => term.spelt_as(METRIC_TIME),
        }
    }

    fn magic_select(
        &self,
        table: &str,
        ask: &Ask,
        spell: impl Fn(&Term) -> Expr,
    ) -> Result<Select> {
        let conditions = ask.conditions.iter().flat_map(Condition::conjuncts);
        let conditions = conditions.map(|condition| self.for_magic(&condition, &spell));
        Ok(Select {
            filter: Expr::all(conditions.collect::<Result<Vec<_>>>()?),
            group_by: GroupBy::first(ask.keys.len()),
            ..Select::of(key_items(&ask.keys, &spell), magic(table))
        })
    }

    /// A condition of a simple metric as a request would have it, if it means the same there.
    pub(super) fn own_condition(&self, expr: &Expr, source: &'m Source) -> Option<Condition> {
        // In a source's own SQL, a bare name is first of all a column.
        let may_differ = |node: &Expr| match &node.kind {
            ExprKind::Column { name, .. } => source.member(&name.text).is_some_and(|member| {
                name.text != METRIC_TIME && member.definitions().iter().any(|it| it.expr != *node)
            }),
            _ => false,
        };
        self.defined(expr, &[source]).filter(|_| !expr.nodes().any(may_differ))
    }

    /// The conditions of a simple metric that remove the groups in which no event passes.
    pub(super) fn own_conditions(&self, metric: &'m Metric) -> Vec<Condition> {
        match (Simple::read(metric), &self.names.sources(&[metric])[..]) {
            (Some(simple), [source]) => {
                simple.conditions.iter().filter_map(|it| self.own_condition(it, source)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn simple(
        &self,
        metric: &'m Metric,
        simple: &Simple<'m>,
        source: &'m Source,
        ask: &Ask,
        offset: Option<&Offset>,
    ) -> Result<Rows> {
        let whole = ask.and(self.own_conditions(metric));
        let one_by_one = self.needs_events(metric, source, ask);
        let Some(offset) = offset else {
            if one_by_one {
                return self.events(metric, simple, source, ask, None);
            }
            let mut select = self.source_select(source, &whole)?;
            // A group has no row if none of its events is picked.
            if let ExprKind::Time(pick, _) = &body(metric).kind
                && !ask.keys.is_empty()
            {
                let picked = Expr::count_rows().wrap(|count| ExprKind::Time(pick.clone(), count));
                select.having = Some(Expr::form("a > 0", [picked]));
            }
            return Ok(Rows::new(select, agg(metric)));
        };
        let finest = self.finest_time(ask, &[source]).and_then(Term::unit);
        let is_within = |grain| finest.is_some_and(|finest| finest <= Unit::Whole(grain));
        let is_weekly = finest == Some(Unit::Whole(Grain::Week));
        // dbt moves whole buckets if they are no longer than the offset's unit, and else each day.
        let (moves_buckets, agrees_with_shift) = match offset {
            Offset::By(by) if by.months == 0 => (false, true),
            Offset::By(by) => {
                // A bucket that a filter cuts into still shows the whole of the earlier one.
                let picks = whole.conditions.iter().filter(|it| self.is_on_time(it, &[source]));
                let is_cut = picks.flat_map(Condition::terms).any(|time| time.unit() < finest);
                let moves_buckets = is_within(months_unit(*by));
                (moves_buckets, moves_buckets && !is_weekly && !is_cut)
            }
            Offset::Periods(_, grain) => {
                let period = Some(Cut::Period(grain.text.clone()));
                let is_whole = self.finest_time(ask, &[source]).is_some_and(|it| it.cut == period);
                (is_whole || finest == Some(Unit::DAY), is_whole)
            }
            Offset::ToStart(grain) => (is_within(*grain) && !is_weekly, false),
        };
        match offset.shift(agg(metric)) {
            Some(shifted) if agrees_with_shift && !one_by_one && simple.pick.is_none() => {
                let rows = Rows::new(self.source_select(source, &whole)?, shifted);
                Ok(Rows { adds_rows: true, ..rows })
            }
            _ if moves_buckets => {
                let any_time = self.at_any_time(ask, &[source]);
                let rows = self.simple(metric, simple, source, &any_time, None)?;
                self.offset(rows, ask, offset, &[source])
            }
            _ => self.events(metric, simple, source, ask, Some(Along::Offset(offset))),
        }
    }

    /// Nothing if the metric is more than a formula of inputs that a request could ask for.
    fn derived(
        &self,
        metric: &'m Metric,
        ask: &Ask,
        offset: Option<&Offset>,
    ) -> Result<Option<Rows>> {
        let (formula, shared) = unfiltered(body(metric));
        let Some(inputs) = Input::all(formula) else { return Ok(None) };
        let sources = self.names.sources(&[metric]);
        let inner = if offset.is_some() { self.at_any_time(ask, &sources) } else { ask.clone() };
        let mut parts = Vec::new();
        for input in &inputs {
            let part = self.names.metric(input.metric)?;
            let theirs = self.names.sources(&[part]);
            let more = shared.iter().chain(&input.conditions).map(|it| self.defined(it, &theirs));
            let Some(more) = more.collect::<Option<Vec<_>>>() else { return Ok(None) };
            parts.push(self.metric(part, &inner.and(more), input.offset.as_ref())?);
        }
        let adds_rows = parts.iter().any(|part| part.adds_rows);
        let (select, values) = rows::combine(parts, &ask.keys);
        let mut value = formula.clone();
        value.replace(&mut |node| {
            inputs.iter().position(|input| input.sql == node).map(|index| values[index].clone())
        });
        if value.nodes().nth(MAX_TERMS).is_some() {
            let message = format!("`{}` expands to more than {MAX_TERMS} terms", metric.name);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let rows = Rows { adds_rows, ..Rows::new(select, or_else(value, metric.if_null.as_ref())) };
        match offset {
            Some(offset) => self.offset(rows, ask, offset, &sources).map(Some),
            None => Ok(Some(rows)),
        }
    }
}

/// The longest unit that an interval of months is a whole number of.
fn months_unit(interval: Interval) -> Grain {
    match interval.months {
        months if months % 12 == 0 => Grain::Year,
        months if months % 3 == 0 => Grain::Quarter,
        _ => Grain::Month,
    }
}

pub(super) fn needs_time(what: &str) -> Error {
    Error::invalid(format!("{what} needs metric_time among the groups"))
        .help("group by metric_time, or by a grain of it such as metric_time__month")
}
