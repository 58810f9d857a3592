//! The fiscal calendar's periods.

use chrono::NaiveDate;

use crate::value::{Row, Value};

pub(super) struct Period {
    pub(super) name: Value,
    pub(super) first: NaiveDate,
    pub(super) last: NaiveDate,
}

/// In order.
pub(super) struct Calendar(Vec<Period>);

impl Calendar {
    pub(super) fn new(days: &[Row]) -> Self {
        let day = |row: &Row| row["day"].stored_time().unwrap().date();
        let periods = days.chunk_by(|a, b| a["period"] == b["period"]).map(|days| Period {
            name: days[0]["period"].clone(),
            first: day(&days[0]),
            last: day(&days[days.len() - 1]),
        });
        Self(periods.collect())
    }

    pub(super) fn period(&self, day: NaiveDate) -> Option<&Period> {
        self.index(day).map(|index| &self.0[index])
    }

    pub(super) fn first_day(&self, name: &Value) -> Option<NaiveDate> {
        self.0.iter().find(|period| period.name == *name).map(|period| period.first)
    }

    /// The day with the same number `count` periods later, or that period's last.
    pub(super) fn add(&self, day: NaiveDate, count: i32) -> Option<NaiveDate> {
        let index = self.index(day)?;
        let other = self.0.get(index.checked_add_signed(count as isize)?)?;
        Some((other.first + (day - self.0[index].first)).min(other.last))
    }

    fn index(&self, day: NaiveDate) -> Option<usize> {
        self.0.iter().position(|period| period.first <= day && day <= period.last)
    }
}
