//! Times as both stores keep them: whole milliseconds, from 1970 to the end of 9999.

use chrono::{DateTime, Utc};
use prost_types::Timestamp;

pub(crate) type Time = DateTime<Utc>;

pub(crate) const FIRST: Time = Time::UNIX_EPOCH;
pub(crate) const LAST: Time = at(LAST_MILLIS);
const LAST_MILLIS: i64 = 253_402_300_799_999;

/// The time at so many milliseconds since 1970, or the nearest that can be kept.
pub(crate) const fn at(millis: i64) -> Time {
    match Time::from_timestamp_millis(if millis < LAST_MILLIS { millis } else { LAST_MILLIS }) {
        Some(time) if millis > 0 => time,
        _ => FIRST,
    }
}

pub(crate) fn read(Timestamp { seconds, nanos }: Timestamp) -> Time {
    at(seconds.saturating_mul(1000).saturating_add(i64::from(nanos) / 1_000_000))
}

pub(crate) fn written(time: Time) -> Timestamp {
    Timestamp { seconds: time.timestamp(), nanos: time.timestamp_subsec_nanos().cast_signed() }
}

pub(crate) fn seconds(duration: prost_types::Duration) -> f64 {
    duration.seconds as f64 + f64::from(duration.nanos) / 1e9
}
