//! Shifts and windows read only the times that they need, and read them as aggregates.

use noctua_rewrite::{Outcome, analyze};
use noctua_selection::Need;
use noctua_time::{Moment, Written};

use crate::{model, request, schemas, whole};

const MARCH: &str = "metric_time >= '2024-03-01' AND metric_time < '2024-04-01'";

fn needs(grain: &str, metric: &str, condition: &str) -> Vec<Need> {
    let sql = format!("SELECT metric_time__{grain}, {metric} FROM magic.all WHERE {condition}");
    match analyze(&model(&whole()), &request(&sql, &schemas())) {
        Ok(Outcome::Analysis(analysis)) => analysis.needs,
        other => panic!("{other:?}"),
    }
}

/// `expected` has the ranges of each scan, in UTC.
#[track_caller]
fn check(grain: &str, metric: &str, condition: &str, expected: &[&str]) {
    let bound = |at: Moment| {
        let text = if at.is_finite() { Written::Instant(at).to_string() } else { String::new() };
        text.get(..16).unwrap_or_default().replace("T00:00", "")
    };
    let scan = |need: &Need| {
        let ranges = need.times.ranges().iter();
        let ranges = ranges.map(|range| format!("{}..{}", bound(range.start), bound(range.end)));
        let nulls = need.times.has_nulls().then(|| "NULL".to_owned());
        ranges.chain(nulls).collect::<Vec<_>>().join(", ")
    };
    let mut scans: Vec<_> = needs(grain, metric, condition).iter().map(scan).collect();
    scans.sort();
    assert_eq!(scans, expected, "{metric} by {grain}");
}

#[test]
fn a_shift_reads_its_own_range_and_nothing_between() {
    let last_year = "AGG(trips) / SHIFT(AGG(trips), INTERVAL '1' YEAR)";
    for grain in ["hour", "day", "week", "month"] {
        check(grain, last_year, MARCH, &["2023-03-01..2023-04-01", "2024-03-01..2024-04-01"]);
    }
    check("day", "SHIFT(AGG(cost), INTERVAL '-1' WEEK)", MARCH, &["2024-03-08..2024-04-08"]);
    check(
        "day",
        "SHIFT(AGG(trips), INTERVAL '2' HOUR)",
        MARCH,
        &["2024-02-29T22:00..2024-03-31T22:00"],
    );
    check(
        "month",
        "SHIFT(AGG(trips_last_month), INTERVAL '1' YEAR)",
        MARCH,
        &["2023-02-01..2023-03-01"],
    );
    check(
        "month",
        "AGG(trips_last_month)",
        "metric_time__month IN ('2024-01-01', '2024-06-01')",
        &["2023-12-01..2024-01-01, 2024-05-01..2024-06-01"],
    );
}

#[test]
fn a_window_reads_back_from_its_first_rows_end() {
    check("day", "AGG(weekly_minutes)", MARCH, &["2024-02-24..2024-04-01"]);
    check("month", "AGG(weekly_minutes)", MARCH, &["2024-03-25..2024-04-01"]);
    check("day", "CUMULATIVE(AGG(trips), 'year')", MARCH, &["2024-01-01..2024-04-01"]);
    check("day", "CUMULATIVE(AGG(trips))", MARCH, &["..2024-04-01"]);
    check(
        "day",
        "SHIFT(AGG(weekly_minutes), INTERVAL '10' DAY)",
        MARCH,
        &["2024-02-14..2024-03-22"],
    );
    check(
        "day",
        "ROLLING(SHIFT(AGG(trips), INTERVAL '10' DAY), INTERVAL '7' DAY)",
        MARCH,
        &["2024-02-14..2024-03-22"],
    );
}

#[test]
fn with_no_upper_bound_the_newest_event_is_looked_for_only_from_the_lower_one() {
    check(
        "day",
        "AGG(weekly_minutes)",
        "metric_time >= CURRENT_DATE - 5",
        &["2024-03-04..", "2024-03-10.."],
    );
}

#[test]
fn ranges_follow_the_zone_and_the_watermark() {
    let in_new_york = format!("{MARCH} SETTINGS time_zone = 'America/New_York'");
    check("day", "AGG(weekly_minutes)", &in_new_york, &["2024-02-24T05:00..2024-04-01T04:00"]);
    let cut = format!("{MARCH} SETTINGS watermark = '2024-03-11'");
    check("day", "SHIFT(AGG(trips), INTERVAL '1' WEEK)", &cut, &["2024-02-23..2024-03-04"]);
}

#[test]
fn a_level_and_a_conversion_read_no_further_than_they_reach() {
    check("month", "AGG(closing)", MARCH, &["2024-03-01..2024-04-01"]);
    // Fourteen days, and one for a clock change.
    let (first, following) = ("2024-03-01..2024-04-01", "2024-03-01..2024-04-16");
    check("month", "AGG(breakdowns)", MARCH, &[first, first, following]);
}

#[test]
fn an_additive_window_is_fed_by_buckets() {
    for metric in ["AGG(weekly_minutes)", "CUMULATIVE(AGG(mean_minutes))"] {
        let [need] = &needs("day", metric, MARCH)[..] else { panic!("{metric}") };
        assert!(need.aggregates.as_ref().is_some_and(|all| !all.is_empty()), "{metric}");
        let [key] = &need.values[..] else { panic!("{metric}") };
        assert_eq!(key.to_string(), "DATE_TRUNC('day', metric_time)");
    }
}
