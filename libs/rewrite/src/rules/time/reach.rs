//! Which events can bear on the rows that are asked for. Where in doubt, it is more of them.

use noctua_model::Source;
use noctua_sql::{Grain, Interval};
use noctua_time::{Axis, Moment, TimeRange, TimeSet};

use super::{Stage, rows::Rows};

/// The longest that a period of a calendar may be: ten years.
pub(super) const LONGEST_PERIOD: Interval = Interval { months: 120, days: 0, micros: 0 };

/// No interval of elapsed time that an engine holds is much longer.
const FURTHEST: Interval = Interval { months: 12 * 250, days: 0, micros: 0 };

/// The times that fall in the window of any of `rows`.
pub(super) fn of_windows(rows: &Rows, stages: &[Stage], axis: Axis) -> TimeSet {
    let Some(TimeRange { start: mut first_end, end: mut last_end }) = rows.ends() else {
        return TimeSet::default();
    };
    let mut start = Moment::MIN;
    for stage in stages {
        match stage {
            Stage::Shift(by) => {
                [start, first_end] = [start, first_end].map(|at| earliest_before(at, *by, axis));
                last_end = latest_before(last_end, *by, axis);
            }
            Stage::Rolling(length) => start = start.max(earliest_before(first_end, *length, axis)),
            Stage::Cumulative(Some(grain)) => {
                start = start.max(axis.floor(*grain, first_end.plus(-1)))
            }
            Stage::ShiftPeriods(count, _) => {
                let before = |start| before_periods(TimeRange { start, end: last_end }, *count);
                (start, TimeRange { start: first_end, end: last_end }) =
                    (before(start).start, before(first_end));
            }
            Stage::Cumulative(None) | Stage::CumulativeInPeriod(_) => {}
        }
    }
    TimeSet::between(start, last_end)
}

/// The times that `shifts` can move into `times`.
pub(super) fn before_shifts(times: TimeSet, shifts: &[Stage], axis: Axis) -> TimeSet {
    shifts.iter().fold(times, |times, shift| {
        let before = |range: &TimeRange| match shift {
            Stage::Shift(by) => TimeRange {
                start: earliest_before(range.start, *by, axis),
                end: latest_before(range.end, *by, axis),
            },
            Stage::ShiftPeriods(count, _) => before_periods(*range, *count),
            _ => *range,
        };
        TimeSet::new(times.ranges().iter().map(before), times.has_nulls())
    })
}

/// Only the calendar's table knows how far a period is, but not which way.
fn before_periods(range: TimeRange, count: i32) -> TimeRange {
    if count < 0 {
        TimeRange { end: Moment::MAX, ..range }
    } else {
        TimeRange { start: Moment::MIN, ..range }
    }
}

fn earliest_before(at: Moment, by: Interval, axis: Axis) -> Moment {
    let moved = axis.add(at, by.reversed());
    if by.months == 0 && by.days == 0 { moved } else { axis.floor(Grain::Day, moved) }
}

fn latest_before(at: Moment, by: Interval, axis: Axis) -> Moment {
    let moved = axis.add(at, by.reversed());
    // The last days of a long month all go to the last of a short one.
    let is_clamped = by.months != 0 && axis.floor(Grain::Month, at) != at;
    let moved =
        axis.add(moved, Interval { days: if is_clamped { 4 } else { 0 }, ..Interval::default() });
    if by.months == 0 && by.days == 0 { moved } else { axis.ceil(Grain::Day, moved) }
}

/// How far a source's windows can lie from its events.
pub(super) struct Extent<'a, 'm> {
    pub(super) source: &'m Source,
    /// The events that are read.
    pub(super) times: &'a TimeSet,
    /// How many microseconds before the oldest event a window can hold it.
    pub(super) before: i64,
    /// How many after the newest, if there is an end to that.
    pub(super) after: Option<i64>,
}

pub(super) fn extent<'a, 'm>(
    source: &'m Source,
    times: &'a TimeSet,
    stages: &[Stage],
) -> Extent<'a, 'm> {
    let has_start = |stage: &Stage| matches!(stage, Stage::Rolling(_) | Stage::Cumulative(Some(_)));
    let after = Some(total(stages.iter()))
        .filter(|after| stages.iter().any(has_start) && *after < FURTHEST.longest());
    Extent { source, times, before: total(stages.iter().filter(|stage| goes_back(stage))), after }
}

/// How many microseconds later `shifts` can put an event.
pub(super) fn forwards(shifts: &[Stage]) -> i64 {
    let goes_on = |shift: &&Stage| match shift {
        Stage::Shift(by) => by.months > 0 || by.days > 0 || by.micros > 0,
        other => !goes_back(other),
    };
    total(shifts.iter().filter(goes_on))
}

fn goes_back(stage: &Stage) -> bool {
    match stage {
        Stage::Shift(by) => by.months < 0 || by.days < 0 || by.micros < 0,
        Stage::ShiftPeriods(count, _) => *count < 0,
        _ => false,
    }
}

/// The most microseconds that `stages` span together.
fn total<'s>(stages: impl Iterator<Item = &'s Stage>) -> i64 {
    let length = |stage: &Stage| match stage {
        Stage::Shift(length) | Stage::Rolling(length) => length.longest(),
        Stage::ShiftPeriods(count, _) => {
            LONGEST_PERIOD.longest().saturating_mul(i64::from(*count).abs())
        }
        Stage::Cumulative(restart) => restart.map_or(0, |grain| grain.step().longest()),
        Stage::CumulativeInPeriod(_) => LONGEST_PERIOD.longest(),
    };
    stages.map(length).fold(0, i64::saturating_add).min(FURTHEST.longest())
}
