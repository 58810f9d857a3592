//! Random models, rows and queries, all from one seed.

mod conditions;
mod measures;
mod model;
mod query;
mod rows;

use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate, Offset, TimeDelta, TimeZone};
use chrono_tz::{America, Asia, Europe, Pacific, Tz};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::value::{TimeType, Value};

/// A zone, and a day on which its clocks or its calendar do something awkward.
const ERAS: [(Tz, &str); 8] = [
    // An hour is skipped, between a leap day and a long month's end.
    (America::New_York, "2024-03-10"),
    // An hour is repeated.
    (America::New_York, "2023-11-05"),
    // The clocks change on a quarter's last day.
    (Europe::London, "2024-03-31"),
    // Midnight is skipped.
    (America::Sao_Paulo, "2018-11-04"),
    // The hour before midnight is repeated.
    (America::Sao_Paulo, "2019-02-17"),
    // Midnight is repeated.
    (America::Havana, "2023-11-05"),
    // Hours start on UTC's half hours, and a year ends.
    (Asia::Kolkata, "2024-01-01"),
    // Most of a day is UTC's day before.
    (Pacific::Auckland, "2023-04-02"),
];

/// The days, counted from the era's middle, on which events happen.
pub(crate) const DAYS: RangeInclusive<i64> = -42..=45;

const TIME_TYPES: [TimeType; 4] =
    [TimeType::Date, TimeType::Timestamp, TimeType::Instant, TimeType::Instant];

pub(crate) struct Dice {
    random: ChaCha8Rng,
    /// The zone that most datasets and queries are in.
    home: Tz,
    /// The awkward day.
    pub(crate) middle: NaiveDate,
    last_id: i64,
}

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let (home, middle) = ERAS[random.random_range(0..ERAS.len())];
        Self { random, home, middle: middle.parse().unwrap(), last_id: 0 }
    }

    pub(crate) fn chance(&mut self, percent: u32) -> bool {
        self.random.random_ratio(percent, 100)
    }

    pub(crate) fn within(&mut self, range: RangeInclusive<i64>) -> i64 {
        self.random.random_range(range)
    }

    pub(crate) fn one_of<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.within(0..=items.len() as i64 - 1) as usize].clone()
    }

    /// Different items, and no more than there are.
    pub(crate) fn some_of<T: Clone>(&mut self, items: &[T], count: RangeInclusive<i64>) -> Vec<T> {
        let mut items = items.to_vec();
        items.shuffle(&mut self.random);
        items.truncate(self.within(count) as usize);
        items
    }

    fn zone(&mut self) -> Tz {
        let zones = [self.home, self.home, self.home, self.home, Tz::UTC, Tz::UTC, Asia::Kathmandu];
        self.one_of(&zones)
    }

    /// One of `days`: often the awkward one, one that a shift takes there, or a month's edge.
    fn day(&mut self, days: RangeInclusive<i64>) -> NaiveDate {
        let middle = self.middle;
        let date = |day: i64| middle + TimeDelta::days(day);
        let is_awkward = |day: &i64| {
            [-7, -1, 0, 1, 7].contains(day)
                || date(*day).day() == middle.day()
                || !(2..=28).contains(&date(*day).day())
        };
        let awkward: Vec<_> = days.clone().filter(is_awkward).collect();
        date(match self.chance(55) && !awkward.is_empty() {
            true => self.one_of(&awkward),
            false => self.within(days),
        })
    }

    /// A time on one of `days`: often near midnight at home or in UTC, or as the clocks change.
    fn time(&mut self, ty: TimeType, days: RangeInclusive<i64>) -> Value {
        let day = self.day(days);
        let wall = day.and_time(Default::default())
            + match self.within(0..=9) {
                0 | 1 => TimeDelta::zero(),
                2 => -TimeDelta::microseconds(1),
                3..=6 => TimeDelta::minutes(30 * self.within(-2..=6)),
                _ => TimeDelta::seconds(self.within(0..=86_399)),
            };
        match ty {
            TimeType::Date => Value::Date(day),
            TimeType::Timestamp => Value::Timestamp(wall),
            TimeType::Instant if self.chance(20) => Value::Instant(wall),
            TimeType::Instant => {
                // The offset of the day before or after reaches both of a repeated hour's turns.
                let nearby = wall + TimeDelta::days(self.one_of(&[-1, 1]));
                Value::Instant(wall - self.home.offset_from_utc_datetime(&nearby).fix())
            }
        }
    }
}
