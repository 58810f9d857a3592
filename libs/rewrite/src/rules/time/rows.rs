//! The time buckets that get a row whether or not they hold events, and where each ends.
//!
//! Time is stepped through in ticks, the coarsest buckets that every key and condition on time is
//! the same within. A row is the ticks that share their keys, and stays if any of them passes.

use noctua_model::Source;
use noctua_sql::{
    AggregateFunction, Error, Grain, Interval, Type,
    ast::{
        Aggregate, BinaryOp, Expr, ExprKind, GroupBy, Item, Query, Relation, Select, WindowFunction,
    },
};
use noctua_time::{
    Axis, Moment, TimeRange, TimeSet, Written, at_time, bucket_of, is_metric_time, metric_time,
    uses_time,
};

use super::{
    Grouping,
    reach::{Extent, LONGEST_PERIOD},
};
use crate::{Result, context::Context, magic::Magic, rules::watermark};

/// The column that holds a row's end.
pub(super) const END: &str = "__end";

/// With more ticks than this, it pays to look where the events begin and end.
const FEW_TICKS: i64 = 10_000;

/// The column that holds one of a row's keys on time.
pub(super) fn key_name(index: usize) -> String {
    format!("__key_{}", index + 1)
}

pub(super) struct Rows {
    axis: Axis,
    /// The keys on time.
    pub(super) keys: Vec<Expr>,
    /// The finest of their grains, unless that is a calendar's.
    bucket: Option<Grain>,
    pub(super) tick: Grain,
    /// The times that pass WHERE and the watermark.
    times: TimeSet,
    /// What else WHERE asks of time.
    conditions: Vec<Expr>,
    /// Whether WHERE has an upper bound. Without one, rows end with the events.
    is_bounded: bool,
}

impl Rows {
    /// Takes the conditions on time out of `grouping`, since they pick rows and not events.
    pub(super) fn take_from(
        grouping: &mut Grouping<'_>,
        user: &str,
        axis: Axis,
        cx: &Context<'_>,
    ) -> Result<Self> {
        let keys: Vec<_> = grouping
            .keys
            .iter()
            .map(|(key, _)| key)
            .filter(|key| uses_time(key))
            .cloned()
            .collect();
        let mut conditions: Vec<_> = grouping.conditions.extract_if(.., |c| uses_time(c)).collect();
        keys.iter().chain(&conditions).try_for_each(|expr| check_only_time(expr, user))?;
        let mut times = axis.take_times(&mut conditions);
        let is_bounded = times.hull().is_none_or(|hull| hull.end.is_finite());
        times = times.intersection(&TimeSet::between(Moment::MIN, Moment::MAX));
        if let Some(cut) = watermark::cut(axis, cx) {
            times = times.intersection(&axis.passing(&cut).possibly);
        }

        let grains: Vec<_> = keys.iter().flat_map(|key| grains(key, axis)).collect();
        if grains.is_empty() {
            return Err(Error::invalid(format!(
                "{user} needs a grain of metric_time in every grouping set"
            ))
            .help("group by metric_time__day, or by another grain"));
        }
        let is_fine_enough = |tick: &Grain| {
            grains.iter().all(|grain| tick.nests_in(grain.unwrap_or(Grain::Day)))
                && keys.iter().chain(&conditions).all(|expr| axis.is_steady(expr, *tick))
        };
        let tick = Grain::ALL.iter().rev().copied().find(is_fine_enough).ok_or_else(|| {
            Error::unsupported(format!(
                "{user} with a key or condition on metric_time that is finer than a second"
            ))
            .help("use a grain of metric_time, or compare it with a literal")
        })?;
        let bucket = grains.iter().flatten().min().copied();
        Ok(Self { axis, keys, bucket, tick, times, conditions, is_bounded })
    }

    /// The least and the greatest that a row's end can be, if there can be rows.
    pub(super) fn ends(&self) -> Option<TimeRange> {
        let TimeRange { start, end } = self.times.hull()?;
        Some(TimeRange { start: self.axis.next(self.tick, start).min(end), end })
    }

    /// Whether every row ends where a bucket of `grain` does.
    pub(super) fn end_on(&self, grain: Grain) -> bool {
        let last = self.ends().map_or(Moment::MAX, |ends| ends.end);
        let in_ticks =
            grain.nests_in(self.tick) || (self.axis.ty == Type::Date && grain == Grain::Day);
        in_ticks && self.axis.floor(grain, last) == last
    }

