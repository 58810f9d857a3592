//! Random conditions.

use std::ops::RangeInclusive;

use chrono::{Datelike, TimeDelta};

use super::{DAYS, Dice};
use crate::model::Source;
use crate::terms::Comparison::{AtLeast, AtMost, Equal, Greater, Less};
use crate::terms::{Comparison, Condition, Conversion, Field, Grain, Interval, Term};
use crate::value::{TimeType, Value};

/// The fields that are dimensions.
pub(super) const DIMENSIONS: [Field; 11] = [
    Field::Amount,
    Field::Channel,
    Field::Paid,
    Field::IsLarge,
    Field::DueDay,
    Field::User,
    Field::Tier,
    Field::Age,
    Field::Region,
    Field::Area,
    Field::Plan,
];

impl Dice {
    /// A condition on `fields`, and not on time.
    pub(super) fn condition(&mut self, fields: &[Field]) -> Condition {
        let field = self.one_of(fields);
        let term = Term::Field(field);
        match self.within(0..=10) {
            0 => Condition::Not(Box::new(self.condition(fields))),
            1 => Condition::Or(Box::new([self.condition(fields), self.condition(fields)])),
            2 => Condition::And(Box::new([self.condition(fields), self.condition(fields)])),
            3 => Condition::Not(Box::new(Condition::IsNull(term))),
            4 => Condition::Or(Box::new([Condition::IsNull(term), self.condition(fields)])),
            5..=7 => Condition::In(term, (0..3).map(|_| self.value_of(field)).collect()),
            _ => {
                let comparison = self.one_of(&[Less, AtMost, Equal, AtLeast, Greater]);
                Condition::Compare(term, comparison, self.value_of(field))
            }
        }
    }

    pub(super) fn followed_by(&mut self, sources: &[Source]) -> Condition {
        let same: [&[Field]; 4] =
            [&[Field::User], &[Field::User], &[Field::User, Field::Paid], &[Field::Tier]];
        let lengths = [Interval(1, Grain::Day), Interval(7, Grain::Day), Interval(1, Grain::Month)];
        Condition::FollowedBy(Box::new(Conversion {
            to: self.one_of(sources),
            same: self.one_of(&same).to_vec(),
            within: self.chance(85).then(|| self.one_of(&lengths)),
            passing: self.chance(35).then(|| self.condition(&DIMENSIONS)),
        }))
    }

    /// Conditions on time alone, all of which must hold. `ty` is the finest type of their literals.
    pub(super) fn time_conditions(&mut self, ty: TimeType) -> Vec<Condition> {
        let mut conditions = match self.within(0..=9) {
            0 | 1 => vec![self.bound(ty, &[AtLeast, AtLeast, Greater], DAYS)],
            2 | 3 => vec![self.bound(ty, &[Less, Less, AtMost], -20..=60)],
            4 => {
                let ranges = [self.range(ty, -40..=0, 15), self.range(ty, 0..=30, 15)];
                vec![Condition::Or(Box::new(ranges.map(|it| Condition::And(Box::new(it)))))]
            }
            5 => vec![Condition::Not(Box::new(Condition::And(Box::new(self.range(ty, DAYS, 20)))))],
            6 => vec![self.bound(TimeType::Date, &[Equal], DAYS)],
            _ => self.range(ty, -40..=10, 50).into(),
        };
        if self.chance(12) {
            let days = self.some_of(&[1, 2, 3, 4, 5, 6, 7].map(Value::Integer), 1..=5);
            conditions.push(Condition::In(Term::DayOfWeek, days));
        }
        conditions
    }

    /// A lower bound on one of `days`, and an upper bound up to `length` days later.
    pub(super) fn range(
        &mut self,
        ty: TimeType,
        days: RangeInclusive<i64>,
        length: i64,
    ) -> [Condition; 2] {
        let first = (self.day(days) - self.middle).num_days();
        [
            self.bound(ty, &[AtLeast, AtLeast, Greater], first..=first),
            self.bound(ty, &[Less, Less, AtMost], first + 1..=first + length),
        ]
    }

    fn bound(&mut self, ty: TimeType, ways: &[Comparison], days: RangeInclusive<i64>) -> Condition {
        let comparison = self.one_of(ways);
        let is_long = days.end() - days.start() > 20;
        let day = self.day(days.clone());
        let (grain, first) = match self.within(0..=9) {
            0 if is_long => (Grain::Month, day.with_day(1).unwrap()),
            1 if is_long => {
                (Grain::Week, day - TimeDelta::days(day.weekday().num_days_from_monday().into()))
            }
            2 | 3 => (Grain::Day, day),
            _ => return Condition::Compare(Term::Time, comparison, self.literal(ty, days)),
        };
        // A bucket is also compared with a day that starts none.
        let day = if self.chance(75) { first } else { day };
        Condition::Compare(Term::Bucket(grain), comparison, Value::Date(day))
    }

    /// A time of type `ty`, or of one that says less.
    pub(super) fn literal(&mut self, ty: TimeType, days: RangeInclusive<i64>) -> Value {
        let ty = self.one_of(match ty {
            TimeType::Date => &[TimeType::Date],
            TimeType::Timestamp => &[TimeType::Date, TimeType::Timestamp],
            TimeType::Instant => &[TimeType::Date, TimeType::Timestamp, TimeType::Instant],
        });
        self.time(ty, days)
    }
}
