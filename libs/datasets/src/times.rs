//! What files' bounds say of events' times. Not knowing only widens them.

use chrono::NaiveDateTime;
use noctua_lake::{Change, Error, Lake, Pin, Touched, Value, ValueRange};
use noctua_rewrite::{Events, TimeColumn};
use noctua_sql::Grain;
use noctua_time::{Moment, TimeSet, Written};

const MICROS_A_SECOND: i64 = 1_000_000;

/// The times of the events whose rows have these `values` in `column`.
pub fn times_of(column: &TimeColumn, values: &Touched) -> TimeSet {
    let times = |ValueRange { low, high }: &ValueRange| {
        let (low, high) = (low.as_ref().and_then(moment), high.as_ref().and_then(moment));
        column.times(low.unwrap_or(Moment::MIN), high.unwrap_or(Moment::MAX))
    };
    TimeSet::new(values.ranges().iter().map(times), values.has_nulls())
}

fn moment(value: &Value) -> Option<Moment> {
    match value {
        Value::Integer(seconds) => Some(Moment(seconds.saturating_mul(MICROS_A_SECOND))),
        Value::Date(day) => Some(NaiveDateTime::from(*day).into()),
        Value::Timestamp(time) => Some((*time).into()),
        Value::Instant(time) => Some(time.naive_utc().into()),
        _ => None,
    }
}

/// The times at which a change to [`Events::table`] added, overwrote or deleted events.
pub fn touched(events: &Events, change: &Change) -> Result<TimeSet, Error> {
    match &events.time_column {
        _ if change.is_empty() => Ok(TimeSet::default()),
        Some(column) => Ok(times_of(column, &change.touched(&column.name)?)),
        None => Ok(TimeSet::everything()),
    }
}

/// As [`touched`], for the events that were overwritten or deleted alone.
pub fn restated(events: &Events, change: &Change) -> Result<TimeSet, Error> {
    match &events.time_column {
        _ if change.restatements().is_empty() => Ok(TimeSet::default()),
        Some(column) => Ok(times_of(column, &change.restated(&column.name)?)),
        None => Ok(TimeSet::everything()),
    }
}

/// The times at which there may be events. `pins` has [`Events::table`], if there is one.
pub async fn extent(lake: &Lake, events: &Events, pins: &[Pin]) -> Result<TimeSet, Error> {
    match (&events.time_column, pin_of(events, pins)) {
        (Some(column), Some(pin)) => {
            Ok(times_of(column, lake.profile(pin, &column.name).await?.values()))
        }
        _ => Ok(TimeSet::everything()),
    }
}

/// How far an event source is complete, given pins of just its own tables. One that has no event
/// with a time has no watermark.
///
/// That is the oldest time that its tables' writers state, or else the end of the newest day that
/// holds data (hour, if the table is partitioned by hour) in the zone of `events`. It is never
/// after the instant `now`, and it is `now` if the files' bounds do not tell.
pub async fn watermark(
    lake: &Lake,
    events: &Events,
    pins: &[Pin],
    now: Moment,
) -> Result<Option<Written>, Error> {
    let axis = events.axis;
    let mut stated = Vec::new();
    for pin in pins {
        stated.extend(lake.watermark(pin).await?);
    }
    if let Some(oldest) = stated.into_iter().min() {
        return Ok(Some(Written::Instant(now.min(oldest.naive_utc().into()))));
    }

    let Some(all) = extent(lake, events, pins).await?.hull() else { return Ok(None) };
    let mut grain = Grain::Day;
    if let (Some(column), Some(pin)) = (&events.time_column, pin_of(events, pins))
        && lake.time_partition(pin, &column.name).await? == Some(Grain::Hour)
    {
        grain = Grain::Hour;
    }
    let (end, now) = (axis.ceil(grain, all.end), Written::Instant(now));
    Ok(Some(if end <= axis.place(now) { axis.written(end) } else { now }))
}

fn pin_of<'a>(events: &Events, pins: &'a [Pin]) -> Option<&'a Pin> {
    pins.iter().find(|pin| Some(&pin.name) == events.table.as_ref())
}
