//! A value is right, or the query fails.

use crate::harness::Harness;
use crate::table::Table;

const MAX: i64 = i64::MAX;

#[test]
fn integer_arithmetic_does_not_wrap() {
    let mut table = Table::new(&[(1, "big", "long"), (2, "n", "int")]);
    table.append(&format!("{MAX},2147483647 1,1"));
    let (engine, pins) = (Harness::new(), table.pin());
    for sql in [
        "SELECT big + 1 FROM db.t",
        "SELECT -2 - big FROM db.t",
        "SELECT big * 2 FROM db.t",
        "SELECT n * n FROM db.t",
        "SELECT -(-1 - big) FROM db.t",
        "SELECT 9223372036854775807 + 1",
        "SELECT n FROM db.t WHERE big + 1 < 0",
        "SELECT sum(big * 2) FROM db.t",
        "SELECT max(big) + 1 FROM db.t",
        "SELECT count(*) FROM db.t GROUP BY big + 1",
        "SELECT (SELECT max(big + 1) FROM db.t)",
        "SELECT 1 FROM db.t a JOIN db.t b ON a.big + 1 = b.big",
        "SELECT max(big + 1) OVER () FROM db.t",
    ] {
        engine.check_refused(sql, &pins, "overflow");
    }
    engine.check(
        "SELECT big - 1, n + 1, -n FROM db.t WHERE n > 1",
        &pins,
        &format!("{},2147483648,-2147483647", MAX - 1),
    );
    engine.check("SELECT CASE WHEN big < 5 THEN big + 1 END FROM db.t ORDER BY 1", &pins, "2 -");
}

#[test]
fn guarded_expressions_work_wherever_others_do() {
    let mut table = Table::new(&[(1, "n", "long"), (2, "x", "double")]);
    table.append("1,0.5 1,0.5 2,1.5 -,-");
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check(
        "SELECT n + 1, x * 2, grouping(n + 1), sum(n * 2) FROM db.t WHERE n = 1 GROUP BY ROLLUP (n + 1, x * 2) ORDER BY 1, 2",
        &pins,
        "2,1.0,0,4 2,-,0,4 -,-,1,4",
    );
    engine.check("SELECT DISTINCT -n FROM db.t ORDER BY 1", &pins, "-2 -1 -");
    engine.check(
        "SELECT n - 1, count(DISTINCT n * 3) FROM db.t GROUP BY n - 1 HAVING sum(n + 1) > 3",
        &pins,
        "0,1",
    );
    engine.check(
        "SELECT n FROM db.t a WHERE EXISTS (SELECT 1 FROM db.t b WHERE b.n + 1 = a.n)",
        &pins,
        "2",
    );
    engine.check("SELECT n, (SELECT count(*) + 1 FROM db.t b WHERE b.n = a.n - 1) FROM db.t a WHERE n > 0 ORDER BY 1", &pins, "1,1 1,1 2,3");
    engine.check("SELECT n FROM db.t ORDER BY n LIMIT 1 + 1 OFFSET 2 - 1", &pins, "1 2");
    engine.check(
        "SELECT DATE '2024-03-01' - DATE '2024-02-01', DATE '2024-02-28' + 2, NULL + 1",
        &[],
        "29,2024-03-01,-",
    );
}

