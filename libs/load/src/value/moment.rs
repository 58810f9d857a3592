//! Dates and times in their usual spellings.

use chrono::NaiveDate;

use crate::DateOrder;

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// A date, perhaps with a time of day, and then perhaps with an offset from UTC.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) day: Day,
    pub(crate) time: Option<Time>,
    /// Seconds east of UTC.
    pub(crate) offset: Option<i64>,
}

/// A date as written, which may not be in the calendar.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Day {
    /// `2024-02-01`, `1 Feb 2024`: year, month and day.
    Plain(u32, u32, u32),
    /// `01/02/2024`: the day and month in some order, then the year.
    YearLast(u32, u32, u32),
    /// `01/02/24`: three parts in some order.
    Short(u32, u32, u32),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Time {
    /// Since midnight.
    pub(crate) micros: i64,
    /// Whether digits finer than a microsecond were cut off.
    pub(crate) truncated: bool,
}

impl Moment {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.len() < "1/2/24".len() {
            return None;
        }
        let mut cursor = Cursor(text.as_bytes());
        let day = cursor.day()?;
        if cursor.0.is_empty() {
            return Some(Self { day, time: None, offset: None });
        }
        if !(cursor.eat(b'T') || cursor.eat(b't') || cursor.gap()) {
            return None;
        }
        let time = Some(cursor.time()?);
        cursor.spaces();
        let offset = if cursor.0.is_empty() { None } else { Some(cursor.offset()?) };
        cursor.0.is_empty().then_some(Self { day, time, offset })
    }

    /// `20240201`, which is a date only where one is expected.
    pub(crate) fn compact(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text.as_bytes());
        let (digits, 8) = cursor.number()? else {
            return None;
        };
        let day = Day::Plain(digits / 10_000, digits / 100 % 100, digits % 100);
        cursor.0.is_empty().then_some(Self { day, time: None, offset: None })
    }

    /// Microseconds since 1970, in UTC if there is an offset.
    pub(crate) fn micros(&self, order: Option<DateOrder>) -> Option<i64> {
        let midnight = i64::from(self.day.number(order)?) * MICROS_PER_DAY;
        Some(
            midnight + self.time.map_or(0, |time| time.micros)
                - self.offset.unwrap_or(0) * MICROS_PER_SECOND,
        )
    }
}

impl Day {
    /// Days since 1970, if this is a date when read in that order.
    pub(crate) fn number(self, order: Option<DateOrder>) -> Option<i32> {
        let (year, month, day) = match (self, order) {
            (Self::Plain(year, month, day), _)
            | (Self::YearLast(day, month, year), Some(DateOrder::DayMonthYear))
            | (Self::YearLast(month, day, year), Some(DateOrder::MonthDayYear)) => {
                (year, month, day)
            }
            (Self::YearLast(day, month, year), None) if day == month => (year, month, day),
            (Self::Short(day, month, year), Some(DateOrder::DayMonthYear))
            | (Self::Short(month, day, year), Some(DateOrder::MonthDayYear))
            | (Self::Short(year, month, day), Some(DateOrder::YearMonthDay)) => {
                (full_year(year), month, day)
            }
            _ => return None,
        };
        Some(NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day)?.to_epoch_days())
    }
}

/// POSIX's rule: 69 to 99 are in the 1900s.
fn full_year(two_digits: u32) -> u32 {
    two_digits + if two_digits < 69 { 2000 } else { 1900 }
}

impl Time {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text.as_bytes());
        cursor.time().filter(|_| cursor.0.is_empty())
    }
}

