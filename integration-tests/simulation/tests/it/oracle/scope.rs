//! The value of a term, and the truth of a condition, for one event.

use chrono::Datelike;

use super::Oracle;
use super::clock::{Clock, Time, first_day};
use super::events::Event;
use crate::model::Source;
use crate::terms::{Comparison, Condition, Conversion, Grain, Term};
use crate::value::Value;

/// One source, as the query sees it.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) oracle: &'a Oracle<'a>,
    pub(super) source: Source,
    pub(super) clock: Clock,
}

/// An event, and its `metric_time` once it has been moved. A mere time has no event.
#[derive(Clone, Copy)]
pub(super) struct Seen<'a> {
    pub(super) event: Option<&'a Event>,
    pub(super) time: Option<Time>,
}

impl<'a> Seen<'a> {
    pub(super) fn unmoved(event: &'a Event) -> Self {
        Self { event: Some(event), time: event.time }
    }

    pub(super) fn at(time: Time) -> Self {
        Self { event: None, time: Some(time) }
    }
}

impl<'a> Scope<'a> {
    /// Those before the watermark.
    pub(super) fn events(self) -> impl Iterator<Item = &'a Event> {
        let all = self.oracle.events[self.source.name].iter();
        all.filter(move |event| self.is_before_watermark(event.time))
    }

    pub(super) fn watermark(self) -> Option<Time> {
        self.clock.place(self.oracle.watermark?)
    }

    pub(super) fn is_before_watermark(self, time: Option<Time>) -> bool {
        self.watermark().is_none_or(|cut| time.is_some_and(|time| time < cut))
    }

    pub(super) fn value(self, term: Term, seen: Seen) -> Value {
        let clock = self.clock;
        match (term, seen.time) {
            (Term::Field(field), _) => {
                seen.event.map_or(Value::Null, |event| event.fields[&field].clone())
            }
            (_, None) => Value::Null,
            (Term::Time, Some(time)) => clock.value(time),
            (Term::Bucket(grain), Some(time)) if grain < Grain::Day => {
                clock.value(clock.bucket(grain, time).0)
            }
            (Term::Bucket(grain), Some(time)) => Value::Date(first_day(grain, clock.day(time))),
            (Term::Period, Some(time)) => {
                let period = self.oracle.calendar.period(clock.day(time));
                period.map_or(Value::Null, |period| period.name.clone())
            }
            (Term::DayOfWeek, Some(time)) => {
                Value::Integer(clock.day(time).weekday().number_from_monday().into())
            }
            (Term::DayOfMonth, Some(time)) => Value::Integer(clock.day(time).day().into()),
        }
    }

    pub(super) fn passes<'c>(
        self,
        conditions: impl IntoIterator<Item = &'c Condition>,
        seen: Seen,
    ) -> bool {
        conditions.into_iter().all(|condition| self.truth(condition, seen) == Some(true))
    }

    /// None is SQL's unknown.
    fn truth(self, condition: &Condition, seen: Seen) -> Option<bool> {
        let known = |term| Some(self.value(term, seen)).filter(|value| !value.is_null());
        // What decides an OR is true, and what decides an AND is false.
        let decided_by = |decisive, both: &[Condition; 2]| match both
            .each_ref()
            .map(|side| self.truth(side, seen))
        {
            sides if sides.contains(&Some(decisive)) => Some(decisive),
            [Some(_), Some(_)] => Some(!decisive),
            _ => None,
        };
        match condition {
            Condition::Compare(term, comparison, literal) => {
                let order = match term {
                    Term::Time => seen.time?.cmp(&self.clock.place(literal)?),
                    _ => known(*term)?.cmp(literal),
                };
                Some(match comparison {
                    Comparison::Less => order.is_lt(),
                    Comparison::AtMost => order.is_le(),
                    Comparison::Equal => order.is_eq(),
                    Comparison::AtLeast => order.is_ge(),
                    Comparison::Greater => order.is_gt(),
                })
            }
            Condition::In(term, values) => Some(values.contains(&known(*term)?)),
            Condition::IsNull(term) => Some(known(*term).is_none()),
            Condition::Not(inner) => self.truth(inner, seen).map(|truth| !truth),
            Condition::And(both) => decided_by(false, both),
            Condition::Or(both) => decided_by(true, both),
            Condition::FollowedBy(conversion) => Some(self.is_followed(seen.event?, conversion)),
        }
    }

    fn is_followed(self, event: &Event, conversion: &Conversion) -> bool {
        let Conversion { to, same, within, passing } = conversion;
        let Some(time) = event.time else { return false };
        let (target, shared) = (self.oracle.scope(*to), self.clock.with(to.time_type));
        let place = |clock: Clock, time| shared.place(&clock.value(time)).unwrap();
        let start = place(self.clock, time);
        let end = within.map(|within| place(self.clock, self.clock.add(time, within)));
        let is_in_time = |later| {
            let later = place(target.clock, later);
            (later > start || (later == start && *to != self.source))
                && end.is_none_or(|end| later < end)
        };
        target.events().any(|other| {
            same.iter()
                .all(|it| !event.fields[it].is_null() && event.fields[it] == other.fields[it])
                && other.time.is_some_and(is_in_time)
                && target.passes(passing, Seen::unmoved(other))
        })
    }
}
