//! Sets of times or whole numbers, as a few disjoint ranges.

use std::ops::Range;

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime};
use noctua_lake::{Touched, Value, ValueRange};
use noctua_sql::ast::{BinaryOp, Expr, ExprKind, Literal};
use noctua_sql::{Grain, Type};

use crate::tree;

const SECOND: i64 = 1_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;

/// From the year 1 to the year 9998, which is as far as a literal can be written and rounded.
const CALENDAR: Range<i64> = -719_162 * DAY..2_932_167 * DAY;

/// Some values of a column: whole numbers, or dates and times as microseconds since 1970.
///
/// A range that starts at `i64::MIN` or ends at `i64::MAX` has no bound on that side.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spans {
    /// In order, with a gap between each and the next.
    ranges: Vec<Range<i64>>,
    nulls: bool,
}

impl Spans {
    /// The values in any of the ranges, and NULL if `nulls`.
    pub fn new(ranges: impl IntoIterator<Item = Range<i64>>, nulls: bool) -> Self {
        let mut given: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        given.sort_unstable_by_key(|range| range.start);
        let mut ranges = Vec::<Range<i64>>::new();
        for range in given {
            match ranges.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => ranges.push(range),
            }
        }
        Self { ranges, nulls }
    }

    /// Every value, NULL too.
    pub fn everything() -> Self {
        Self::default().complement()
    }

    /// The values from `low` to `high`, both included, as a range.
    fn between(low: i64, high: i64) -> Range<i64> {
        low.min(i64::MAX - 1)..high.saturating_add(1)
    }

    /// At least the values touched. A date stands for its whole day.
    pub fn of(touched: &Touched) -> Self {
        let ordinals = |value: &Option<Value>| match value.as_ref()? {
            Value::Integer(number) => Some((*number, *number)),
            Value::Date(day) => Some((midnight(*day), midnight(*day) + DAY - 1)),
            Value::Timestamp(time) => Some(time.and_utc().timestamp_micros()).map(|at| (at, at)),
            Value::Instant(time) => Some(time.timestamp_micros()).map(|at| (at, at)),
            _ => None,
        };
        let ranges = touched.ranges().iter().map(|ValueRange { low, high }| {
            let low = ordinals(low).map_or(i64::MIN, |(first, _)| first);
            Self::between(low, ordinals(high).map_or(i64::MAX, |(_, last)| last))
        });
        Self::new(ranges, touched.has_nulls())
    }

    /// At least these values, as those of a column of the type `ty`.
    pub(crate) fn to_touched(&self, ty: Type) -> Touched {
        let value = |at: i64| match ty {
            Type::Date => Value::Date(time(at).date()),
            Type::Timestamp => Value::Timestamp(time(at)),
            Type::Instant => Value::Instant(time(at).and_utc()),
            _ => Value::Integer(at),
        };
        let ranges = self.ranges.iter().map(|range| ValueRange {
            low: (range.start != i64::MIN).then(|| value(range.start)),
            high: (range.end != i64::MAX).then(|| value(range.end - 1)),
        });
        Touched::new(ranges, self.nulls)
    }

    /// The values in either.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self::new(self.ranges.into_iter().chain(other.ranges), self.nulls || other.nulls)
    }

    /// The values that are not in this.
    pub(crate) fn complement(&self) -> Self {
        let starts = [i64::MIN].into_iter().chain(self.ranges.iter().map(|range| range.end));
        let ends = self.ranges.iter().map(|range| range.start).chain([i64::MAX]);
        Self::new(starts.zip(ends).map(|(start, end)| start..end), !self.nulls)
    }

    /// Fills the narrowest gaps until there are at most `most` ranges.
    #[must_use]
    pub fn at_most(self, most: usize) -> Self {
        let mut gaps: Vec<_> = self.ranges.windows(2).map(|two| two[0].end..two[1].start).collect();
        gaps.sort_by_key(|gap| gap.end.abs_diff(gap.start));
        gaps.truncate(self.ranges.len().saturating_sub(most));
        self.union(Self::new(gaps, false))
    }

    /// Widens times to whole buckets of UTC.
    #[must_use]
    pub(crate) fn aligned(self, grain: Grain) -> Self {
        let bucket = |micros| bucket(micros, grain);
        self.on_calendar().map(|start| bucket(start).start, |end| bucket(end - 1).end)
    }

    /// Widens times by these many microseconds on each side.
    pub(crate) fn padded(self, before: i64, after: i64) -> Self {
        self.map(|start| start.saturating_sub(before), |end| end.saturating_add(after))
            .on_calendar()
    }

    /// Widens times until each bound is one that SQL can spell.
    pub(crate) fn on_calendar(self) -> Self {
        self.map(
            |start| if start < CALENDAR.start { i64::MIN } else { start.min(CALENDAR.end) },
            |end| if end > CALENDAR.end { i64::MAX } else { end.max(CALENDAR.start + 1) },
        )
    }

    /// Moves the bounds that there are.
    fn map(self, start: impl Fn(i64) -> i64, end: impl Fn(i64) -> i64) -> Self {
        let moved = self.ranges.into_iter().map(|range| Range {
            start: if range.start == i64::MIN { i64::MIN } else { start(range.start) },
            end: if range.end == i64::MAX { i64::MAX } else { end(range.end) },
        });
        Self::new(moved, self.nulls)
    }

    /// The condition that `value`, which has the type `ty`, is in this set. Its form is one that
    /// files can be skipped by.
    pub fn condition(&self, value: &Expr, ty: Type) -> Expr {
        let ranges = self.ranges.iter().map(|range| {
            let ends =
                [(range.start, i64::MIN, BinaryOp::GtEq), (range.end, i64::MAX, BinaryOp::Lt)];
            let bounded = ends.into_iter().filter(|(bound, open, _)| bound != open);
            Expr::all(bounded.map(|(bound, _, op)| value.clone().binary(op, literal(bound, ty))))
                .unwrap_or_else(|| value.clone().is_not_null())
        });
        tree::any(ranges.chain(self.nulls.then(|| value.clone().is_null())))
    }

    /// For people, as in `2025-01-06 to 2025-01-08, NULL`. Each range ends before its second value.
    pub(crate) fn describe(&self, ty: Type) -> String {
        let spell = |bound: i64| match bound {
            i64::MIN => "the start".to_owned(),
            i64::MAX => "the end".to_owned(),
            _ if ty.is_integer() => bound.to_string(),
            _ if bound % DAY == 0 => time(bound).date().to_string(),
            _ => time(bound).to_string(),
        };
        let ranges = self.ranges.iter().map(|r| format!("{} to {}", spell(r.start), spell(r.end)));
        ranges.chain(self.nulls.then(|| "NULL".to_owned())).collect::<Vec<_>>().join(", ")
    }
}

