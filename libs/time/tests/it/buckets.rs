//! Buckets and steps, through clock changes.

use noctua_sql::{Grain, Type, parse_expr};

use crate::{at, axis};

#[test]
fn a_bucket_runs_from_its_first_instant_to_the_next_buckets() {
    let cases = [
        // A day of 23 hours, and one of 25.
        (
            "America/New_York",
            Grain::Day,
            "2024-03-10 12:00Z",
            "2024-03-10 05:00Z",
            "2024-03-11 04:00Z",
        ),
        (
            "America/New_York",
            Grain::Day,
            "2024-11-03 12:00Z",
            "2024-11-03 04:00Z",
            "2024-11-04 05:00Z",
        ),
        // 01:30 comes twice.
        (
            "America/New_York",
            Grain::Hour,
            "2024-11-03 05:30Z",
            "2024-11-03 05:00Z",
            "2024-11-03 06:00Z",
        ),
        (
            "America/New_York",
            Grain::Hour,
            "2024-11-03 06:30Z",
            "2024-11-03 06:00Z",
            "2024-11-03 07:00Z",
        ),
        // A day with no midnight, and one with two.
        (
            "America/Sao_Paulo",
            Grain::Day,
            "2018-11-04 12:00Z",
            "2018-11-04 03:00Z",
            "2018-11-05 02:00Z",
        ),
        (
            "America/Havana",
            Grain::Day,
            "2023-11-05 12:00Z",
            "2023-11-05 04:00Z",
            "2023-11-06 05:00Z",
        ),
        (
            "Asia/Kolkata",
            Grain::Hour,
            "2024-01-01 00:10Z",
            "2023-12-31 23:30Z",
            "2024-01-01 00:30Z",
        ),
        ("UTC", Grain::Week, "1969-12-31 23:59Z", "1969-12-29 00:00Z", "1970-01-05 00:00Z"),
        ("UTC", Grain::Quarter, "2024-12-31 23:59Z", "2024-10-01 00:00Z", "2025-01-01 00:00Z"),
    ];
    for (zone, grain, time, start, end) in cases {
        let axis = axis(Type::Instant, zone);
        assert_eq!(
            (axis.floor(grain, at(time)), axis.next(grain, at(time))),
            (at(start), at(end)),
            "{zone} {time}"
        );
    }
}

#[test]
fn days_are_steps_on_the_wall_clock_and_hours_are_elapsed() {
    let new_york = axis(Type::Instant, "America/New_York");
    let later = |time, by: &str| new_york.add(at(time), by.parse().unwrap());
    assert_eq!(later("2024-03-09 12:00-05", "1 day"), at("2024-03-10 12:00-04"));
    assert_eq!(later("2024-03-09 12:00-05", "24 hours"), at("2024-03-10 13:00-04"));
    assert_eq!(later("2024-03-09 02:30-05", "1 day"), at("2024-03-10 03:30-04"));
    assert_eq!(later("2024-11-02 01:30-04", "1 day"), at("2024-11-03 01:30-05"));
    assert_eq!(later("2024-01-31 09:00-05", "1 month"), at("2024-02-29 09:00-05"));
}

#[test]
fn an_expression_is_steady_in_buckets_no_coarser_than_it_looks() {
    let cases = [
        ("DATE_TRUNC('quarter', metric_time)", Some(Grain::Quarter)),
        ("DATE_TRUNC('month', DATE_TRUNC('week', metric_time))", Some(Grain::Week)),
        ("DATE_TRUNC('year', metric_time + INTERVAL '1' MONTH)", Some(Grain::Month)),
        ("DATE_TRUNC('week', metric_time + INTERVAL '1' MONTH)", Some(Grain::Day)),
        ("DATE_TRUNC('month', metric_time - INTERVAL '90' MINUTE)", Some(Grain::Minute)),
        ("EXTRACT(dow FROM metric_time) = 0 OR x", Some(Grain::Day)),
        ("metric_time >= '2024-02-01' OR x", Some(Grain::Month)),
        ("metric_time > '2024-02-01'", None),
        ("EXTRACT(epoch FROM metric_time)", None),
    ];
    for (sql, coarsest) in cases {
        let is_steady =
            |grain: &Grain| axis(Type::Instant, "UTC").is_steady(&parse_expr(sql).unwrap(), *grain);
        assert_eq!(Grain::ALL.iter().copied().rfind(is_steady), coarsest, "{sql}");
    }
}
