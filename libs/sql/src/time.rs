//! The units that time is cut into.

use crate::{Interval, function::keywords};

keywords! {
    /// The size of a time bucket. Finer grains order before coarser ones.
    #[derive(PartialOrd, Ord)]
    Grain {
        Second = "second",
        Minute = "minute",
        Hour = "hour",
        Day = "day",
        Week = "week",
        Month = "month",
        Quarter = "quarter",
        Year = "year",
    }
}

impl Grain {
    /// Whether each of its buckets lies within one of `other`'s. Weeks straddle months and years.
    pub fn nests_in(self, other: Self) -> bool {
        self == other || (self < other && self != Self::Week)
    }

    /// The coarsest grain that nests in both.
    #[must_use]
    pub fn meet(self, other: Self) -> Self {
        let (finer, coarser) = (self.min(other), self.max(other));
        if finer.nests_in(coarser) { finer } else { Self::Day }
    }

    /// From the start of one bucket to the start of the next.
    pub fn step(self) -> Interval {
        Interval::unit(self.name()).expect("every grain is a unit")
    }
}

keywords! {
    /// What `EXTRACT` takes from a time, with PostgreSQL's meaning.
    DatePart {
        Year = "year",
        Quarter = "quarter",
        Month = "month",
        Week = "week",
        Day = "day",
        DayOfYear = "doy",
        DayOfWeek = "dow",
        IsoDayOfWeek = "isodow",
        Hour = "hour",
        Minute = "minute",
        Second = "second",
        Microsecond = "microsecond" | "microseconds",
        Epoch = "epoch",
    }
}

impl DatePart {
    /// The parts that can follow a time's name, as in `metric_time__extract_dow`.
    pub const SUFFIXES: [(&'static str, Self); 6] = [
        ("extract_year", Self::Year),
        ("extract_quarter", Self::Quarter),
        ("extract_month", Self::Month),
        ("extract_day", Self::Day),
        ("extract_doy", Self::DayOfYear),
        ("extract_dow", Self::IsoDayOfWeek),
    ];
}
