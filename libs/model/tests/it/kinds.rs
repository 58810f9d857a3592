//! The keys for kinds of metrics, versions, queries, calendars and datasets.

use noctua_sql::parse_expr;

use crate::{SHOP, read};

fn with_metric(keys: &str) -> String {
    format!("{SHOP}  - {{name: m, source: orders, sql: SUM(x), {keys}}}\n")
}

#[track_caller]
fn means(keys: &str, sql: &str) {
    let reading = read(with_metric(keys));
    assert_eq!(reading.faults, []);
    assert_eq!(reading.model.metric("m").unwrap().definition.expr, parse_expr(sql).unwrap());
}

/// There is one fault, and it starts at `»`.
#[track_caller]
fn refused(marked: &str, words: &str) {
    let faults = read(marked.replace('»', "")).faults;
    let [fault] = &faults[..] else { panic!("{faults:#?}") };
    assert!(fault.to_string().contains(words), "{fault}");
    let before = marked.split_once('»').unwrap().0;
    let column = before.rsplit('\n').next().unwrap().chars().count() + 1;
    assert_eq!((fault.line, fault.column), (before.split('\n').count(), column), "{fault}");
}

#[test]
fn each_key_of_a_metric_is_short_for_sql() {
    means("where: a > 1", "(SUM(x)) FILTER (WHERE a > 1)");
    means("if_null: 0", "COALESCE(SUM(x), 0)");
    means("semi_additive: {take: First}", "EARLIEST(SUM(x))");
    means(
        "if_null: 0, semi_additive: {take: last, per: [Buyer, '@buyer.country']}, where: a",
        "COALESCE(LATEST((SUM(x)) FILTER (WHERE a) PER buyer, buyer__country), 0)",
    );
    means(
        "where: a, conversion: {to: Orders, same: buyer, within: 1 Week, where: b}",
        "(SUM(x)) FILTER (WHERE a AND FOLLOWED_BY(orders ON buyer WITHIN INTERVAL '7' DAY WHERE b))",
    );
}

#[test]
fn faulty_metrics() {
    let check = |keys, words| refused(&with_metric(keys), words);
    check("where: »COUNT(*) > 1", "COUNT(*)");
    check("»ifnull: 0", "did you mean `if_null`?");
    check("semi_additive: {take: »lats}", "did you mean `last`?");
    check("semi_additive: »{per: buyer}", "`take`");
    check("conversion: »{to: orders}", "`same`");
    check("conversion: {to: orders, same: »[]}", "`same` needs a role");
    check("conversion: {to: orders, same: buyer, within: »7}", "each with a unit");
    check("conversion: {to: orders, same: buyer, »window: 7 days}", "unknown key `window`");
}

#[test]
fn faulty_origins() {
    let check = |origin, words| refused(&SHOP.replace("table: shop.people", origin), words);
    check("table: a.b\n    sql: »SELECT 1", "`table` or `sql`, not both");
    check("sql: »SELECT id FROM magic.orders", "cannot read magic.orders");
    check("sql: »SELECT 1 SETTINGS cache = false", "cannot have SETTINGS");
    check("sql: »DELETE FROM shop.people", "only queries run");
    check("sql: »SELECT id FROM", "line 1, character 15 of the SQL");
    check("table: a.b\n    valid_to: »MAX(until)", "MAX(until)");
}

#[test]
fn faulty_calendars() {
    let check = |calendar, words| refused(&format!("{SHOP}calendars:\n  - {calendar}\n"), words);
    check("{name: c, table: a.b, date: d, grains: {»month: m}}", "such as `fiscal_month`");
    check("»{name: c, table: a.b, grains: {period: p}}", "`date`");
    check("{name: »people, table: a.b, date: d, grains: {period: p}}", "already a source");
    check(
        "{name: c, table: a.b, date: d, grains: {period: p}}\n  \
         - {name: d, table: a.b, date: d, grains: {»Period: p}}",
        "already a grain called `period`",
    );
}

#[test]
fn faulty_datasets() {
    let check = |from, to, words| {
        let rollup = "{name: r, source: orders, grain: day, time_zone: UTC, metrics: [orders]}";
        refused(&format!("{SHOP}rollups:\n  - {}\n", rollup.replace(from, to)), words);
    };
    check("name: r", "name: »live", "cannot be called `live`");
    check("grain: day", "grain: »daily", "expected one of second");
    check("UTC", "»Europe/Pariss", "Europe/Paris");
    check("[orders]", "[»ordres]", "did you mean `orders`?");
}
