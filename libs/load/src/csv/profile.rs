//! What the first pass remembers of a column's values.

use crate::error::shown;
use crate::value::{
    Day, Moment, Number, Time, boolean, is_formatted_number, looks_missing, trimmed,
};
use crate::{DateOrder, DecimalMark, Fault};

/// With more values of plain text than this, a column is text beyond doubt and is not looked at again.
const MAX_STRAYS: u64 = 100;

/// The first value of some kind, to show in a message.
#[derive(Debug, Clone)]
pub(super) struct Example {
    pub(super) line: u64,
    pub(super) text: String,
}

impl Example {
    /// A fault at this value, whose message follows the value itself.
    pub(super) fn fault(&self, message: &str) -> Fault {
        Fault::new(format!("{} {message}", shown(&self.text))).on_line(self.line)
    }
}

impl std::fmt::Display for Example {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on line {}", shown(&self.text), self.line)
    }
}

/// The values of one kind.
#[derive(Debug, Default)]
pub(super) struct Seen {
    pub(super) count: u64,
    pub(super) first: Option<Example>,
}

impl Seen {
    fn add(&mut self, line: u64, text: &str) {
        if self.count == 0 {
            self.first = Some(Example { line, text: text.to_owned() });
        }
        self.count += 1;
    }

    pub(super) fn any(&self) -> bool {
        self.count > 0
    }
}

/// A column's numbers as one decimal mark reads them.
#[derive(Debug, Default)]
pub(super) struct Reading {
    /// Numbers only with the other mark.
    pub(super) unreadable: Seen,
    pub(super) zero_padded: Seen,
    pub(super) whole_digits: usize,
    pub(super) fraction_digits: usize,
    /// Whether any has an exponent or is infinite.
    pub(super) scientific: bool,
    pub(super) beyond_bigint: bool,
    pub(super) beyond_double: bool,
}

impl Reading {
    fn add(&mut self, number: Option<&Number>, line: u64, text: &str) {
        let Some(number) = number else {
            return self.unreadable.add(line, text);
        };
        if number.zero_padded {
            self.zero_padded.add(line, text);
        }
        self.whole_digits = self.whole_digits.max(number.whole_digits);
        self.fraction_digits = self.fraction_digits.max(number.fraction_digits);
        self.scientific |= number.exponent.is_some();
        self.beyond_bigint |= number.whole_digits > 18
            && number.scaled(0).is_none_or(|value| i64::try_from(value).is_err());
        self.beyond_double = self.beyond_double || !number.fits_double();
    }
}

#[derive(Debug, Default)]
pub(super) struct Profile {
    pub(super) texts: Seen,
    /// Values such as `NA`.
    pub(super) missing: Seen,
    /// Values such as `$5`.
    pub(super) formatted: Seen,
    pub(super) booleans: Seen,
    pub(super) times: Seen,

    pub(super) numbers: Seen,
    pub(super) by_point: Reading,
    pub(super) by_comma: Reading,
    /// The longest of the plain integers, which both marks read alike.
    pub(super) integer_digits: usize,
    /// Numbers such as `1,234`, which the two marks read differently.
    pub(super) either_mark: Seen,

    pub(super) dates: Seen,
    pub(super) timestamps: Seen,
    pub(super) instants: Seen,
    /// Dates that can only be read day first, only month first, or in more than one order.
    pub(super) day_first: Seen,
    pub(super) month_first: Seen,
    pub(super) either_order: Seen,
    /// Dates such as `01/02/24`, where even the year's place is in doubt.
    pub(super) short_years: Seen,
}

impl Profile {
    pub(super) fn is_surely_text(&self) -> bool {
        self.texts.count > MAX_STRAYS
    }

    pub(super) fn add(&mut self, line: u64, text: &str) {
        let text = trimmed(text);
        if Number::small_integer(text).is_some() {
            if text.len() > self.integer_digits {
                self.integer_digits = text.len();
            }
            return self.numbers.add(line, text);
        }
        if text.is_empty()
            || Moment::parse(text).is_some_and(|moment| self.add_moment(&moment, line, text))
        {
            return;
        }
        let kind = if self.add_number(line, text) {
            &mut self.numbers
        } else if boolean(text).is_some() {
            &mut self.booleans
        } else if Time::parse(text).is_some() {
            &mut self.times
        } else if looks_missing(text) {
            &mut self.missing
        } else if is_formatted_number(text) {
            &mut self.formatted
        } else {
            &mut self.texts
        };
        kind.add(line, text);
    }

    pub(super) fn reading(&self, mark: DecimalMark) -> &Reading {
        match mark {
            DecimalMark::Point => &self.by_point,
            DecimalMark::Comma => &self.by_comma,
        }
    }

    /// Says whether the text is a number with either mark.
    fn add_number(&mut self, line: u64, text: &str) -> bool {
        let (point, comma) =
            (Number::parse(text, DecimalMark::Point), Number::parse(text, DecimalMark::Comma));
        match (&point, &comma) {
            (None, None) => {
                let infinite = text.ends_with(['f', 'F', 'y', 'Y'])
                    && text.parse().is_ok_and(f64::is_infinite);
                self.by_point.scientific |= infinite;
                self.by_comma.scientific |= infinite;
                return infinite;
            }
            (Some(point), Some(comma)) if point.fraction_digits != comma.fraction_digits => {
                self.either_mark.add(line, text)
            }
            _ => {}
        }
        self.by_point.add(point.as_ref(), line, text);
        self.by_comma.add(comma.as_ref(), line, text);
        true
    }

    /// Says whether the calendar has the date, in any order.
    fn add_moment(&mut self, moment: &Moment, line: u64, text: &str) -> bool {
        let exists = |order| moment.day.number(order).is_some();
        if !exists(None) {
            let by_order =
                (exists(Some(DateOrder::DayMonthYear)), exists(Some(DateOrder::MonthDayYear)));
            let doubt = match (moment.day, by_order) {
                (_, (false, false)) if !exists(Some(DateOrder::YearMonthDay)) => return false,
                (Day::Short(..), _) => &mut self.short_years,
                (_, (true, false)) => &mut self.day_first,
                (_, (false, true)) => &mut self.month_first,
                _ => &mut self.either_order,
            };
            doubt.add(line, text);
        }
        let kind = match (moment.time, moment.offset) {
            (None, _) => &mut self.dates,
            (Some(_), None) => &mut self.timestamps,
            (Some(_), Some(_)) => &mut self.instants,
        };
        kind.add(line, text);
        true
    }
}
