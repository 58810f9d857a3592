//! What is known of a whole table without reading it.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use iceberg::spec::Operation;
use noctua_lake::{Activity, Mode, Value, ValueRange};
use noctua_sql::Grain;

use crate::fixture::{FEBRUARY, Fixture, JANUARY, MARCH, shown};
use crate::other_engine::recommit;

#[tokio::test]
async fn a_profile_counts_the_files_that_may_hold_a_range() {
    let fixture = Fixture::new().await;
    let files = [(1, 9), (3, 4), (4, 12), (20, 21), (15, 15)];
    for (low, high) in files {
        fixture.append(&[(low, None, JANUARY), (high, None, JANUARY)]).await;
    }
    let pin = fixture.append(&[(30, Some("eu"), MARCH)]).await;
    let profile = fixture.lake.profile(&pin, "id").await.unwrap();
    assert_eq!(shown(profile.values()), "1..12 15..15 20..21 30..30");
    assert_eq!(profile.counts(), fixture.lake.counts(&pin).await.unwrap());
    assert_eq!(profile.within(&ValueRange::default()), profile.counts());
    for (from, to) in (0..25).flat_map(|from| (0..25).map(move |to| (from, to))) {
        let range = ValueRange { low: Some(Value::Integer(from)), high: Some(Value::Integer(to)) };
        let met =
            files.iter().filter(|&&(low, high)| (from..=to).any(|id| low <= id && id <= high));
        assert_eq!(profile.within(&range).rows, 2 * met.count() as u64, "{from}..{to}");
    }
    assert!(Arc::ptr_eq(&profile, &fixture.lake.profile(&pin, "id").await.unwrap()));

    let day = Some(Value::Date("2024-03-15".parse().unwrap()));
    let times = fixture.lake.profile(&pin, "at").await.unwrap();
    assert_eq!(times.within(&ValueRange { low: day.clone(), high: day }).files, 1);
    let regions = fixture.lake.profile(&pin, "region").await.unwrap();
    assert_eq!(regions.within(&ValueRange::default()).files, 1);
}

#[tokio::test]
async fn the_time_partition_is_the_columns_own() {
    for (partition_by, expected) in
        [("region, hour(at)", Some(Grain::Hour)), ("year(at)", Some(Grain::Year)), ("id", None)]
    {
        let fixture = Fixture::new().await;
        let pin = fixture.write(Mode::Append, partition_by, &[]).await.pin;
        assert_eq!(fixture.lake.time_partition(&pin, "at").await.unwrap(), expected);
        assert_eq!(fixture.lake.time_partition(&pin, "id").await.unwrap(), None);
    }
}

#[tokio::test]
async fn a_stated_watermark_is_read_in_any_usual_spelling_and_outlives_compaction() {
    let fixture = Fixture::new().await;
    let watermark = async || fixture.lake.watermark(&fixture.pin().await).await;
    fixture.append(&[(1, None, FEBRUARY)]).await;
    fixture.append(&[(2, None, FEBRUARY)]).await;
    assert_eq!(watermark().await.unwrap(), None);
    recommit(&fixture, Operation::Append, &[("noctua.watermark", "soon")]).await;
    assert!(watermark().await.unwrap_err().to_string().contains("is `soon`; write a time"));

    let expected = "2024-02-16T00:00:00Z".parse().ok();
    for text in [
        "2024-02-16",
        "2024-02-16 00:00:00",
        "2024-02-16T01:00:00+01:00",
        "2024-02-16 00:00:00.000Z",
    ] {
        recommit(&fixture, Operation::Append, &[("noctua.watermark", text)]).await;
        assert_eq!(watermark().await.unwrap(), expected, "{text}");
    }
    fixture.compact().await;
    assert_eq!(watermark().await.unwrap(), expected);
}

#[tokio::test]
async fn cuts_fall_between_files_and_never_after_the_last() {
    let fixture = Fixture::new().await;
    for (low, high) in [(1, 2), (3, 9), (4, 10), (11, 12), (13, 14)] {
        fixture.append(&[(low, None, JANUARY), (high, None, JANUARY)]).await;
    }
    let profile = fixture.lake.profile(&fixture.pin().await, "id").await.unwrap();
    let cut = |value, rows| (Value::Integer(value), rows);
    assert_eq!(profile.cuts(2), [cut(2, 2), cut(10, 6), cut(12, 8)]);
    assert_eq!(profile.cuts(5), [cut(10, 6)]);
    assert_eq!(profile.cuts(9), []);
}

#[tokio::test]
async fn activity_leaves_out_the_first_load_compaction_and_what_is_older() {
    let fixture = Fixture::new().await;
    let since = async |time| fixture.lake.activity(&fixture.pin().await, time).await.unwrap();
    let (always, soon) = (DateTime::UNIX_EPOCH, Utc::now() + TimeDelta::hours(1));
    fixture.append(&[(1, None, JANUARY)]).await;
    assert_eq!(since(always).await, Activity::default());
    fixture.append(&[(2, None, JANUARY), (3, None, JANUARY)]).await;
    fixture.compact().await;
    assert_eq!(since(always).await, Activity { commits: 1, rows: 2 });
    fixture.write(Mode::Replace, "", &[(4, None, MARCH)]).await;
    assert_eq!(since(always).await, Activity { commits: 2, rows: 6 });
    assert_eq!(since(soon).await, Activity::default());
}
