//! Which events one aggregate reads for each row.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{NaiveDate, TimeDelta};

use super::buckets::Bucket;
use super::clock::{TICK, Time, add_to_day};
use super::events::Event;
use super::scope::{Scope, Seen};
use crate::measure::Wrapper;
use crate::terms::{Field, Grain, Interval, Term};
use crate::value::Value;

/// The values of a grouping set's keys.
pub(super) type Group = Vec<Value>;

/// An event in a row.
struct Member<'a> {
    group: Group,
    seen: Seen<'a>,
}

impl<'a> Scope<'a> {
    /// The rows that an aggregate within `wrappers` brings to the answer, and its events in each.
    /// A window also gives the buckets whose time keys are `wanted`.
    pub(super) fn groups(
        self,
        keys: &[Term],
        wrappers: &[&Wrapper],
        wanted: &BTreeSet<Group>,
    ) -> BTreeMap<Group, Vec<&'a Event>> {
        let mut members = self.members(keys, wrappers, wanted);
        let mut groups: BTreeMap<_, _> =
            members.iter().map(|member| (member.group.clone(), Vec::new())).collect();
        for wrapper in wrappers {
            if let Wrapper::Filter(condition) = wrapper {
                members.retain(|member| self.passes([condition], member.seen));
            }
        }
        for wrapper in wrappers {
            match wrapper {
                Wrapper::Earliest(per) => pick(&mut members, keys, per, Time::min),
                Wrapper::Latest(per) => pick(&mut members, keys, per, Time::max),
                Wrapper::Fill => {
                    self.filled(keys).for_each(|row| _ = groups.entry(row).or_default())
                }
                _ => {}
            }
        }
        for Member { group, seen } in members {
            groups.entry(group).or_default().extend(seen.event);
        }
        groups
    }

    fn members(
        self,
        keys: &[Term],
        wrappers: &[&Wrapper],
        wanted: &BTreeSet<Group>,
    ) -> Vec<Member<'a>> {
        let conditions = &self.oracle.query.conditions;
        let first_window = wrappers.iter().position(|wrapper| wrapper.is_window());
        let (inner, outer) = wrappers.split_at(first_window.unwrap_or(wrappers.len()));
        // A window aggregates events, so under one a shift moves each just once.
        let by_day = outer.is_empty()
            && keys.iter().any(|key| match key {
                Term::Bucket(grain) => *grain <= Grain::Day,
                key => *key == Term::Time,
            });
        let mut moved: Vec<_> = self.events().map(Seen::unmoved).collect();
        for wrapper in inner {
            moved = moved.into_iter().flat_map(|seen| self.shift(seen, wrapper, by_day)).collect();
        }
        if outer.is_empty() {
            moved.retain(|seen| {
                self.is_before_watermark(seen.time) && self.passes(conditions, *seen)
            });
            let member = |seen| Member { group: self.group(keys, seen), seen };
            return moved.into_iter().map(member).collect();
        }

        moved.retain(|seen| self.passes(conditions.iter().filter(|it| !it.is_of_time()), *seen));
        // FILTER sees the time as every shift leaves it.
        let shown = |seen| outer.iter().fold(seen, |seen, it| self.shift(seen, it, false)[0]);
        let mut members = Vec::new();
        for bucket in self.buckets(keys, wanted) {
            let (start, end) = self.window(&bucket, outer);
            let is_held = |seen: &&Seen| seen.time.is_some_and(|time| start <= time && time < end);
            members.extend(moved.iter().filter(is_held).map(|&seen| Member {
                group: self.group(keys, Seen { time: Some(bucket.time), ..seen }),
                seen: shown(seen),
            }));
        }
        members
    }

    fn group(self, keys: &[Term], seen: Seen) -> Group {
        keys.iter().map(|key| self.value(*key, seen)).collect()
    }

    /// Where an event is after a shift: by months or periods, on any number of days.
    fn shift(self, seen: Seen<'a>, wrapper: &Wrapper, by_day: bool) -> Vec<Seen<'a>> {
        let Some(time) = seen.time else { return vec![seen] };
        let (day, calendar) = (self.clock.day(time), &self.oracle.calendar);
        let showing = |near: Option<NaiveDate>, shows: &dyn Fn(NaiveDate) -> Option<NaiveDate>| {
            let around = near
                .into_iter()
                .flat_map(|near| (-10..=10).map(move |days| near + TimeDelta::days(days)));
            around.filter(|other| shows(*other) == Some(day)).collect::<Vec<_>>()
        };
        let days = match *wrapper {
            Wrapper::Shift(by @ Interval(count, unit)) if by_day && unit >= Grain::Month => {
                let back = |day| Some(add_to_day(day, Interval(-count, unit)));
                showing(Some(add_to_day(day, by)), &back)
            }
            Wrapper::Shift(by) => {
                return vec![Seen { time: Some(self.clock.add(time, by)), ..seen }];
            }
            Wrapper::ShiftPeriods(count) if by_day => {
                showing(calendar.add(day, count), &|day| calendar.add(day, -count))
            }
            Wrapper::ShiftPeriods(count) => calendar.add(day, count).into_iter().collect(),
            _ => return vec![seen],
        };
        days.into_iter().map(|day| Seen { time: Some(self.clock.on(day, time)), ..seen }).collect()
    }

    /// The times that all the windows among `wrappers` hold for one bucket.
    fn window(self, bucket: &Bucket, wrappers: &[&Wrapper]) -> (Time, Time) {
        let (clock, calendar) = (self.clock, &self.oracle.calendar);
        // Whole days before the start of a day is the start of a day, whatever the clocks did.
        let on = |day, (time, starts_a_day): (Time, bool)| {
            (if starts_a_day { clock.start_of(day) } else { clock.on(day, time) }, starts_a_day)
        };
        let back = |edge: (Time, bool), Interval(count, unit)| match unit {
            Grain::Minute | Grain::Hour => (clock.add(edge.0, Interval(-count, unit)), false),
            _ => on(add_to_day(clock.day(edge.0), Interval(-count, unit)), edge),
        };
        let (mut starts, mut end) = (Vec::new(), (bucket.end, bucket.ends_a_day));
        for wrapper in wrappers.iter().rev() {
            match **wrapper {
                Wrapper::Rolling(length) => starts.push(back(end, length)),
                Wrapper::Cumulative(Some(grain)) => {
                    starts.push((clock.bucket(grain, end.0 - TICK).0, true));
                }
                Wrapper::CumulativeInPeriod => {
                    let period = calendar.period(clock.day(end.0 - TICK));
                    starts.extend(period.map(|period| (clock.start_of(period.first), true)));
                }
                Wrapper::ShiftPeriods(count) => {
                    for edge in starts.iter_mut().chain([&mut end]) {
                        // What is moved off the calendar is long before any event.
                        let day = calendar.add(clock.day(edge.0), -count);
                        *edge = on(day.unwrap_or_default(), *edge);
                    }
                }
                Wrapper::Shift(by) => {
                    starts.iter_mut().chain([&mut end]).for_each(|edge| *edge = back(*edge, by));
                }
                _ => {}
            }
        }
        (starts.into_iter().map(|(start, _)| start).max().unwrap_or(Time::MIN), end.0)
    }

    /// Every bucket, for each value of the other keys among the events that pass WHERE.
    fn filled(self, keys: &[Term]) -> impl Iterator<Item = Group> {
        let conditions = &self.oracle.query.conditions;
        let others: Vec<_> = keys.iter().copied().filter(|key| !key.is_of_time()).collect();
        let passing = self.events().map(Seen::unmoved).filter(|it| self.passes(conditions, *it));
        let mut examples: BTreeMap<_, _> =
            passing.map(|seen| (self.group(&others, seen), seen.event)).collect();
        if others.is_empty() {
            examples.insert(Group::new(), None);
        }
        let mut rows = BTreeSet::new();
        for bucket in self.buckets(keys, &BTreeSet::new()).iter().filter(|bucket| bucket.is_filled)
        {
            let row = |&event| self.group(keys, Seen { event, time: Some(bucket.time) });
            rows.extend(examples.values().map(row));
        }
        rows.into_iter()
    }
}

/// The values of those `keys` that are of time.
pub(super) fn time_keys(keys: &[Term], group: &[Value]) -> Group {
    keys.iter()
        .zip(group)
        .filter(|(key, _)| key.is_of_time())
        .map(|(_, value)| value.clone())
        .collect()
}

/// Keeps the events at the `best` time among those with the same time keys and the same `per`.
fn pick(members: &mut Vec<Member>, keys: &[Term], per: &[Field], best: fn(Time, Time) -> Time) {
    let rivalry = |Member { group, seen }: &Member| {
        let event = seen.event?;
        let mut rivals = time_keys(keys, group);
        rivals.extend(per.iter().map(|field| event.fields[field].clone()));
        Some((rivals, event.time?))
    };
    let mut picked = BTreeMap::new();
    for (rivals, time) in members.iter().filter_map(rivalry) {
        picked.entry(rivals).and_modify(|other| *other = best(*other, time)).or_insert(time);
    }
    members.retain(|member| rivalry(member).is_some_and(|(rivals, time)| picked[&rivals] == time));
}
