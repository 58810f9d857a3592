//! Which of a scan's times a dataset can answer for, and which must be read live.

use std::fmt;

use noctua_sql::{Grain, Type};
use noctua_time::{Axis, Moment, TimeRange, TimeSet, Written};

use crate::{Contents, Need};

/// Scattered changes are read as at most this many ranges, so that the SQL stays small.
const MAX_CHANGED_RANGES: usize = 32;

/// A scan's events, parted between a dataset and the source. Each is in exactly one part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coverage {
    /// The times that are read from the dataset. In a rollup, these are whole buckets.
    pub stored: TimeSet,
    /// The times that are read from the source.
    pub live: TimeSet,
}

impl Coverage {
    /// The dataset may be wrong at the `touched` times, and there is no event outside `extent`.
    pub(crate) fn new(need: &Need, of: &Contents, touched: &TimeSet, extent: &TimeSet) -> Self {
        let axis = Axis { zone: of.zone, ..need.axis };
        let day = (axis.ty == Type::Date).then_some(Grain::Day);
        let widen = |grain: Option<Grain>, times: &TimeSet| {
            grain.map_or_else(|| times.clone(), |grain| axis.widen(grain, times))
        };
        let bucket = of.grain.max(day);
        let asked = if day.is_some() { dates(axis, &need.times) } else { need.times.clone() };
        let (extent, buckets) = (widen(day, extent), widen(bucket, &asked));

        let changed = widen(bucket, touched).intersection(&buckets).coarsened(MAX_CHANGED_RANGES);
        // A range may cut a bucket and still take all of its events.
        let ragged = widen(bucket, &extent.without(&asked));
        let stored = buckets.without(&changed).without(&ragged);
        if asked.without(&stored).intersection(&extent).is_empty() {
            return Self { stored, live: TimeSet::default() };
        }
        // Leaving out the ranges that have no events turns an append into one split date.
        let stored = meeting(&stored, &extent);
        Self { live: meeting(&asked.without(&stored), &extent), stored }
    }
}

/// The same dates as `times`, as whole days.
fn dates(axis: Axis, times: &TimeSet) -> TimeSet {
    let days = times.ranges().iter().map(|range| TimeRange {
        start: axis.ceil(Grain::Day, range.start),
        end: axis.ceil(Grain::Day, range.end),
    });
    TimeSet::new(days, times.has_nulls())
}

/// Those of the ranges of `times` that overlap `other`, each of them whole.
fn meeting(times: &TimeSet, other: &TimeSet) -> TimeSet {
    let meets = |range: &TimeRange| {
        let next = other.ranges().partition_point(|other| other.end <= range.start);
        other.ranges().get(next).is_some_and(|other| other.start < range.end)
    };
    let nulls = times.has_nulls() && other.has_nulls();
    TimeSet::new(times.ranges().iter().copied().filter(meets), nulls)
}

/// Some times, as they are told to people.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WrittenTimes {
    /// Each range's start, and the first time after it. Either may be open.
    pub ranges: Vec<[Option<Written>; 2]>,
    /// Whether the NULL time is among them.
    pub nulls: bool,
}

impl WrittenTimes {
    /// Writes out `times`, which lie on `axis`.
    pub fn new(axis: Axis, times: &TimeSet) -> Self {
        let written = |at: Moment| at.is_finite().then(|| axis.written(at));
        let ranges = times.ranges().iter().map(|range| [range.start, range.end].map(written));
        Self { ranges: ranges.collect(), nulls: times.has_nulls() }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && !self.nulls
    }
}

/// Follows the word "events", as in `from 2024-01-05 until 2024-01-07, with no time`.
impl fmt::Display for WrittenTimes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self.ranges.iter().map(|range| match range {
            [Some(start), Some(end)] => format!("from {start} until {end}"),
            [Some(start), None] => format!("from {start} on"),
            [None, Some(end)] => format!("before {end}"),
            [None, None] => "at any time".to_owned(),
        });
        let parts: Vec<_> = ranges.chain(self.nulls.then(|| "with no time".to_owned())).collect();
        f.write_str(&parts.join(", "))
    }
}