    /// `at` on the wall clock if `local`, and else as an instant.
    pub(super) fn literal(&self, at: Moment, local: bool) -> Expr {
        let axis = self.axis.of(if local { Type::Timestamp } else { Type::Instant });
        let placed = axis.place(self.axis.written(at));
        // A day whose midnight the clocks skip still starts at midnight among days.
        let starts_day = local && self.axis.floor(Grain::Day, at) == at;
        axis.literal(if starts_day { axis.floor(Grain::Day, placed) } else { placed })
    }

    /// Each row's keys and its [`END`], on the wall clock if `local`. With an `extent`, rows that
    /// no window of it can reach may be left out.
    pub(super) fn select<'m>(
        &self,
        local: bool,
        extent: Option<Extent<'_, 'm>>,
        sources: &[&'m Source],
        cx: &Context<'m>,
    ) -> Result<Select> {
        let (ticks, overruns) = self.ticks(extent, sources, cx)?;
        let in_days =
            |time: Expr| if self.tick >= Grain::Day { time.cast(Type::Date) } else { time };
        let start = Expr::qualified("ticks", "start");
        let tick = in_days(start.clone());
        let tick_end =
            in_days(start.clone().binary(BinaryOp::Add, Expr::interval(self.tick.step())));
        let tick_end = tick_end.cast(if local { Type::Timestamp } else { Type::Instant });
        let of = |function, value: &Expr| Aggregate::of(function, vec![value.clone()]);

        let ticked =
            self.axis.of(if self.axis.ty == Type::Date { Type::Timestamp } else { self.axis.ty });
        let overlaps = ticked.condition(&tick, &ticked.widen(self.tick, &self.times));
        let passes = Expr::all(
            overlaps.into_iter().chain(self.conditions.iter().map(|c| at_time(c.clone(), &tick))),
        );
        let mut ends = vec![Expr::from(of(AggregateFunction::Max, &tick_end))];
        let last = self.ends().map(|ends| ends.end).filter(|end| end.is_finite());
        ends.extend(last.map(|last| self.literal(last, local)));
        if self.is_bounded && !self.conditions.is_empty() {
            let last_passing =
                of(AggregateFunction::Max, &tick_end).filtered(passes.clone()).into();
            ends.push(
                WindowFunction::Aggregate(of(AggregateFunction::Max, &last_passing))
                    .over(Vec::new(), None),
            );
        }
        let end = ends.into_iter().reduce(|a, b| Expr::form("LEAST(a, b)", [a, b]));

        let keys = self
            .keys
            .iter()
            .enumerate()
            .map(|(index, key)| Item::named(at_time(key.clone(), &tick), &key_name(index)));
        let items = keys.chain(end.map(|end| Item::named(end, END))).collect();
        let has_begun = overruns
            .then(|| Expr::form("MIN(a) <= MAX(b)", [start, Expr::qualified("ticks", "newest")]));
        let stays = passes.map(|passes| of(AggregateFunction::BoolOr, &passes).into());
        let (group_by, having) =
            (GroupBy::first(self.keys.len()), Expr::all(stays.into_iter().chain(has_begun)));
        Ok(Select { group_by, having, ..Select::of(items, Relation::subquery(ticks, "ticks")) })
    }

