//! The time buckets that windows and FILL give rows to, found by walking through every day.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{NaiveDate, TimeDelta};

use super::clock::{TICK, Time};
use super::groups::Group;
use super::scope::{Scope, Seen};
use crate::terms::{Condition, Grain, Term};
use crate::value::{TimeType, Value};

/// The walk starts this long before the era's middle, and ends at least this long after: beyond
/// every literal and every event.
const REACH: TimeDelta = TimeDelta::days(200);

/// A condition that passes this near to an end of the walk is taken to have no bound there.
const MARGIN: TimeDelta = TimeDelta::days(8);

pub(super) struct Bucket {
    /// Some time within it.
    pub(super) time: Time,
    /// Its end, or WHERE's upper bound or the watermark if that is earlier.
    pub(super) end: Time,
    /// Whether it is of whole days, and ends where one starts.
    pub(super) ends_a_day: bool,
    /// Whether it is within WHERE's lower bound, or else no older than the oldest event.
    pub(super) is_filled: bool,
}

impl Scope<'_> {
    /// Each bucket of the time keys among `keys` that has an instant which passes WHERE. With no
    /// upper bound they end at the newest event, but for those whose keys are `wanted`.
    pub(super) fn buckets(self, keys: &[Term], wanted: &BTreeSet<Group>) -> Vec<Bucket> {
        let keys: Vec<_> = keys.iter().copied().filter(|key| key.is_of_time()).collect();
        let middle = self.oracle.middle;
        let day_of = |key: &Value| {
            key.stored_time()
                .map(|time| time.date())
                .or_else(|| self.oracle.calendar.first_day(key))
        };
        let last_wanted = wanted.iter().flatten().filter_map(day_of).max();
        let last_day = last_wanted.map_or(middle, |day| day.max(middle)) + REACH;
        let passing = self.passing_spans(last_day);
        let (Some(&(first, _)), Some(&(_, last))) = (passing.first(), passing.last()) else {
            return Vec::new();
        };
        let has_lower_bound = first.date() > middle - REACH + MARGIN;
        let upper_bound = (last.date() < last_day - MARGIN).then_some(last);
        let cap =
            upper_bound.into_iter().chain(self.watermark().map(|cut| self.round_up(cut))).min();
        let times = self.times_of_all_sources();
        let (oldest, newest) = (times.iter().min(), times.iter().max());

        let mut buckets: BTreeMap<Vec<Value>, Bucket> = BTreeMap::new();
        for (mut time, until) in passing {
            while time < until && self.is_before_watermark(Some(time)) {
                let Some((start, end)) = self.bucket(&keys, time) else { break };
                let key: Group = keys.iter().map(|key| self.value(*key, Seen::at(time))).collect();
                let has_begun = newest.is_some_and(|newest| start <= *newest);
                if upper_bound.is_some() || has_begun || wanted.contains(&key) {
                    let is_filled = has_lower_bound || oldest.is_some_and(|oldest| *oldest < end);
                    let end = cap.map_or(end, |cap| end.min(cap));
                    let ends_a_day = !keys.contains(&Term::Bucket(Grain::Hour))
                        && self.clock.bucket(Grain::Day, end).0 == end;
                    buckets.insert(key, Bucket { time, end, ends_a_day, is_filled });
                }
                time = end;
            }
        }
        buckets.into_values().collect()
    }

    /// The spans of time that pass WHERE, in order. Its truth changes only between days, and
    /// beside the times that it names.
    fn passing_spans(self, last_day: NaiveDate) -> Vec<(Time, Time)> {
        let conditions: Vec<_> =
            self.oracle.query.conditions.iter().filter(|it| it.is_of_time()).collect();
        let named = conditions.iter().flat_map(|it| it.tests()).filter_map(|test| match test {
            Condition::Compare(Term::Time, _, literal) => self.clock.place(literal),
            _ => None,
        });
        let beside = named.flat_map(|time| [time, time + TICK]).map(|time| self.round_up(time));
        let middle = self.oracle.middle;
        let days = (middle - REACH).iter_days().take_while(|day| *day <= last_day);
        let mut edges: Vec<_> = days.map(|day| self.clock.start_of(day)).chain(beside).collect();
        edges.sort();
        edges.dedup();
        let spans = edges.windows(2).map(|pair| (pair[0], pair[1]));
        spans
            .filter(|(start, _)| self.passes(conditions.iter().copied(), Seen::at(*start)))
            .collect()
    }

    /// The first time that the source can hold, from `time` on.
    fn round_up(self, time: Time) -> Time {
        match self.clock.ty {
            TimeType::Date => self.clock.bucket(Grain::Day, time - TICK).1,
            _ => time,
        }
    }

    /// The start and the end of the span around `time` in which no key changes. There is none
    /// beyond the calendar.
    fn bucket(self, keys: &[Term], time: Time) -> Option<(Time, Time)> {
        let of_key = |key: &Term| match key {
            Term::Bucket(grain) => Some(self.clock.bucket(*grain, time)),
            Term::Period => {
                let period = self.oracle.calendar.period(self.clock.day(time))?;
                let after = period.last + TimeDelta::days(1);
                Some((self.clock.start_of(period.first), self.clock.start_of(after)))
            }
            _ => panic!("{key} is no bucket"),
        };
        let spans: Vec<(Time, Time)> = keys.iter().map(of_key).collect::<Option<_>>()?;
        spans.into_iter().reduce(|a, b| (a.0.max(b.0), a.1.min(b.1)))
    }

    fn times_of_all_sources(self) -> Vec<Time> {
        let of_source = |source| {
            let other = self.oracle.scope(source);
            let times = other.events().filter_map(|event| event.time);
            // Sources of different types share only buckets of whole days.
            times.map(move |time| match other.clock.ty == self.clock.ty {
                true => time,
                false => self.clock.start_of(other.clock.day(time)),
            })
        };
        self.oracle.query.sources().into_iter().flat_map(of_source).collect()
    }
}
