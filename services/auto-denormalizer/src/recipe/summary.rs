//! A plan, in words.

use noctua_rewrite::Design;
use noctua_sql::{Grain, Type};
use noctua_time::{Moment, TimeRange, TimeSet};

use super::bucket;

const RANGES_SHOWN: usize = 3;

/// It is empty if no row changes.
pub(super) fn of_catching_up(
    design: &Design,
    appended: u64,
    stale: &TimeSet,
    unbuilt: &TimeSet,
) -> String {
    let plural = if appended == 1 { "" } else { "s" };
    let parts = [
        (!unbuilt.is_empty()).then(|| "finished an interrupted build".to_owned()),
        (appended > 0).then(|| format!("took in {appended} appended row{plural}")),
        (!stale.is_empty()).then(|| format!("recomputed {}", describe(design, stale))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// The buckets that hold `times`, as in `2024-01-03, 2024-02-01 to 2024-02-29`, on the dataset's
/// own clock. Both ends of a range are in it.
pub(crate) fn describe(design: &Design, times: &TimeSet) -> String {
    let (axis, grain) = (design.events.axis, bucket(design));
    let times = axis.widen(grain, times);
    if times.complement().ranges().is_empty() {
        return "every bucket".to_owned();
    }
    let clock = axis.of(if grain < Grain::Day { Type::Timestamp } else { Type::Date });
    let shown = |at: Moment| {
        let local = clock.place(axis.written(at));
        clock.written(clock.floor(grain.min(Grain::Day), local)).to_string()
    };
    let range = |&TimeRange { start, end }: &TimeRange| match (shown(start), shown(end.plus(-1))) {
        (_, last) if !start.is_finite() => format!("all up to {last}"),
        (first, _) if !end.is_finite() => format!("all from {first}"),
        (first, last) if first == last => first,
        (first, last) => format!("{first} to {last}"),
    };
    let ranges = times.ranges();
    let mut parts: Vec<_> = ranges.iter().take(RANGES_SHOWN).map(range).collect();
    parts.extend(
        (ranges.len() > parts.len()).then(|| format!("{} more", ranges.len() - parts.len())),
    );
    parts.extend(times.has_nulls().then(|| "the NULL time".to_owned()));
    parts.join(", ")
}