/// The least value of the type that is not below `bound`.
fn literal(bound: i64, ty: Type) -> Expr {
    let typed = |text| Expr::literal(Literal::Typed(ty, text));
    match ty {
        Type::Date => typed(time(bound.saturating_add(DAY - 1)).date().to_string()),
        Type::Timestamp | Type::Instant => typed(time(bound).to_string()),
        _ => {
            let magnitude = Expr::literal(Literal::Number(bound.unsigned_abs().to_string()));
            if bound < 0 { magnitude.wrap(ExprKind::Negate) } else { magnitude }
        }
    }
}

fn midnight(day: NaiveDate) -> i64 {
    day.and_time(NaiveTime::MIN).and_utc().timestamp_micros()
}

fn time(micros: i64) -> NaiveDateTime {
    let beyond = if micros < 0 { NaiveDateTime::MIN } else { NaiveDateTime::MAX };
    DateTime::from_timestamp_micros(micros).map_or(beyond, |time| time.naive_utc())
}

/// The bucket that holds a time on the calendar.
fn bucket(micros: i64, grain: Grain) -> Range<i64> {
    let fixed = |size: i64, origin: i64| {
        let start = micros - (micros - origin).rem_euclid(size);
        start..start + size
    };
    let months = |count: u32| {
        let day = time(micros).date();
        let start = day - chrono::Days::new(day.day0().into()) - Months::new(day.month0() % count);
        midnight(start)..midnight(start + Months::new(count))
    };
    match grain {
        Grain::Second => fixed(SECOND, 0),
        Grain::Minute => fixed(60 * SECOND, 0),
        Grain::Hour => fixed(3600 * SECOND, 0),
        Grain::Day => fixed(DAY, 0),
        // The fifth day of 1970 was a Monday.
        Grain::Week => fixed(7 * DAY, 4 * DAY),
        Grain::Month => months(1),
        Grain::Quarter => months(3),
        Grain::Year => months(12),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Spans {
        let micros = text.parse::<NaiveDateTime>().unwrap().and_utc().timestamp_micros();
        Spans::new([Spans::between(micros, micros)], false)
    }

    #[test]
    fn a_time_widens_to_its_bucket() {
        let check = |text, grain, expected| {
            assert_eq!(at(text).aligned(grain).describe(Type::Instant), expected);
        };
        check("2024-02-29T23:59:59", Grain::Hour, "2024-02-29 23:00:00 to 2024-03-01");
        check("1969-12-31T12:00:00", Grain::Day, "1969-12-31 to 1970-01-01");
        check("2024-03-03T00:00:00", Grain::Week, "2024-02-26 to 2024-03-04");
        check("2024-05-31T08:00:00", Grain::Month, "2024-05-01 to 2024-06-01");
        check("2024-05-31T08:00:00", Grain::Quarter, "2024-04-01 to 2024-07-01");
        check("2024-12-31T08:00:00", Grain::Year, "2024-01-01 to 2025-01-01");
        check("9999-12-31T00:00:00", Grain::Year, "9998-01-01 to the end");
        check("-0044-03-15T00:00:00", Grain::Week, "the start to 0001-01-08");
    }

    #[test]
    fn the_narrowest_gaps_are_filled_first() {
        let spans = Spans::new([50..60, 0..1, 2..3, 3..4, 10..11], true);
        assert_eq!(spans.at_most(2), Spans::new([0..11, 50..60], true));
    }

    #[test]
    fn a_condition_and_its_complement_share_their_bounds() {
        let spans = Spans::new([-3..0, 5..i64::MAX], false);
        let sql = |spans: &Spans| spans.condition(&Expr::column("n"), Type::BigInt);
        let parsed = |sql| noctua_sql::parse_expr(sql).unwrap();
        assert_eq!(sql(&spans), parsed("n >= -3 AND n < 0 OR n >= 5"));
        assert_eq!(sql(&spans.complement()), parsed("n < -3 OR n >= 0 AND n < 5 OR n IS NULL"));
        assert_eq!(sql(&Spans::everything()), parsed("n IS NOT NULL OR n IS NULL"));
        assert_eq!(sql(&Spans::default()), parsed("FALSE"));
    }

    #[test]
    fn a_date_is_in_a_range_if_its_midnight_is() {
        let spans = Spans::new([Spans::between(DAY / 2, 2 * DAY)], false);
        let expected = noctua_sql::parse_expr("d >= DATE '1970-01-02' AND d < DATE '1970-01-04'");
        assert_eq!(spans.condition(&Expr::column("d"), Type::Date), expected.unwrap());
    }
}
