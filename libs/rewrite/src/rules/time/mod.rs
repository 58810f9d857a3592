//! Writes the SELECT that aggregates one source under `SHIFT`, `ROLLING` and their kin.
//!
//! The events are first aggregated into [`cells`]: the coarsest buckets that still tell all that
//! the query needs. That is an ordinary scan of just the times in [`reach`], which a rollup can
//! serve. Each feature then adds a layer over the cells, and the last layer merges them into groups.

mod calendar;
mod cells;
mod fill;
mod horizon;
mod layers;
mod pick;
mod plan;
mod reach;
mod rows;
mod shift;
mod ticks;
mod windows;

use noctua_model::Source;
use noctua_sql::{
    Error, ErrorKind, Grain, Interval, Span,
    ast::{Expr, GroupBy, Ident, Item, Literal, Query, Select, TimeFunction},
};
use noctua_time::{bucket_of, is_metric_time, step_keeps};

pub(super) use self::horizon::Horizon;
use self::{horizon::DUE, pick::Pick};
use crate::{Result, context::Context, magic::Magic};

/// The deepest nest of shifts and windows.
const MAX_STAGES: usize = 16;

/// The longest shift or window.
const MAX_YEARS: i32 = 1000;

/// One source's aggregates by group, with every name spelt in full.
pub(super) struct Grouping<'m> {
    pub(super) source: &'m Source,
    /// Each with its column's name.
    pub(super) keys: Vec<(Expr, String)>,
    /// Each with its column's name.
    pub(super) aggregates: Vec<(Expr, String)>,
    /// What WHERE asks.
    pub(super) conditions: Vec<Expr>,
}

impl Grouping<'_> {
    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.keys.iter().chain(&self.aggregates).map(|(expr, _)| expr).chain(&self.conditions)
    }

    fn into_select(self) -> Select {
        let group_by = GroupBy::first(self.keys.len());
        let named = self.keys.into_iter().chain(self.aggregates);
        let mut items: Vec<_> = named.map(|(expr, name)| Item::named(expr, &name)).collect();
        if items.is_empty() {
            // HAVING alone makes one group of all the rows.
            items.push(Item::named(Expr::count_rows(), "count"));
        }
        let filter = Expr::all(self.conditions);
        Select { filter, group_by, ..Select::of(items, Magic::Source(self.source).relation()) }
    }

    /// Whether the finest time grain that is grouped by is a day or less.
    fn is_by_day(&self) -> bool {
        let is_daily = |node: &Expr| {
            bucket_of(node)
                .is_some_and(|(grain, time)| grain <= Grain::Day && is_metric_time(&time.kind))
        };
        self.keys.iter().any(|(key, _)| is_metric_time(&key.kind) || key.nodes().any(is_daily))
    }
}

/// What is done to the time of a source's events.
#[derive(Clone, Default)]
pub(super) struct Treatment {
    /// Outermost first.
    stages: Vec<Stage>,
    pick: Option<Pick>,
    /// Whether this gives only groups, one for every time bucket.
    fills: bool,
    /// Where it is asked for.
    span: Span,
}

#[derive(Clone, PartialEq)]
enum Stage {
    /// By months alone, or by days and less.
    Shift(Interval),
    ShiftPeriods(i32, Ident),
    Rolling(Interval),
    Cumulative(Option<Grain>),
    CumulativeInPeriod(Ident),
}

impl Stage {
    fn is_window(&self) -> bool {
        matches!(self, Self::Rolling(_) | Self::Cumulative(_) | Self::CumulativeInPeriod(_))
    }

    /// Whether it treats all the events in a bucket of `grain` alike.
    fn keeps(&self, grain: Grain) -> bool {
        match self {
            Self::Shift(by) | Self::Rolling(by) => step_keeps(grain, *by),
            Self::ShiftPeriods(..) | Self::CumulativeInPeriod(_) => grain <= Grain::Day,
            Self::Cumulative(restart) => restart.is_none_or(|restart| grain.nests_in(restart)),
        }
    }
}

impl PartialEq for Treatment {
    fn eq(&self, other: &Self) -> bool {
        (&self.stages, &self.pick, self.fills) == (&other.stages, &other.pick, other.fills)
    }
}

impl Treatment {
    pub(super) fn filling(span: Span) -> Self {
        Self { fills: true, span, ..Self::default() }
    }

    /// The treatment of what stands inside `function`.
    pub(super) fn within(&self, function: &TimeFunction, span: Span) -> Result<Self> {
        let mut inner = Self { span, ..self.clone() };
        let placed = |error: Error| error.at(span);
        match function {
            TimeFunction::Shift(by) => {
                check_size(*by).map_err(placed)?;
                let parts = [
                    Interval { months: 0, ..*by },
                    Interval { months: by.months, ..Interval::default() },
                ];
                inner.stages.extend(
                    parts.into_iter().filter(|by| *by != Interval::default()).map(Stage::Shift),
                );
            }
            TimeFunction::ShiftPeriods(count, grain) => {
                inner.stages.push(Stage::ShiftPeriods(*count, grain.clone()))
            }
            TimeFunction::Rolling(length) => {
                check_length(*length, "ROLLING").map_err(placed)?;
                inner.stages.push(Stage::Rolling(*length));
            }
            TimeFunction::Cumulative(restart) => inner.stages.push(Stage::Cumulative(*restart)),
            TimeFunction::CumulativeInPeriod(grain) => {
                inner.stages.push(Stage::CumulativeInPeriod(grain.clone()))
            }
            TimeFunction::Earliest(per) | TimeFunction::Latest(per) => {
                let pick =
                    Pick { latest: matches!(function, TimeFunction::Latest(_)), per: per.clone() };
                if inner.pick.replace(pick).is_some() {
                    return Err(placed(Error::unsupported(
                        "EARLIEST or LATEST of a semi-additive metric",
                    )));
                }
            }
            TimeFunction::Fill => {}
        }
        if inner.stages.len() > MAX_STAGES {
            let message =
                format!("shifts and windows nest more than {MAX_STAGES} deep, which is the limit");
            return Err(placed(Error::new(ErrorKind::Limit, message)));
        }
        Ok(inner)
    }

    /// The SELECT for `grouping` under this treatment.
    pub(super) fn apply<'m>(
        &self,
        grouping: Grouping<'m>,
        horizon: &Horizon<'m>,
        cx: &Context<'m>,
    ) -> Result<Query> {
        let is_plain = *self == Self::default();
        let placed = |error: Error| if error.span.is_some() { error } else { error.at(self.span) };
        let mut select = if is_plain {
            grouping.into_select()
        } else {
            plan::lower(self, grouping, horizon, cx).map_err(placed)?
        };
        if horizon.lead > 0 && select.items.iter().all(|item| item.alias() != Some(DUE)) {
            select.items.push(Item::named(Expr::literal(Literal::Boolean(true)), DUE));
        }
        if is_plain { Ok(select.into()) } else { cx.admit_select(select) }
    }
}

fn check_size(interval: Interval) -> Result<()> {
    if interval.longest() > (Interval { months: 12 * MAX_YEARS, ..Interval::default() }).longest() {
        let message = format!("{interval} is longer than {MAX_YEARS} years, which is the limit");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}

/// Refuses a window of no length, or of less.
pub(super) fn check_length(length: Interval, user: &str) -> Result<()> {
    if length == Interval::default() || length.months < 0 || length.days < 0 || length.micros < 0 {
        return Err(Error::invalid(format!(
            "{user} needs a length of time above zero, not {length}"
        )));
    }
    check_size(length)
}
