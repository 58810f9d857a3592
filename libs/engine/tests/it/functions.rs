//! The functions that the engine adds to DataFusion's, or puts in their place.

use crate::harness::Harness;
use crate::table::Table;

#[test]
fn the_last_day_of_the_calendar_has_its_buckets() {
    let sql = "SELECT date_trunc('quarter', t), date_trunc('week', t), date_trunc('hour', t) \
               FROM (SELECT CAST('9999-12-31 23:59:59' AS TIMESTAMP) AS t)";
    Harness::new().check(sql, &[], "9999-10-01T00:00:00,9999-12-27T00:00:00,9999-12-31T23:00:00");
}

#[test]
fn pooled_variance_keeps_its_digits_far_from_zero() {
    // The groups {1, 3} and {5, 7}, each a trillion higher.
    let sql = "SELECT var_pooled(n, 1e12 + mean, 1e0) \
               FROM (VALUES (2e0, 2e0), (0e0, NULL), (2e0, 6e0)) AS groups (n, mean)";
    Harness::new().check(sql, &[], "5.0");
}

#[test]
fn a_series_stops_at_its_limit() {
    let engine = Harness::new();
    let count = |last| format!("SELECT count(*) FROM (SELECT unnest(series(1, {last})))");
    engine.check(&count(1_000_000), &[], "1000000");
    engine.check_refused(&count(1_000_001), &[], "the limit");
}

#[test]
fn a_window_is_partitioned_by_what_a_filter_fixes() {
    let mut table = Table::new(&[(1, "n", "long"), (2, "s", "string")]);
    table.append("1,a 2,a 3,a 4,b");
    let sql =
        "SELECT n, sum(n) OVER (PARTITION BY upper(s), n % 2) FROM db.t WHERE s = 'a' ORDER BY 1";
    Harness::new().check(sql, &table.pin(), "1,4 2,2 3,4");
}

#[test]
fn a_key_that_depends_on_a_date_is_each_rows_own() {
    let mut table = Table::new(&[(1, "d", "date")]);
    table.append(&["2024-01-30 2024-01-31 2024-02-02"; 20].join(" "));
    table.append("- 2024-01-31");
    let (engine, pin) = (Harness::new(), table.pin());
    let check = |key: &str, expected| {
        engine.check(
            &format!("SELECT {key}, count(*) FROM db.t GROUP BY 1 ORDER BY 1"),
            &pin,
            expected,
        );
    };
    let later = "CAST(CAST(d AS TIMESTAMP) + INTERVAL '1 month' AS DATE)";
    check(later, "2024-02-29,41 2024-03-02,20 -,1");
    check("CASE WHEN d IS NULL THEN 0 WHEN d < DATE '2024-02-01' THEN 1 END", "0,1 1,41 -,20");
    // It would fail on February 1, which no row has.
    check("2 / (CAST(d AS INT) - 19754)", "-2,21 -1,20 2,20 -,1");
}
