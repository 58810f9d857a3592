//! The time buckets that get a row whether or not they hold events, and where each ends.
//!
//! Time is stepped through in ticks, the coarsest buckets that every key and condition on time is
//! the same within. A row is the ticks that share their keys, and stays if any of them passes.

use noctua_sql::{
    Error, Grain, ScalarFunction, Type,
    ast::{Expr, ExprKind, GroupBy, Item, Relation, Select},
};
use noctua_time::{
    Axis, Moment, TimeRange, TimeSet, at_time, bucket_of, is_metric_time, uses_time,
};

use super::{
    Grouping,
    horizon::{DUE, Horizon},
    reach::Extent,
    ticks,
};
use crate::{Result, context::Context, rules::watermark};

/// The column that holds a row's end.
pub(super) const END: &str = "__end";

const STAYS: &str = "__stays";

/// The column that holds one of a row's keys on time.
pub(super) fn key_name(index: usize) -> String {
    format!("__key_{}", index + 1)
}

pub(super) struct Rows {
    pub(super) axis: Axis,
    /// The keys on time.
    pub(super) keys: Vec<Expr>,
    /// The finest of their grains, unless that is a calendar's.
    pub(super) bucket: Option<Grain>,
    pub(super) tick: Grain,
    /// The times that pass WHERE.
    asked: TimeSet,
    /// The times before the watermark, which are all if there is none.
    uncut: TimeRange,
    /// What else WHERE asks of time.
    conditions: Vec<Expr>,
    /// Whether WHERE has an upper bound. Without one, rows end with the events.
    pub(super) is_bounded: bool,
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
        let mut asked = axis.take_times(&mut conditions);
        let is_bounded = asked.hull().is_none_or(|hull| hull.end.is_finite());
        asked = asked.intersection(&TimeSet::between(Moment::MIN, Moment::MAX));
        let uncut = watermark::cut(axis, cx).and_then(|cut| axis.passing(&cut).possibly.hull());
        let uncut = uncut.unwrap_or(TimeRange::ALL);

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
        Ok(Self { axis, keys, bucket, tick, asked, uncut, conditions, is_bounded })
    }

    /// The times that pass WHERE and the watermark.
    fn times(&self) -> TimeSet {
        self.asked.intersection(&TimeSet::new([self.uncut], false))
    }

    /// Whether only the ticks can tell where WHERE's upper bound is.
    fn ticks_tell_bound(&self) -> bool {
        self.is_bounded && !self.conditions.is_empty()
    }

    /// The times that need ticks, if there can be rows.
    pub(super) fn span(&self) -> Option<TimeRange> {
        let (start, end) = (self.times().hull()?.start, self.asked.hull()?.end);
        Some(TimeRange {
            start,
            end: if self.ticks_tell_bound() { end } else { end.min(self.uncut.end) },
        })
    }

    /// The least and the greatest that a row's end can be, if there can be rows.
    pub(super) fn ends(&self) -> Option<TimeRange> {
        let TimeRange { start, end } = self.span()?;
        let end = end.min(self.uncut.end);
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

    /// Whether rows run on past the newest event's, and so have a column [`DUE`].
    pub(super) fn run_on(&self, horizon: &Horizon<'_>) -> bool {
        !self.is_bounded && horizon.lead > 0
    }

    /// Each row's keys and its [`END`], on the wall clock if `local`. With an `extent`, rows that
    /// no window of it can reach may be left out.
    pub(super) fn select<'m>(
        &self,
        local: bool,
        extent: Option<Extent<'_, 'm>>,
        horizon: &Horizon<'m>,
        cx: &Context<'m>,
    ) -> Select {
        let in_days =
            |time: Expr| if self.tick >= Grain::Day { time.cast(Type::Date) } else { time };
        let tick = in_days(ticks::start());
        let tick_end =
            in_days(Expr::form("a + b", [ticks::start(), Expr::interval(self.tick.step())]));
        let tick_end = tick_end.cast(if local { Type::Timestamp } else { Type::Instant });

        let key =
            |(index, key): (_, &Expr)| Item::named(at_time(key.clone(), &tick), &key_name(index));
        let mut items: Vec<_> = self.keys.iter().enumerate().map(key).collect();
        items.push(Item::named(self.end(tick_end, self.passes(&tick, &self.asked), local), END));
        let mut stays = Expr::form("BOOL_OR(a)", [self.passes(&tick, &self.times())]);
        let is_due = Expr::form("MIN(a) <= MAX(b)", [ticks::start(), ticks::newest()]);
        if self.run_on(horizon) {
            items.push(Item::named(is_due, DUE));
        } else if !self.is_bounded {
            stays = stays.and(is_due);
        }

        // Not HAVING: rows past the watermark go only once they have helped to find the bound.
        let names = items.iter().filter_map(Item::alias);
        let kept = names.map(|name| Item::named(Expr::qualified("buckets", name), name)).collect();
        items.push(Item::named(stays, STAYS));
        let buckets = Select::of(items, ticks::ticks(self, extent, horizon, cx));
        let buckets = Select { group_by: GroupBy::first(self.keys.len()), ..buckets };
        Select {
            filter: Some(Expr::qualified("buckets", STAYS)),
            ..Select::of(kept, Relation::subquery(buckets, "buckets"))
        }
    }

    /// The condition that some instant of `tick` is among `times`, and passes the other conditions.
    fn passes(&self, tick: &Expr, times: &TimeSet) -> Expr {
        let axis =
            if self.axis.ty == Type::Date { self.axis.of(Type::Timestamp) } else { self.axis };
        let overlaps = axis.condition(tick, &axis.widen(self.tick, times));
        let others = self.conditions.iter().map(|condition| at_time(condition.clone(), tick));
        Expr::all(overlaps.into_iter().chain(others)).expect("the NULL time never passes")
    }

    /// The end of a row's last tick or, if earlier, the upper bound.
    fn end(&self, tick_end: Expr, passes: Expr, local: bool) -> Expr {
        let mut ends = vec![Expr::form("MAX(a)", [tick_end.clone()])];
        let last = self.ends().map(|ends| ends.end).filter(|end| end.is_finite());
        ends.extend(last.map(|last| self.literal(last, local)));
        if self.ticks_tell_bound() {
            ends.push(Expr::form("MAX(MAX(a) FILTER (WHERE b)) OVER ()", [tick_end, passes]));
        }
        Expr::call(ScalarFunction::Least, ends)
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
