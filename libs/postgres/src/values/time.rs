//! Dates, times and intervals, between the gateway's ISO 8601 and PostgreSQL's forms.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use noctua_sql::Interval;
use noctua_time::{Moment, Zone};

pub(super) const SECOND: i64 = 1_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;
/// PostgreSQL counts from the year 2000.
const EPOCH: i64 = 10_957 * DAY;

/// The microseconds from PostgreSQL's epoch to a time.
pub(super) fn count(time: NaiveDateTime) -> i64 {
    time.and_utc().timestamp_micros() - EPOCH
}

/// The time that many microseconds from PostgreSQL's epoch.
pub(super) fn counted(micros: i64) -> Option<NaiveDateTime> {
    Some(DateTime::from_timestamp_micros(micros.checked_add(EPOCH)?)?.naive_utc())
}

pub(super) fn read_date(iso: &str) -> Option<i32> {
    let midnight = iso.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN);
    i32::try_from(count(midnight) / DAY).ok()
}

pub(super) fn read_time(iso: &str) -> Option<i64> {
    Some(since_midnight(iso.parse().ok()?))
}

/// In UTC.
pub(super) fn read_instant(iso: &str) -> Option<NaiveDateTime> {
    Some(iso.parse::<DateTime<chrono::FixedOffset>>().ok()?.naive_utc())
}

/// Reads the gateway's `P1M2DT3.5S`.
pub(super) fn read_interval(iso: &str) -> Option<Interval> {
    let mut interval = Interval::default();
    for part in iso.split_inclusive(char::is_alphabetic) {
        match part.split_at_checked(part.len() - 1)? {
            ("", "P" | "T") => {}
            (months, "M") => interval.months = months.parse().ok()?,
            (days, "D") => interval.days = days.parse().ok()?,
            (seconds, "S") => interval.micros = read_seconds(seconds)?,
            _ => return None,
        }
    }
    Some(interval)
}

/// Reads PostgreSQL's `1 mon 2 days 03:04:05.6`.
pub(super) fn read_interval_words(text: &str) -> Option<Interval> {
    let text = text.trim();
    let (words, clock) = text.rsplit_once(' ').unwrap_or(("", text));
    let Some((hours, rest)) = clock.split_once(':') else { return text.parse().ok() };
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "0"));
    let sign = if hours.starts_with('-') { "-" } else { "" };
    let (words, micros) = (words.trim_end_matches(','), read_seconds(seconds)?);
    format!("{words} {hours} hours {sign}{minutes} minutes {sign}{micros} microseconds")
        .parse()
        .ok()
}

fn read_seconds(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    format!("{whole}{fraction:0<6.6}").parse().ok()
}

pub(super) fn iso_interval(Interval { months, days, micros }: Interval) -> String {
    let (sign, size) = (if micros < 0 { "-" } else { "" }, micros.unsigned_abs());
    format!("P{months}M{days}DT{sign}{}.{:06}S", size / 1_000_000, size % 1_000_000)
}

/// Such as `17:30:00.25`. The hours may pass 24.
pub(super) fn clock(micros: u64) -> String {
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    let whole = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match fraction {
        0 => whole,
        _ => format!("{whole}.{}", format!("{fraction:06}").trim_end_matches('0')),
    }
}

pub(super) fn timestamp_text(time: NaiveDateTime) -> String {
    format!("{} {}", time.date(), clock(since_midnight(time.time()).unsigned_abs()))
}

/// The wall clock of a zone, and its offset.
pub(super) fn instant_text(utc: NaiveDateTime, zone: Zone) -> Option<String> {
    let instant = Moment::from(utc);
    let offset = zone.wall_clock(instant).0.checked_sub(instant.0)?;
    let wall_clock = timestamp_text(counted(count(utc) + offset)?);
    let sign = if offset < 0 { '-' } else { '+' };
    Some(format!("{wall_clock}{sign}{}", clock(offset.unsigned_abs()).trim_end_matches(":00")))
}

/// In the style that PostgreSQL calls `postgres`.
pub(super) fn interval_text(Interval { months, days, micros }: Interval) -> String {
    let (mut parts, mut follows_negative) = (Vec::new(), false);
    for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")] {
        if count != 0 {
            let plus = if follows_negative && count > 0 { "+" } else { "" };
            parts.push(format!("{plus}{count} {unit}{}", if count == 1 { "" } else { "s" }));
            follows_negative = count < 0;
        }
    }
    if micros != 0 || parts.is_empty() {
        let plus = if follows_negative { "+" } else { "" };
        let sign = if micros < 0 { "-" } else { plus };
        parts.push(format!("{sign}{}", clock(micros.unsigned_abs())));
    }
    parts.join(" ")
}

fn since_midnight(time: NaiveTime) -> i64 {
    i64::from(time.num_seconds_from_midnight()) * SECOND + i64::from(time.nanosecond() / 1000)
}
