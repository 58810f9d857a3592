//! Sets of times.

use crate::Moment;

/// The times from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimeRange {
    /// The first time in it, or [`Moment::MIN`].
    pub start: Moment,
    /// The first time after it, or [`Moment::MAX`].
    pub end: Moment,
}

impl TimeRange {
    /// Every time.
    pub const ALL: Self = Self { start: Moment::MIN, end: Moment::MAX };

    /// A range that holds both `first` and `last`, such as a file's bounds.
    pub fn spanning(first: Moment, last: Moment) -> Self {
        Self { start: first.settled().min(first.clamped()), end: last.plus(1).max(last.clamped()) }
    }

    /// Whether it has both ends.
    pub fn is_finite(self) -> bool {
        self.start.is_finite() && self.end.is_finite()
    }
}

/// Some times, and perhaps the NULL time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TimeSet {
    /// In order. None is empty, and no two touch.
    ranges: Vec<TimeRange>,
    nulls: bool,
}

impl TimeSet {
    /// The times in any of `ranges`, and NULL if `nulls`.
    pub fn new(ranges: impl IntoIterator<Item = TimeRange>, nulls: bool) -> Self {
        let settled = |r: TimeRange| TimeRange { start: r.start.settled(), end: r.end.settled() };
        let mut ranges: Vec<_> =
            ranges.into_iter().map(settled).filter(|r| r.start < r.end).collect();
        ranges.sort_unstable();
        ranges.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        Self { ranges, nulls }
    }

    /// Every time, and NULL.
    pub fn everything() -> Self {
        Self::new([TimeRange::ALL], true)
    }

    /// The times from `start` up to `end`.
    pub fn between(start: Moment, end: Moment) -> Self {
        Self::new([TimeRange { start, end }], false)
    }

    /// Its ranges, in order and apart.
    pub fn ranges(&self) -> &[TimeRange] {
        &self.ranges
    }

    /// Whether it holds the NULL time.
    pub fn has_nulls(&self) -> bool {
        self.nulls
    }

    /// Whether it holds nothing, not even NULL.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && !self.nulls
    }

    /// From its first time to the end of its last range.
    pub fn hull(&self) -> Option<TimeRange> {
        Some(TimeRange { start: self.ranges.first()?.start, end: self.ranges.last()?.end })
    }

    /// What it does not hold.
    #[must_use]
    pub fn complement(&self) -> Self {
        let starts = [Moment::MIN].into_iter().chain(self.ranges.iter().map(|range| range.end));
        let ends = self.ranges.iter().map(|range| range.start).chain([Moment::MAX]);
        Self::new(starts.zip(ends).map(|(start, end)| TimeRange { start, end }), !self.nulls)
    }

    /// What any of `sets` holds.
    pub fn any<'a>(sets: impl IntoIterator<Item = &'a Self> + Clone) -> Self {
        let nulls = sets.clone().into_iter().any(|set| set.nulls);
        Self::new(sets.into_iter().flat_map(|set| set.ranges.iter().copied()), nulls)
    }

    /// What either holds.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self::any([self, other])
    }

    /// What both hold.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        self.complement().union(&other.complement()).complement()
    }

    /// What this holds and `other` does not.
    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        self.complement().union(other).complement()
    }

    /// The least set of at most `most` ranges that holds this one: its narrowest gaps are closed.
    #[must_use]
    pub fn coarsened(&self, most: usize) -> Self {
        let gap = |pair: &[TimeRange]| TimeRange { start: pair[0].end, end: pair[1].start };
        let mut gaps: Vec<_> = self.ranges.windows(2).map(gap).collect();
        gaps.sort_by_key(|gap| gap.end.0 - gap.start.0);
        gaps.truncate(self.ranges.len().saturating_sub(most));
        Self::new(self.ranges.iter().copied().chain(gaps), self.nulls)
    }
}
