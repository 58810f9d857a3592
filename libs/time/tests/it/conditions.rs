//! Which times a condition lets through.

use noctua_sql::{Type, parse_expr};
use noctua_time::{Axis, TimeRange};

use crate::axis;

/// The times that may pass, with `~` in front unless they all do.
fn passing(axis: Axis, sql: &str) -> String {
    let passing = axis.passing(&parse_expr(sql).unwrap());
    let range =
        |range: &TimeRange| format!("{}..{}", axis.written(range.start), axis.written(range.end));
    let mut parts: Vec<_> = passing.possibly.ranges().iter().map(range).collect();
    parts.extend(passing.possibly.has_nulls().then(|| "NULL".to_owned()));
    let inexact = if passing.exact().is_some() { "" } else { "~" };
    format!(
        "{inexact}{}",
        parts.join(" ").replace("T00:00:00", "").replace("-infinity", "").replace("infinity", "")
    )
}

#[test]
fn conditions_on_a_timestamp() {
    let cases = [
        ("metric_time <= '2024-03-10'", "..2024-03-10T00:00:00.000001"),
        ("DATE '2024-03-10' >= CAST(metric_time AS DATE)", "..2024-03-11"),
        ("DATE_TRUNC('month', metric_time) > DATE '2024-03-10'", "2024-04-01.."),
        ("DATE_TRUNC('month', metric_time) = DATE '2024-03-10'", ""),
        (
            "EXTRACT(year FROM metric_time) IN (2021, 2022, 2024)",
            "2021-01-01..2023-01-01 2024-01-01..2025-01-01",
        ),
        (
            "NOT (metric_time BETWEEN '2024-01-01' AND '2024-01-31 23:59:59.999999')",
            "..2024-01-01 2024-02-01..",
        ),
        ("metric_time IS NULL OR metric_time >= DATE '2024-03-10' - 9", "2024-03-01.. NULL"),
        (
            "metric_time >= DATE_TRUNC('month', DATE '2024-03-31' - INTERVAL '1' MONTH)",
            "2024-02-01..",
        ),
        // January 29 to 31 all go to February 28, and nothing goes to March 29 to 31.
        ("metric_time + INTERVAL '1' MONTH < DATE '2023-03-01'", "..2023-02-01"),
        ("metric_time + INTERVAL '1' MONTH >= DATE '2023-03-30'", "2023-03-01.."),
        ("metric_time + INTERVAL '1' MONTH < TIMESTAMP '2023-02-28 12:00'", "~..2023-02-01"),
        ("metric_time >= '2024-01-01' AND x", "~2024-01-01.."),
        ("metric_time >= '2024-01-01' OR x", "~.. NULL"),
        ("NOT (metric_time >= '2024-01-01' OR x)", "~..2024-01-01"),
        ("metric_time NOT IN ('2024-01-01', NULL)", "~.. NULL"),
    ];
    for (sql, expected) in cases {
        assert_eq!(
            passing(axis(Type::Timestamp, "UTC"), sql),
            expected.replace("T00:00:00", ""),
            "{sql}"
        );
    }
}

#[test]
fn a_date_passes_whole_and_an_instant_is_cut_in_the_zone() {
    assert_eq!(passing(axis(Type::Date, "UTC"), "metric_time <= '2024-03-10'"), "..2024-03-11");
    assert_eq!(
        passing(axis(Type::Date, "UTC"), "metric_time >= TIMESTAMP '2024-03-10 08:00'"),
        "2024-03-11.."
    );
    assert_eq!(
        passing(
            axis(Type::Instant, "America/New_York"),
            "DATE_TRUNC('day', metric_time) = '2024-03-10'"
        ),
        "2024-03-10T05:00:00Z..2024-03-11T04:00:00Z",
    );
}

#[test]
fn a_long_chain_of_moves_takes_no_longer_than_its_length() {
    let sql = format!("metric_time {} < DATE '2024-09-01'", "+ INTERVAL '1' MONTH ".repeat(120));
    assert_eq!(passing(axis(Type::Timestamp, "UTC"), &sql), "..2014-09-01");
}
