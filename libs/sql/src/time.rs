//! The units that time is cut into.

use crate::function::keywords;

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
