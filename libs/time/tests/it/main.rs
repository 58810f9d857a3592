//! Times, sets of them, and conditions on them, against values that the calendar gives.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod buckets;
mod conditions;
mod sets;

use noctua_sql::Type;
use noctua_time::{Axis, Moment, Written};

fn axis(ty: Type, zone: &str) -> Axis {
    Axis { ty, zone: zone.parse().unwrap() }
}

/// The moment that `text` spells: in UTC if it has an offset.
fn at(text: &str) -> Moment {
    let (Written::Date(at) | Written::Timestamp(at) | Written::Instant(at)) =
        Written::read(text).unwrap();
    at
}
