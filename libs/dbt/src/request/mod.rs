//! A request of `mf query`, spelt as MinervaSQL.
//!
//! Most are one SELECT of `AGG`s. But dbt's rows are not always MinervaSQL's: a metric's filter
//! removes groups, and a time spine adds them. So each metric is selected with its own filters in
//! WHERE, and plain SQL around those SELECTs joins them to the spine and to each other.

mod condition;
mod cumulative;
mod definition;
mod events;
mod metrics;
mod range;
mod rows;
mod spine;
mod values;

use std::cell::Cell;

use noctua_model::{Metric, Model, Restriction, Source};
use noctua_sql::{
    Error, ErrorKind,
    ast::{Expr, Item, OrderBy, Paging, Query, Select},
};

use self::condition::Condition;
use crate::{
    Result,
    names::{Names, usual_unit},
    template,
    term::{Term, Unit},
};

/// What `mf query` takes, with its meaning.
#[derive(Clone, Debug, Default)]
pub struct MetricQuery {
    /// The names of metrics. With none, the request lists the values of its groups.
    pub metrics: Vec<String>,
    /// Such as `metric_time__month` or `listing__country`.
    pub group_by: Vec<String>,
    /// Conditions that must all hold, with templates such as `{{ Dimension('listing__country') }}`.
    pub filters: Vec<String>,
    /// The first date or time to include, in ISO 8601.
    pub start_time: Option<String>,
    /// The last one.
    pub end_time: Option<String>,
    /// Names of metrics or groups. A `-` before one sorts it in descending order.
    pub order_by: Vec<String>,
    /// The most rows to give.
    pub limit: Option<u64>,
}

/// The most metrics and parts of metrics that one request may take apart.
const MAX_PARTS: usize = 2_000;

/// The rows that are asked of a metric.
#[derive(Clone, Default)]
struct Ask {
    keys: Vec<Term>,
    conditions: Vec<Condition>,
}

impl Ask {
    fn and(&self, more: impl IntoIterator<Item = Condition>) -> Self {
        let mut ask = self.clone();
        for condition in more {
            if !ask.conditions.contains(&condition) {
                ask.conditions.push(condition);
            }
        }
        ask
    }
}

struct Speller<'m> {
    names: Names<'m>,
    /// Whether the model has a time spine, as every imported one does. Without one, its metrics
    /// were written for MinervaSQL, and keep that meaning.
    has_spine: bool,
    parts: Cell<usize>,
}

impl Speller<'_> {
    fn count_part(&self) -> Result<()> {
        self.parts.set(self.parts.get() + 1);
        if self.parts.get() <= MAX_PARTS {
            return Ok(());
        }
        let message = format!("the request's metrics have more than {MAX_PARTS} parts in all");
        Err(Error::new(ErrorKind::Limit, message).help("ask for fewer at once"))
    }
}

impl MetricQuery {
    /// The MinervaSQL that answers this. Its columns are the groups and then the metrics.
    pub fn to_sql(&self, model: &Model, restriction: &Restriction) -> Result<String> {
        let has_spine = Unit::all().any(|unit| model.source(&unit.spine_name()).is_some());
        let names = Names { model, restriction };
        let speller = Speller { names, has_spine, parts: Cell::new(0) };
        let groups = self.group_by.iter().map(|group| Ok(template::item(group)?.name));
        let groups = groups.collect::<Result<Vec<_>>>()?;
        let filters = self.filters.iter().map(|filter| template::condition(filter));
        let filters = filters.collect::<Result<Vec<_>>>()?;
        let mut metrics: Vec<&Metric> = Vec::new();
        for name in &self.metrics {
            let metric = names.metric(&name.trim().to_lowercase())?;
            if metrics.iter().all(|other| other.name != metric.name) {
                metrics.push(metric);
            }
        }

        let sources = match metrics[..] {
            [] => Vec::from_iter(speller.holder(&groups, &filters)?),
            _ => names.sources(&metrics),
        };
        let usual = |metric: &&Metric| {
            usual_unit(metric.request.default_grain.map(Unit::Whole), &names.sources(&[*metric]))
        };
        let usual = metrics.iter().map(usual).max().unwrap_or(Unit::DAY);
        let timed: &[&Source] = if metrics.is_empty() { &[] } else { &sources };
        let term = |name: &str| {
            let term = names.term(name, &sources)?;
            let cut_by = if names.is_time(&term, &[]) { timed } else { &sources };
            names.cut(term, cut_by, usual)
        };
        let mut ask = Ask::default();
        for group in &groups {
            let key = term(group)?;
            if !ask.keys.contains(&key) {
                ask.keys.push(key);
            }
        }
        for filter in filters {
            ask.conditions.push(speller.condition(filter, &term)?);
        }
        ask.conditions.extend(range::conditions(self, &ask.keys, timed)?);

        let mut select = match metrics[..] {
            [] => speller.values(sources.first().copied(), &ask)?,
            _ => speller.select(&metrics, &ask)?,
        };
        let order = |item: &String| order(item, &metrics, &ask.keys, names, &sources);
        let order_by = self.order_by.iter().map(order).collect::<Result<_>>()?;
        select.paging = Paging { order_by, limit: self.limit, offset: None };
        Ok(Query::from(select).to_string())
    }
}

impl<'m> Speller<'m> {
    fn select(&self, metrics: &[&'m Metric], ask: &Ask) -> Result<Select> {
        let each = metrics.iter().map(|metric| self.metric(metric, ask, None));
        let (mut select, values) = rows::combine(each.collect::<Result<_>>()?, &ask.keys);
        let named = |(value, metric): (_, &&Metric)| Item::named(value, &metric.name);
        select.items.extend(values.into_iter().zip(metrics).map(named));
        Ok(select)
    }
}

/// One item of `--order`. A time may be named without its grain. NULLs come last either way.
fn order<'m>(
    item: &str,
    metrics: &[&Metric],
    keys: &[Term],
    names: Names<'m>,
    sources: &[&'m Source],
) -> Result<OrderBy> {
    let reversed = item.trim().strip_prefix('-');
    let written = template::item(reversed.unwrap_or(item))?;
    let outputs = keys.iter().map(Term::to_string).chain(metrics.iter().map(|m| m.name.clone()));
    let outputs: Vec<_> = outputs.collect();
    let by_path = || {
        let term = names.term(&written.name, sources).ok()?;
        let is_it = |key: &Term| *key == term || (term.cut.is_none() && key.path == term.path);
        let matching = keys.iter().enumerate().filter(|(_, key)| is_it(key));
        matching.min_by_key(|(_, key)| &key.cut).map(|(index, _)| index)
    };
    let index = outputs.iter().rposition(|name| *name == written.name).or_else(by_path);
    let index = index.ok_or_else(|| {
        Error::invalid(format!("cannot order by `{}`, which is not asked for", written.name))
            .help(format!("order by one of {}", outputs.join(", ")))
    })?;
    let descending = reversed.is_some() || written.descending;
    Ok(OrderBy { expr: Expr::number(index + 1), descending, nulls_first: false })
}