#[test]
fn a_sum_fails_only_if_its_result_does_not_fit() {
    let mut table = Table::new(&[(1, "id", "int"), (2, "v", "long")]);
    table.append(&format!("1,{MAX} 2,{} 3,-{MAX} 4,-", MAX - 1));
    let (engine, pins) = (Harness::new(), table.pin());
    for sql in [
        "SELECT sum(v) FROM db.t WHERE id < 3",
        "SELECT sum(v) FROM db.t GROUP BY id < 3",
        "SELECT sum(DISTINCT v), count(DISTINCT id) FROM db.t WHERE id < 3",
        "SELECT sum(v) OVER (ORDER BY id) FROM db.t",
        "SELECT sum(v) OVER (ORDER BY id ROWS 1 PRECEDING) FROM db.t",
    ] {
        engine.check_refused(sql, &pins, "overflow");
    }
    let total = (MAX - 1).to_string();
    engine.check("SELECT sum(v) FROM db.t", &pins, &total);
    engine.check(
        "SELECT sum(v) FROM db.t GROUP BY id < 4 ORDER BY 1",
        &pins,
        &format!("{total} -"),
    );
    engine.check(
        "SELECT sum(DISTINCT v), count(DISTINCT id) FROM db.t",
        &pins,
        &format!("{total},4"),
    );
    engine.check(
        "SELECT sum(id) FILTER (WHERE v > 0), sum(id) FILTER (WHERE id > 9), avg(id) FROM db.t",
        &pins,
        "3,-,2.5",
    );
    engine.check(
        "SELECT sum(id) OVER (ORDER BY id ROWS 1 PRECEDING) FROM db.t ORDER BY id",
        &pins,
        "1 3 5 7",
    );
}

#[test]
fn wide_decimals_neither_wrap_nor_lose_digits() {
    let large = format!("9{}", "0".repeat(37));
    let mut table = Table::new(&[(1, "d", "decimal(38,0)")]);
    table.append(&format!("{large} {large} {large} {large} 1 2"));
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check_refused(
        "SELECT max(d) + CAST(repeat('5', 38) AS DECIMAL(38,0)) FROM db.t",
        &pins,
        "overflow",
    );
    for total in ["sum(d)", "avg(d)"] {
        engine.check_refused(&format!("SELECT {total} FROM db.t"), &pins, "overflow");
        engine.check_refused(
            &format!("SELECT {total} FROM db.t GROUP BY d > 0"),
            &pins,
            "overflow",
        );
    }
    engine.check("SELECT sum(d), avg(d) FROM db.t WHERE d < 5", &pins, "3,1.5000");
    engine.check(
        "SELECT sum(d), avg(d), avg(DISTINCT d) FROM db.t WHERE d < 5 GROUP BY d > 0",
        &pins,
        "3,1.5000,1.5000",
    );
}

#[test]
fn there_is_one_zero() {
    let mut table = Table::new(&[(1, "x", "double")]);
    table.append("-0.0");
    table.append("0.0 -0.25 0.25");
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check("SELECT count(*) FROM db.t WHERE x = 0", &pins, "2");
    engine.check("SELECT count(*) FROM db.t WHERE x < 0", &pins, "1");
    engine.check("SELECT round(x), count(*) FROM db.t GROUP BY 1", &pins, "0.0,4");
    engine.check(
        "SELECT count(DISTINCT x * 0), count(DISTINCT -x), count(DISTINCT x / -1) FROM db.t",
        &pins,
        "1,3,3",
    );
    engine.check("SELECT -0.0 = 0.0, CAST('-0' AS DOUBLE) = 0", &[], "true,true");
}

#[test]
fn ranks_can_be_subtracted() {
    let sql = "SELECT rank() OVER (ORDER BY n) - row_number() OVER (ORDER BY n DESC) FROM (VALUES (1), (2)) t (n) ORDER BY n";
    Harness::new().check(sql, &[], "-1 1");
}

#[test]
fn the_end_of_time_can_be_compared() {
    let mut table = Table::new(&[(1, "until", "timestamptz")]);
    table.append("9999-12-31T00:00:00Z 2024-01-01T00:00:00Z");
    let (engine, pins) = (Harness::new(), table.pin());
    for filter in [
        "until >= DATE '9999-12-31'",
        "until = TIMESTAMP '9999-12-31 00:00:00'",
        "until BETWEEN DATE '2025-01-01' AND DATE '9999-12-31'",
    ] {
        engine.check(
            &format!("SELECT until FROM db.t WHERE {filter}"),
            &pins,
            "9999-12-31T00:00:00Z",
        );
    }
}