    /// Each tick's `start`, and whether they run on past the `newest` event, to end its row.
    fn ticks<'m>(
        &self,
        extent: Option<Extent<'_, 'm>>,
        sources: &[&'m Source],
        cx: &Context<'m>,
    ) -> Result<(Select, bool)> {
        let local = self.tick >= Grain::Day || self.axis.ty != Type::Instant;
        let ty = if local { Type::Timestamp } else { Type::Instant };
        let nothing = TimeRange { start: Moment(0), end: Moment(0) };
        let TimeRange { start, end } = self.times.hull().unwrap_or(nothing);
        let start =
            self.axis.floor(self.tick, self.axis.floor(self.bucket.unwrap_or(self.tick), start));
        let span = end
            .min(if end.is_finite() { end } else { self.axis.place(Written::Instant(cx.now)) })
            .0
            .saturating_sub(start.0);
        let are_many = extent.is_some() && span / self.tick.step().longest() > FEW_TICKS;
        let moved = |bound, micros| {
            Expr::qualified("bounds", bound)
                .binary(BinaryOp::Add, Expr::interval(Interval { micros, ..Interval::default() }))
        };

        let (mut firsts, mut lasts) = (Vec::new(), Vec::new());
        firsts.extend(start.is_finite().then(|| self.literal(start, local)));
        lasts.extend(
            (end.is_finite() && self.is_bounded).then(|| self.literal(end.plus(-1), local)),
        );
        let needs_oldest = firsts.is_empty() || are_many;
        if needs_oldest {
            let oldest = moved("oldest", -extent.as_ref().map_or(0, |extent| extent.before));
            firsts.push(oldest.wrap(|time| ExprKind::DateTrunc(self.tick, time)).cast(ty));
        }
        let overrun = match self.bucket {
            _ if self.is_bounded => None,
            Some(bucket) if bucket == self.tick => None,
            bucket => Some(bucket.map_or(LONGEST_PERIOD, Grain::step)),
        };
        let after = extent.as_ref().and_then(|extent| extent.after).filter(|_| are_many);
        if !self.is_bounded {
            lasts.push(moved("newest", overrun.map_or(0, Interval::longest)));
        } else if let Some(after) = after {
            let row = self.bucket.map_or(LONGEST_PERIOD, Grain::step).longest();
            lasts.push(moved("newest", after.saturating_add(2 * row)));
        }

        let bounds = match &extent {
            _ if self.is_bounded && !needs_oldest => None,
            Some(extent) if self.is_bounded => {
                Some(self.bounds(&[extent.source], extent.times, ty, cx)?)
            }
            _ => {
                let from = if needs_oldest { Moment::MIN } else { start };
                Some(self.bounds(
                    sources,
                    &TimeSet::between(from, if self.is_bounded { end } else { Moment::MAX }),
                    ty,
                    cx,
                )?)
            }
        };
        let first = Expr::call(noctua_sql::ScalarFunction::Greatest, firsts);
        let last = Expr::call(noctua_sql::ScalarFunction::Least, lasts);
        let series =
            Expr::form("GENERATE_SERIES(a, b, c)", [first, last, Expr::interval(self.tick.step())]);
        let mut items = vec![Item::named(series, "start")];
        items.extend(overrun.map(|_| Item::named(Expr::qualified("bounds", "newest"), "newest")));
        let from = bounds.map(|bounds| Relation::subquery(bounds, "bounds"));
        Ok((Select { items, from, ..Select::default() }, overrun.is_some()))
    }

    /// The ticks of the `oldest` and `newest` events among `times`. With no events, it has no row.
    fn bounds<'m>(
        &self,
        sources: &[&'m Source],
        times: &TimeSet,
        ty: Type,
        cx: &Context<'m>,
    ) -> Result<Select> {
        let tick = metric_time().wrap(|time| ExprKind::DateTrunc(self.tick, time));
        let extremes = |time: [Expr; 2]| {
            let [oldest, newest] = time;
            let extreme = |form, time, name| Item::named(Expr::form(form, [time]).cast(ty), name);
            vec![extreme("MIN(a)", oldest, "oldest"), extreme("MAX(a)", newest, "newest")]
        };
        let of_source = |source: &&'m Source| {
            cx.time(source)?;
            let filter = self.axis.condition(&metric_time(), times);
            let items = extremes([tick.clone(), tick.clone()]);
            Ok(Query::from(Select {
                filter,
                ..Select::of(items, Magic::Source(source).relation())
            }))
        };
        let each = Query::union_all(sources.iter().map(of_source).collect::<Result<_>>()?);
        let [oldest, newest] = ["oldest", "newest"].map(|name| Expr::qualified("each", name));
        Ok(Select {
            having: Some(Expr::form("MAX(a) IS NOT NULL", [newest.clone()])),
            items: extremes([oldest, newest]),
            from: each.map(|each| Relation::subquery(each, "each")),
            ..Select::default()
        })
    }
}

/// The grains of `metric_time` that a key is made of. A calendar's has no name here.
fn grains(key: &Expr, axis: Axis) -> Vec<Option<Grain>> {
    match (&key.kind, bucket_of(key)) {
        (kind, _) if is_metric_time(kind) && axis.ty == Type::Date => vec![Some(Grain::Day)],
        (ExprKind::Period(_, time), _) if is_metric_time(&time.kind) => vec![None],
        (_, Some((grain, time))) if is_metric_time(&time.kind) => vec![Some(grain)],
        (ExprKind::Extract(..), _) => Vec::new(),
        _ => key.children().into_iter().flat_map(|part| grains(part, axis)).collect(),
    }
}

fn check_only_time(expr: &Expr, user: &str) -> Result<()> {
    let Some(other) =
        expr.find(|kind| kind.holds_query() || (kind.reads_row() && !is_metric_time(kind)))
    else {
        return Ok(());
    };
    let what =
        if other.kind.holds_query() { "a subquery".to_owned() } else { format!("`{other}`") };
    Err(Error::invalid(format!(
        "with {user}, metric_time picks rows, so it cannot be mixed with {what}"
    ))
    .at(expr.span)
    .help("join conditions on time to the others with AND, or restrict the events with FILTER"))
}
