//! The query before and after each rule, and after `split` for each treatment of time.

use crate::{bind, whole};

#[track_caller]
fn check(name: &str, rule: &str, sql: &str) {
    let steps = bind(&whole(), sql).unwrap().steps;
    let at = steps.iter().position(|step| step.rule == rule).unwrap();
    let (before, after) = (at.checked_sub(1).map_or(sql, |at| &steps[at].sql), &steps[at].sql);
    assert_ne!(before, after, "{rule} did nothing");
    insta::with_settings!({omit_expression => true}, {
        insta::assert_snapshot!(name, format!("{before}\n\n-- {rule}\n{after}"));
    });
}

#[test]
fn every_rule() {
    let cases = [
        ("normalise", "SELECT kind, AGG(trips) n FROM magic.all HAVING n > 1 ORDER BY 2"),
        ("choose_source", "SELECT part, colour FROM magic.all"),
        ("resolve_names", "SELECT metric_time__week, tier, AGG(trips) FROM magic.all"),
        (
            "expand_metrics",
            "SELECT AGG(growth) FILTER (WHERE is_long), AGG(cargo_fares), AGG(closing) FROM magic.all",
        ),
        ("read_clock", "SELECT AGG(trips) FROM magic.all WHERE metric_time >= CURRENT_DATE - 7"),
        (
            "grouping_sets",
            "SELECT kind, GROUPING(kind), AGG(trips) FROM magic.all GROUP BY ROLLUP (1)",
        ),
        ("split", "SELECT kind, AGG(trips_per_repair) FROM magic.all"),
        (
            "conversions",
            "SELECT AGG(breakdowns) FROM magic.all WHERE metric_time__month = '2024-01-01'",
        ),
        (
            "cut_at_watermark",
            "SELECT AGG(trips), AGG(cost) FROM magic.all SETTINGS watermark = '2024-03-01'",
        ),
        ("join_dimensions", "SELECT depot, is_worn, AGG(excess) FROM magic.all"),
        ("join_calendars", "SELECT metric_time__fiscal_period, AGG(trips) FROM magic.all"),
        (
            "bind",
            "SELECT metric_time__day, AGG(minutes) / 60 FROM magic.all \
             WHERE metric_time >= '2024-03-10' SETTINGS time_zone = 'America/New_York'",
        ),
    ];
    let steps = bind(&whole(), "SELECT 1").unwrap().steps;
    assert_eq!(Vec::from_iter(steps.iter().map(|step| &step.rule)), cases.map(|(rule, _)| rule));
    for (rule, sql) in cases {
        check(rule, rule, sql);
    }
}

#[test]
fn every_treatment_of_time() {
    for (name, grain, metric) in [
        ("shift", "month", "AGG(trips_last_month)"),
        ("shift_by_day", "day", "AGG(trips_last_month)"),
        ("shift_by_periods", "fiscal_period", "SHIFT(AGG(trips), 1, 'fiscal_period')"),
        ("rolling", "day", "AGG(weekly_minutes)"),
        ("rolling_distinct", "day", "ROLLING(AGG(bikes_ridden), INTERVAL '7' DAY)"),
        ("shift_of_rolling", "day", "SHIFT(AGG(weekly_minutes), INTERVAL '1' YEAR)"),
        ("cumulative", "day", "CUMULATIVE(AGG(trips))"),
        ("cumulative_in_month", "day", "AGG(minutes_to_date)"),
        ("cumulative_in_period", "day", "CUMULATIVE(AGG(trips), 'fiscal_period')"),
        ("latest", "month", "AGG(closing)"),
        ("fill", "day", "FILL(AGG(trips))"),
    ] {
        let sql = format!(
            "SELECT metric_time__{grain}, {metric} AS n FROM magic.all \
             WHERE metric_time >= '2024-03-01' AND metric_time < '2024-04-01'"
        );
        check(name, "split", &sql);
    }
}