/// The bytes not yet read.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn day(&mut self) -> Option<Day> {
        if self.name(&WEEKDAYS).is_some() {
            self.gap();
        }
        if let Some(month) = self.name(&MONTHS) {
            self.date_gap()?;
            let (day, 1 | 2) = self.number()? else { return None };
            self.ordinal();
            self.date_gap()?;
            let (year, 4) = self.number()? else { return None };
            return Some(Day::Plain(year, month, day));
        }

        let first = self.number()?;
        if let [separator @ (b'-' | b'/' | b'.'), b'0'..=b'9', ..] = *self.0 {
            self.eat(separator);
            let second = self.number()?;
            let third = self.eat(separator).then(|| self.number())??;
            return match (first, second, third) {
                ((year, 4), (month, 1 | 2), (day, 1 | 2)) => Some(Day::Plain(year, month, day)),
                ((a, 1 | 2), (b, 1 | 2), (year, 4)) => Some(Day::YearLast(a, b, year)),
                ((a, 2), (b, 2), (c, 2)) => Some(Day::Short(a, b, c)),
                // With other separators, `1.2.10` is a version and `1-2-10` a code.
                ((a, 1 | 2), (b, 1 | 2), (c, 2)) if separator == b'/' => Some(Day::Short(a, b, c)),
                _ => None,
            };
        }
        self.ordinal();
        self.date_gap();
        let month = self.name(&MONTHS)?;
        self.date_gap();
        match (first, self.number()?) {
            ((day, 1 | 2), (year, 4)) | ((year, 4), (day, 1 | 2)) => {
                Some(Day::Plain(year, month, day))
            }
            ((day, 1 | 2), (year, 2)) => Some(Day::Plain(full_year(year), month, day)),
            _ => None,
        }
    }

    fn time(&mut self) -> Option<Time> {
        let (mut hour, 1 | 2) = self.number()? else { return None };
        let minute = self.eat(b':').then(|| self.sixtieths())??;
        let (mut second, mut micros, mut truncated) = (0, 0, false);
        if self.eat(b':') {
            second = self.sixtieths()?;
            if let [b'.' | b',', b'0'..=b'9', ..] = self.0 {
                self.0 = &self.0[1..];
                let mut place = MICROS_PER_SECOND;
                while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
                    place /= 10;
                    micros += place * i64::from(digit - b'0');
                    truncated |= place == 0 && *digit != b'0';
                    self.0 = rest;
                }
            }
        }
        if let Some(afternoon) = self.half_of_day() {
            hour =
                (1..=12).contains(&hour).then_some(hour % 12 + if afternoon { 12 } else { 0 })?;
        }
        let seconds = i64::from((hour * 60 + minute) * 60 + second);
        (hour < 24).then_some(Time { micros: seconds * MICROS_PER_SECOND + micros, truncated })
    }

    fn half_of_day(&mut self) -> Option<bool> {
        if matches!(self.0, [] | [b'Z' | b'+' | b'-', ..]) {
            return None;
        }
        let mut ahead = Cursor(self.0);
        ahead.spaces();
        let mut eat_any = |words: [&str; 2]| words.iter().any(|word| ahead.word(word));
        let afternoon = if eat_any(["am", "a.m."]) {
            false
        } else {
            eat_any(["pm", "p.m."]).then_some(true)?
        };
        self.0 = ahead.0;
        Some(afternoon)
    }

    fn offset(&mut self) -> Option<i64> {
        if self.eat(b'Z')
            || self.eat(b'z')
            || ((self.word("utc") || self.word("gmt")) && self.0.is_empty())
        {
            return Some(0);
        }
        let sign = if self.eat(b'+') { 1 } else { self.eat(b'-').then_some(-1)? };
        let (hours, minutes) = match self.number()? {
            (both, 4) => (both / 100, both % 100),
            (hours, 1 | 2) if self.eat(b':') => (hours, self.sixtieths()?),
            (hours, 1 | 2) => (hours, 0),
            _ => return None,
        };
        (hours <= 18 && minutes < 60).then_some(sign * i64::from(hours * 3600 + minutes * 60))
    }

    /// Two digits of minutes or seconds.
    fn sixtieths(&mut self) -> Option<u32> {
        match self.number()? {
            (value @ 0..60, 2) => Some(value),
            _ => None,
        }
    }

    /// A run of up to eight digits, and its length.
    fn number(&mut self) -> Option<(u32, u8)> {
        let (mut value, mut digits) = (0, 0);
        while let ([digit @ b'0'..=b'9', rest @ ..], 0..8) = (self.0, digits) {
            (value, digits, self.0) = (value * 10 + (*digit - b'0') as u32, digits + 1, rest);
        }
        if digits > 0 { Some((value, digits)) } else { None }
    }

    /// One of the names, or its first three letters or more. Gives its position, counting from 1.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let [b'A'..=b'Z' | b'a'..=b'z', ..] = self.0 else { return None };
        let (word, rest) =
            self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let begins = |name: &str| {
            name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let (position, _) = (1..).zip(names).find(|(_, name)| word.len() >= 3 && begins(name))?;
        self.0 = rest;
        Some(position)
    }

    fn ordinal(&mut self) {
        let _ = ["st", "nd", "rd", "th"].iter().any(|suffix| self.word(suffix));
    }

    /// What stands between a month's name and a number.
    fn date_gap(&mut self) -> Option<()> {
        let separated = self.eat(b'-') || self.eat(b'/') || self.eat(b'.');
        (self.gap() || separated).then_some(())
    }

    /// A comma, spaces, or both.
    fn gap(&mut self) -> bool {
        let before = self.0.len();
        self.eat(b',');
        self.spaces();
        self.0.len() < before
    }

    /// Spaces, and the narrow one that recent systems put before AM and PM.
    fn spaces(&mut self) {
        while let [b' ', rest @ ..] | [0xE2, 0x80, 0xAF, rest @ ..] = self.0 {
            self.0 = rest;
        }
    }

    fn word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn eat(&mut self, byte: u8) -> bool {
        match self.0 {
            [first, rest @ ..] if *first == byte => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }
}
