//! Events to record.

use std::sync::LazyLock;

use chrono::Utc;
use noctua_api::v1::{self, Outcome, QueryEvent};
use prost_types::Timestamp;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use uuid::Uuid;

pub(crate) const HOUR: i64 = 3600;
pub(crate) const DAY: i64 = 24 * HOUR;
/// Texts that differ only in ways that some store would overlook, or could not hold.
pub(crate) const CALLERS: [&str; 8] =
    ["ann", "Ann", "a_n", "a%", "ann lee", "a\0n", "Åsa", "a.6en"];

/// Seconds after a midnight of a few days ago, which is within any default retention.
pub(crate) fn at(seconds: i64) -> Timestamp {
    static START: LazyLock<i64> = LazyLock::new(|| (Utc::now().timestamp() / DAY - 4) * DAY);
    Timestamp { seconds: *START + seconds, nanos: 0 }
}

pub(crate) fn event(sql: &str) -> QueryEvent {
    QueryEvent {
        version: 1,
        id: Uuid::new_v4().to_string(),
        time: Some(at(0)),
        sql: sql.into(),
        outcome: Outcome::Answered.into(),
        ..QueryEvent::default()
    }
}

pub(crate) fn scan(event_source: &str, dimension: &str) -> v1::Scan {
    let (event_source, dimensions) = (event_source.into(), vec![dimension.into()]);
    let shape = v1::Shape { event_source, dimensions, ..v1::Shape::default() };
    v1::Scan { shape: Some(shape), ..v1::Scan::default() }
}

/// Events over three days, many at the same instant, with up to two scans each.
pub(crate) fn seeded(count: usize) -> Vec<QueryEvent> {
    let rng = &mut ChaCha8Rng::seed_from_u64(6);
    let outcomes = [Outcome::Answered, Outcome::Cached, Outcome::Failed, Outcome::Cancelled];
    let sql = ["SELECT AGG(revenue) FROM magic.all", "select Größe,revenue_eur", "SELECT 'x%y'"];
    let seeded = |_| QueryEvent {
        time: Some(at(rng.random_range(0..72) * HOUR)),
        caller: (*CALLERS.choose(rng).unwrap()).into(),
        trace_id: format!("{:032x}", rng.random_range(1..20)),
        fingerprint: format!("f{}", rng.random_range(0..5)),
        outcome: (*outcomes.choose(rng).unwrap()).into(),
        bytes: 2 * rng.random_range(0..1_000_000_000_000),
        duration: Some(prost_types::Duration { seconds: 2 * rng.random_range(0..9), nanos: 0 }),
        scans: (0..rng.random_range(0..3)).map(|_| seeded_scan(rng)).collect(),
        ..event(sql.choose(rng).unwrap())
    };
    (0..count).map(seeded).collect()
}

fn seeded_scan(rng: &mut ChaCha8Rng) -> v1::Scan {
    let served_by = ["", "daily", "Wide"].choose(rng).map(|&dataset| v1::ServedBy {
        dataset: dataset.into(),
        hybrid: !dataset.is_empty() && rng.random(),
        ..v1::ServedBy::default()
    });
    let start = rng.random_bool(0.7).then(|| at(-rng.random_range(1..9) * DAY).seconds * 1_000_000);
    let end = rng.random_bool(0.5).then(|| at(0).seconds * 1_000_000);
    v1::Scan {
        metrics: vec![(*["revenue", "Orders"].choose(rng).unwrap()).into()],
        times: Some(v1::TimeSet { ranges: vec![v1::TimeRange { start, end }], nulls: false }),
        served_by: served_by.filter(|_| rng.random_bool(0.9)),
        ..scan(["orders", "views"].choose(rng).unwrap(), &format!("d{}", rng.random_range(0..6)))
    }
}
