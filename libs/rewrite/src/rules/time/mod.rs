//! Writes the SELECT that aggregates one source under `SHIFT`, `ROLLING` and their kin.
//!
//! The events are first aggregated into [`cells`]: the coarsest buckets that still tell all that
//! the query needs. That is an ordinary scan of just the times in [`reach`], which a rollup can
//! serve. Each feature then adds a layer over the cells, and the last layer merges them into groups.

mod calendar;
mod cells;
mod fill;
mod pick;
mod reach;
mod rows;
mod shift;
mod windows;

use noctua_model::Source;
use noctua_sql::{
    Error, ErrorKind, Grain, Interval, Span, Type,
    ast::{Expr, ExprKind, GroupBy, Ident, Item, Select, TimeFunction},
};
use noctua_time::{Axis, TimeSet, bucket_of, is_metric_time, metric_time, step_keeps, uses_time};

use self::{cells::Cells, pick::Pick, rows::Rows};
use super::watermark;
use crate::{Result, context::Context, magic::Magic};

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
}

impl Stage {
    fn is_window(&self) -> bool {
        matches!(self, Self::Rolling(_) | Self::Cumulative(_))
    }

    /// Whether it treats all the events in a bucket of `grain` alike.
    fn keeps(&self, grain: Grain) -> bool {
        match self {
            Self::Shift(by) | Self::Rolling(by) => step_keeps(grain, *by),
            Self::ShiftPeriods(..) => grain <= Grain::Day,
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
        Ok(inner)
    }

    /// The SELECT for `grouping` under this treatment. `sources` are all of the query's.
    pub(super) fn apply<'m>(
        &self,
        grouping: Grouping<'m>,
        sources: &[&'m Source],
        cx: &Context<'m>,
    ) -> Result<Select> {
        if *self == Self::default() {
            return Ok(grouping.into_select());
        }
        let placed = |error: Error| if error.span.is_some() { error } else { error.at(self.span) };
        self.lower(grouping, sources, cx).map_err(placed)
    }

    fn lower<'m>(
        &self,
        mut grouping: Grouping<'m>,
        sources: &[&'m Source],
        cx: &Context<'m>,
    ) -> Result<Select> {
        let (_, own) = cx.time(grouping.source)?;
        if self.fills {
            return fill::fill(grouping, sources, own, cx);
        }
        let leaves_dates = |stage: &Stage| matches!(stage, Stage::Shift(by) if by.micros != 0);
        let axis = match own.ty {
            Type::Date if self.stages.iter().any(leaves_dates) => own.of(Type::Timestamp),
            _ => own,
        };
        let by_day = grouping.is_by_day();
        let last_window = self.stages.iter().rposition(Stage::is_window);
        let (outer, inner) = self.stages.split_at(last_window.map_or(0, |at| at + 1));

        let rows = match last_window {
            Some(_) => Some(Rows::take_from(&mut grouping, "a window", axis, cx)?),
            None => {
                grouping.conditions.extend(watermark::cut(axis, cx));
                None
            }
        };
        if let (None, None, Some(moves)) = (&rows, &self.pick, shift::plain_moves(inner, by_day)) {
            return Ok(shift::substitute(grouping, &moves, own.ty));
        }
        let times = match &rows {
            Some(rows) => reach::of_windows(rows, outer, axis),
            None => {
                let times = axis.take_times(&mut grouping.conditions);
                grouping.conditions.extend(axis.condition(&metric_time(), &times));
                times
            }
        };
        let grain = self.cell_grain(&grouping, rows.as_ref(), axis);
        let times = reach::before_shifts(times, inner, axis);
        let times = grain.map_or(times.clone(), |grain| own.widen(grain, &times));
        self.layers(grouping, Plan { own, grain, times, rows, outer, inner, by_day }, sources, cx)
    }

    /// The coarsest grain whose buckets nothing tells apart within. None means single times.
    fn cell_grain(
        &self,
        grouping: &Grouping<'_>,
        rows: Option<&Rows>,
        axis: Axis,
    ) -> Option<Grain> {
        Grain::ALL.iter().rev().copied().find(|&grain| {
            self.stages.iter().all(|stage| stage.keeps(grain))
                && grouping.exprs().all(|expr| axis.is_steady(expr, grain))
                && rows.is_none_or(|rows| rows.end_on(grain))
        })
    }

    fn layers<'m>(
        &self,
        mut grouping: Grouping<'m>,
        plan: Plan<'_>,
        sources: &[&'m Source],
        cx: &Context<'m>,
    ) -> Result<Select> {
        let (timed, untimed): (Vec<_>, Vec<_>) =
            std::mem::take(&mut grouping.conditions).into_iter().partition(uses_time);
        let is_steady =
            self.pick.is_none() && !grouping.aggregates.iter().any(|(a, _)| uses_time(a));
        let mut builder = cells::Builder::new(&grouping);
        let mut picking = self
            .pick
            .as_ref()
            .map(|pick| pick.start(&mut builder, grouping.source, cx))
            .transpose()?;
        for (aggregate, _) in &mut grouping.aggregates {
            let ExprKind::Aggregate(call) = &mut aggregate.kind else { continue };
            let chosen =
                picking.as_mut().map(|picking| picking.chosen(call.filter.take(), &mut builder));
            *aggregate = builder.merged(call, chosen).placed_at(aggregate.span);
        }
        let mut buckets = Vec::new();
        for (key, _) in &mut grouping.keys {
            let is_timed = uses_time(key);
            match &plan.rows {
                Some(_) if is_timed => *key = cells::column(&rows::key_name(buckets.len())),
                _ => builder.lift(key),
            }
            buckets.extend(is_timed.then(|| key.clone()));
        }
        let mut timed = Expr::all(timed);
        timed.iter_mut().for_each(|condition| builder.lift(condition));

        let conditions = plan.own.condition(&metric_time(), &plan.times).into_iter().chain(untimed);
        let mut cells: Cells =
            builder.finish(grouping.source, plan.own, plan.grain, Expr::all(conditions));
        for stage in plan.inner.iter().rev() {
            cells = match stage {
                Stage::ShiftPeriods(count, grain) => {
                    calendar::shift(cells, *count, grain, plan.by_day, cx)?
                }
                Stage::Shift(by) if by.months != 0 && plan.by_day => shift::day_by_day(cells, *by),
                Stage::Shift(by) => shift::forwards(cells, *by),
                Stage::Rolling(_) | Stage::Cumulative(_) => cells,
            };
        }
        if let Some(rows) = &plan.rows {
            let extent = reach::extent(grouping.source, &plan.times, &self.stages);
            let spine = rows.select(cells.local, Some(extent), sources, cx)?;
            cells = windows::spread(cells, spine, rows, plan.outer, is_steady)?;
        }
        if let Some(picking) = picking {
            cells = picking.mark(cells.filtered(timed.take()), buckets);
        }
        grouping.conditions.extend(timed);
        Ok(Select { from: Some(cells.into_relation()), ..grouping.into_select() })
    }
}

/// How a treatment is carried out on cells.
struct Plan<'t> {
    /// The axis of the source's own time.
    own: Axis,
    grain: Option<Grain>,
    /// The events that are read.
    times: TimeSet,
    /// The rows of the windows, if there are any.
    rows: Option<Rows>,
    /// The stages down to the innermost window, which bear on the rows.
    outer: &'t [Stage],
    /// The shifts inside those, which move the cells.
    inner: &'t [Stage],
    by_day: bool,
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
