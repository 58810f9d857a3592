//! Arithmetic on one source's times.

use chrono::{
    Datelike, LocalResult, Months, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone, Timelike,
};
use chrono_tz::Tz;

use crate::terms::{Grain, Interval};
use crate::value::{TimeType, Value};

/// In UTC for a source of instants, and on the wall clock for any other.
pub(super) type Time = NaiveDateTime;

/// The least step from one time to another.
pub(super) const TICK: TimeDelta = TimeDelta::microseconds(1);

#[derive(Clone, Copy)]
pub(super) struct Clock {
    /// The query's.
    pub(super) zone: Tz,
    pub(super) ty: TimeType,
}

impl Clock {
    /// Where a date, a timestamp or an instant falls on this clock.
    pub(super) fn place(self, value: &Value) -> Option<Time> {
        match *value {
            Value::Date(day) => Some(self.start_of(day)),
            Value::Timestamp(wall) => Some(self.at(wall)),
            Value::Instant(utc) if self.ty == TimeType::Instant => Some(utc),
            Value::Instant(utc) => Some(self.zone.from_utc_datetime(&utc).naive_local()),
            _ => None,
        }
    }

    pub(super) fn value(self, time: Time) -> Value {
        match self.ty {
            TimeType::Date => Value::Date(time.date()),
            TimeType::Timestamp => Value::Timestamp(time),
            TimeType::Instant => Value::Instant(time),
        }
    }

    /// The clock on which its times are compared with times of type `other`.
    pub(super) fn with(self, other: TimeType) -> Self {
        if other == TimeType::Instant { Self { ty: other, ..self } } else { self }
    }

    pub(super) fn wall(self, time: Time) -> NaiveDateTime {
        match self.ty {
            TimeType::Instant => self.zone.from_utc_datetime(&time).naive_local(),
            _ => time,
        }
    }

    pub(super) fn day(self, time: Time) -> NaiveDate {
        self.wall(time).date()
    }

    /// A repeated time is the later instant. A skipped one is read with the earlier offset.
    fn at(self, wall: NaiveDateTime) -> Time {
        if self.ty != TimeType::Instant {
            return wall;
        }
        match self.zone.from_local_datetime(&wall).latest() {
            Some(time) => time.naive_utc(),
            None => wall - self.zone.offset_from_utc_datetime(&(wall - TimeDelta::days(2))).fix(),
        }
    }

    /// The day's first instant, even if its midnight is skipped or repeated.
    pub(super) fn start_of(self, day: NaiveDate) -> Time {
        match (self.ty, self.zone.from_local_datetime(&day.into())) {
            (TimeType::Instant, LocalResult::Ambiguous(first, _)) => first.naive_utc(),
            _ => self.at(day.into()),
        }
    }

    /// The same time of day, on another day.
    pub(super) fn on(self, day: NaiveDate, time: Time) -> Time {
        self.at(day.and_time(self.wall(time).time()))
    }

    pub(super) fn add(self, time: Time, Interval(count, unit): Interval) -> Time {
        match unit {
            Grain::Minute => time + TimeDelta::minutes(count.into()),
            Grain::Hour => time + TimeDelta::hours(count.into()),
            _ => self.on(add_to_day(self.day(time), Interval(count, unit)), time),
        }
    }

    /// The start and the end of the bucket that holds `time`.
    pub(super) fn bucket(self, grain: Grain, time: Time) -> (Time, Time) {
        let wall = self.wall(time);
        if grain >= Grain::Day {
            let first = first_day(grain, wall.date());
            return (self.start_of(first), self.start_of(add_to_day(first, Interval(1, grain))));
        }
        let minute = if grain == Grain::Hour { 0 } else { wall.minute() };
        let start = time - (wall - wall.date().and_hms_opt(wall.hour(), minute, 0).unwrap());
        (start, self.add(start, Interval(1, grain)))
    }
}

/// The first day of the bucket that holds `day`.
pub(super) fn first_day(grain: Grain, day: NaiveDate) -> NaiveDate {
    let first_of = |month| NaiveDate::from_ymd_opt(day.year(), month, 1).unwrap();
    match grain {
        Grain::Minute | Grain::Hour | Grain::Day => day,
        Grain::Week => day - TimeDelta::days(day.weekday().num_days_from_monday().into()),
        Grain::Month => first_of(day.month()),
        Grain::Quarter => first_of(day.month0() / 3 * 3 + 1),
        Grain::Year => first_of(1),
    }
}

/// A day that the month lacks becomes its last.
pub(super) fn add_to_day(day: NaiveDate, Interval(count, unit): Interval) -> NaiveDate {
    let months = match unit {
        Grain::Minute | Grain::Hour => panic!("a {unit} is less than a day"),
        Grain::Day => return day + TimeDelta::days(count.into()),
        Grain::Week => return day + TimeDelta::weeks(count.into()),
        Grain::Month => count,
        Grain::Quarter => count * 3,
        Grain::Year => count * 12,
    };
    let length = Months::new(months.unsigned_abs());
    if months < 0 { day - length } else { day + length }
}
