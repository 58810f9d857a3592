//! Lengths of time.

use std::{fmt, str::FromStr};

use crate::Error;

const SECOND: i64 = 1_000_000;

/// A length of time. Months and days are calendar steps, so the three parts never convert.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    /// Calendar months.
    pub months: i32,
    /// Calendar days.
    pub days: i32,
    /// Elapsed microseconds.
    pub micros: i64,
}

impl Interval {
    /// One of the unit that a lower-case word names, in the singular or plural.
    pub(crate) fn unit(word: &str) -> Option<Self> {
        let (months, days, micros) = match word.strip_suffix('s').unwrap_or(word) {
            "year" => (12, 0, 0),
            "quarter" => (3, 0, 0),
            "month" | "mon" => (1, 0, 0),
            "week" => (0, 7, 0),
            "day" => (0, 1, 0),
            "hour" => (0, 0, 3600 * SECOND),
            "minute" | "min" => (0, 0, 60 * SECOND),
            "second" | "sec" => (0, 0, SECOND),
            "millisecond" => (0, 0, 1000),
            "microsecond" => (0, 0, 1),
            _ => return None,
        };
        Some(Self { months, days, micros })
    }

    /// The same length, backwards.
    #[must_use]
    pub fn reversed(self) -> Self {
        Self {
            months: self.months.saturating_neg(),
            days: self.days.saturating_neg(),
            micros: self.micros.saturating_neg(),
        }
    }

    /// The most microseconds that it can move a time, either way.
    pub fn longest(self) -> i64 {
        let days = 31 * i64::from(self.months).abs() + i64::from(self.days).abs();
        let clock_change = if days == 0 { 0 } else { 2 * 3600 * SECOND };
        (days.saturating_mul(86_400 * SECOND))
            .saturating_add(clock_change)
            .saturating_add(self.micros.saturating_abs())
    }

    fn plus(self, count: i64, unit: Self) -> Option<Self> {
        let add = |sum: i64, each: i64| sum.checked_add(count.checked_mul(each)?);
        Some(Self {
            months: add(self.months.into(), unit.months.into())?.try_into().ok()?,
            days: add(self.days.into(), unit.days.into())?.try_into().ok()?,
            micros: add(self.micros, unit.micros)?,
        })
    }
}

/// Reads whole numbers, each with its unit: `1 month 2 days`.
impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.to_lowercase();
        let words: Vec<_> = lower.split_whitespace().collect();
        let sum = words.chunks(2).try_fold(Self::default(), |sum, pair| match pair {
            [count, unit] => sum.plus(count.parse().ok()?, Self::unit(unit)?),
            _ => None,
        });
        sum.filter(|_| !words.is_empty()).ok_or_else(|| {
            Error::invalid(format!("`{text}` is not an interval"))
                .help("use whole numbers, each with a unit, as in INTERVAL '1 day 12 hours'")
        })
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clock = [(3600 * SECOND, "hour"), (60 * SECOND, "minute"), (SECOND, "second")];
        let (size, unit) = clock
            .into_iter()
            .find(|(size, _)| self.micros % size == 0)
            .unwrap_or((1, "microsecond"));
        let parts =
            [(self.months.into(), "month"), (self.days.into(), "day"), (self.micros / size, unit)];
        let parts: Vec<_> = parts
            .into_iter()
            .filter(|(count, _): &(i64, _)| *count != 0)
            .map(|(count, unit)| format!("{count} {unit}{}", if count == 1 { "" } else { "s" }))
            .collect();
        if parts.is_empty() { f.write_str("0 days") } else { f.write_str(&parts.join(" ")) }
    }
}
