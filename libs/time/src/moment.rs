//! Points in time, and how they are written.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, TimeDelta};
use noctua_sql::{Grain, Interval};

pub(crate) const DAY: i64 = 86_400_000_000;

/// 0001-01-01 and 10000-01-01: SQL's literals reach from the one to just before the other.
const WRITABLE: std::ops::Range<i64> = -719_162 * DAY..2_932_897 * DAY;

/// Microseconds since 1970 began, as Iceberg counts them: in UTC for an instant, and on the wall
/// clock for a date or a timestamp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Moment(pub i64);

impl Moment {
    /// Before every time. Arithmetic leaves it there.
    pub const MIN: Self = Self(i64::MIN);
    /// After every time. Arithmetic leaves it there.
    pub const MAX: Self = Self(i64::MAX);

    /// The midnight that starts a day, counted from 1970-01-01.
    pub fn of_day(day: i32) -> Self {
        Self(i64::from(day).saturating_mul(DAY))
    }

    /// Whether this lies within the years 1 to 9999.
    pub fn is_finite(self) -> bool {
        WRITABLE.contains(&self.0)
    }

    /// This, or the end of time that it is too far out to tell from.
    pub(crate) fn settled(self) -> Self {
        match self {
            _ if self.is_finite() => self,
            Self(..0) => Self::MIN,
            _ => Self::MAX,
        }
    }

    /// The nearest finite moment that a bucket of any grain and zone can be cut round.
    pub(crate) fn clamped(self) -> Self {
        Self(self.0.clamp(WRITABLE.start + 800 * DAY, WRITABLE.end - 800 * DAY))
    }

    /// So many microseconds later.
    #[must_use]
    pub fn plus(self, micros: i64) -> Self {
        if self.is_finite() { Self(self.0.saturating_add(micros)) } else { self }.settled()
    }

    pub(crate) fn calendar(self) -> Option<NaiveDateTime> {
        let time = DateTime::from_timestamp_micros(self.0).filter(|_| self.is_finite())?;
        Some(time.naive_utc())
    }

    /// The start of its bucket, on a clock that never changes.
    #[must_use]
    pub fn floor(self, grain: Grain) -> Self {
        let Some(time) = self.calendar() else { return self.settled() };
        let first_of = |month0: u32| NaiveDate::from_ymd_opt(time.year(), month0 + 1, 1);
        let day = match grain {
            Grain::Second | Grain::Minute | Grain::Hour => {
                return Self(self.0 - self.0.rem_euclid(grain.step().micros));
            }
            Grain::Day => Some(time.date()),
            Grain::Week => Some(time.date().week(chrono::Weekday::Mon).first_day()),
            Grain::Month => first_of(time.month0()),
            Grain::Quarter => first_of(time.month0() / 3 * 3),
            Grain::Year => first_of(0),
        };
        day.map_or(Self::MIN, |day| NaiveDateTime::from(day).into())
    }

    /// Moved by months, clamped to the month's last day, then by days, then by the rest, on a
    /// clock that never changes.
    #[must_use]
    pub fn moved(self, by: Interval) -> Self {
        let Some(time) = self.calendar() else { return self.settled() };
        let months = Months::new(by.months.unsigned_abs());
        let time = match by.months {
            0.. => time.checked_add_months(months),
            _ => time.checked_sub_months(months),
        };
        let Some(time) = time else { return if by.months < 0 { Self::MIN } else { Self::MAX } };
        match time.checked_add_signed(TimeDelta::days(by.days.into())) {
            Some(time) => Self::from(time).plus(by.micros),
            None if by.days < 0 => Self::MIN,
            None => Self::MAX,
        }
    }
}

impl From<NaiveDateTime> for Moment {
    fn from(time: NaiveDateTime) -> Self {
        Self(time.and_utc().timestamp_micros())
    }
}

impl From<std::time::SystemTime> for Moment {
    fn from(time: std::time::SystemTime) -> Self {
        DateTime::<chrono::Utc>::from(time).naive_utc().into()
    }
}

/// A time as ISO 8601 text gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Written {
    /// A date alone.
    Date(Moment),
    /// A date and a time of day.
    Timestamp(Moment),
    /// One with an offset, here in UTC.
    Instant(Moment),
}

impl Written {
    /// Reads `2024-01-31`, with or without a time of day, and that with or without an offset.
    pub fn read(text: &str) -> Option<Self> {
        // The commonest by far, and rules read the same one many times.
        match text.split_at_checked(10).and_then(|(day, rest)| Some((plain_date(day)?, rest))) {
            Some((day, "")) => return Some(Self::Date(day)),
            Some((day, " 00:00:00")) => return Some(Self::Timestamp(day)),
            _ => {}
        }
        let text = text.trim().to_uppercase().replace("UTC", "Z").replacen('T', " ", 1);
        // chrono would read `01-02-03` as a date in the year 1.
        text.split_once('-').filter(|(year, _)| year.len() == 4 && *year != "0000")?;
        let instant = |format| DateTime::parse_from_str(&text, format).ok();
        let local = |format| NaiveDateTime::parse_from_str(&text, format).ok();
        if let Some(time) = instant("%F %T%.f %#z").or_else(|| instant("%F %R %#z")) {
            Some(Self::Instant(time.naive_utc().into()))
        } else if let Some(time) = local("%F %T%.f").or_else(|| local("%F %R")) {
            Some(Self::Timestamp(time.into()))
        } else {
            let day = NaiveDate::parse_from_str(&text, "%F").ok()?;
            Some(Self::Date(NaiveDateTime::from(day).into()))
        }
    }
}

/// Just `YYYY-MM-DD`.
fn plain_date(text: &str) -> Option<Moment> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text.as_bytes() else { return None };
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |sum, &digit| Some(sum * 10 + char::from(digit).to_digit(10)?))
    };
    let year = i32::try_from(number(&[y1, y2, y3, y4])?).ok().filter(|year| *year > 0)?;
    let day = NaiveDate::from_ymd_opt(year, number(&[m1, m2])?, number(&[d1, d2])?)?;
    Some(NaiveDateTime::from(day).into())
}

/// ISO 8601, which [`Written::read`] reads back.
impl std::fmt::Display for Written {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Date(moment) | Self::Timestamp(moment) | Self::Instant(moment)) = *self;
        match (self, moment.calendar()) {
            (_, None) => f.write_str(if moment.0 < 0 { "-infinity" } else { "infinity" }),
            (Self::Date(_), Some(time)) => write!(f, "{}", time.date()),
            (Self::Timestamp(_), Some(time)) => write!(f, "{}T{}", time.date(), time.time()),
            (Self::Instant(_), Some(time)) => write!(f, "{}T{}Z", time.date(), time.time()),
        }
    }
}
