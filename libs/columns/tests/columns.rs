//! Each case is a tool's SQL, with the MinervaSQL that it means or a part of why it is refused.

use noctua_model::{ModelFile, Restriction};
use noctua_sql::{Error, STACK_BYTES, ast::Expr};

const MODEL: &str = "
event_sources:
  - {name: sales, table: t.sales, time: at, dimensions: {a: a, b: b, units: units}}
  - {name: visits, table: t.visits, time: at, dimensions: {a: a}}
metrics:
  - {name: n, source: sales, sql: COUNT(*)}
  - {name: cash, source: sales, sql: SUM(amount)}
  - {name: units, source: sales, sql: SUM(units)}
  - {name: buyers, source: sales, sql: COUNT(DISTINCT buyer)}
  - {name: biggest, source: sales, sql: MAX(amount)}
  - {name: stock, source: sales, sql: SUM(units), semi_additive: {take: last}}
  - {name: seen, source: visits, sql: COUNT(*)}
  - {name: rate, sql: AGG(cash) / AGG(n)}
  - {name: net, sql: \"COALESCE(AGG(cash), 0) * 0.9 - AGG(n) FILTER (WHERE a = 1) / 2\"}
  - {name: gap, sql: AGG(cash) - AGG(seen)}
  - {name: plus, sql: AGG(n) + 1}
  - {name: squared, sql: AGG(n) * AGG(n)}
  - {name: gated, sql: CASE WHEN AGG(n) > 5 THEN AGG(cash) END}
  - {name: so_far, sql: CUMULATIVE(AGG(n))}
  - {name: last_week, sql: \"SHIFT(AGG(n), INTERVAL '7' DAY)\"}
  - {name: last_month, sql: \"SHIFT(AGG(n), INTERVAL '1' MONTH)\"}
";

fn translate(sql: &str) -> Result<Option<String>, Error> {
    let reading = noctua_model::read(&[ModelFile { path: "m.yaml".into(), content: MODEL.into() }]);
    assert_eq!(reading.faults, []);
    let translate = || {
        noctua_columns::translate(
            sql,
            &[Expr::text("it's")],
            &reading.model,
            &Restriction::default(),
        )
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, translate).expect("a thread").join().expect("no panic")
    })
}

/// Lines of `SQL => MinervaSQL`, where `ALL` is `magic.all`. Qualifiers are not compared.
fn check(cases: &str) {
    let plain = |sql: &str| {
        let printed = noctua_sql::parse(sql).expect(sql).to_string();
        printed.replace("\"all\".", "").split_whitespace().collect::<Vec<_>>().join(" ")
    };
    for case in cases.replace("FROM ALL", "FROM magic.all").trim().lines() {
        let (sql, expected) = case.split_once(" => ").expect(case);
        match (translate(sql), expected.strip_prefix("! ")) {
            (Err(error), Some(part)) => assert!(error.message.contains(part), "{case}\n{error}"),
            (Ok(None), None) => assert_eq!(expected, "same", "{case}"),
            (Ok(Some(_)), None) if expected == "runs" => {}
            (Ok(Some(got)), None) if expected != "same" => assert_eq!(plain(&got), plain(expected)),
            (other, _) => assert_eq!(format!("{other:?}"), expected, "{case}"),
        }
    }
}

#[test]
fn metric_columns_and_their_sums_are_metrics() {
    check(
        r#"
        SELECT a, rate FROM ALL => SELECT a, AGG(rate) FROM ALL
        SELECT a, SUM(rate) AS r FROM ALL WHERE b = $1 GROUP BY 1 => SELECT a, AGG(rate) AS r FROM ALL WHERE b = 'it''s' GROUP BY 1
        SELECT SUM(t.n) FILTER (WHERE t.a = 1) FROM ALL t => SELECT AGG(n) FILTER (WHERE t.a = 1) FROM ALL t
        SELECT SUM("magic"."all"."n") / SUM("all".seen) FROM "noctua"."magic"."all" => SELECT AGG(n) / AGG(seen) FROM ALL
        SELECT a FROM ALL GROUP BY a HAVING SUM(n) > 1 ORDER BY rate => SELECT a FROM ALL GROUP BY a HAVING AGG(n) > 1 ORDER BY AGG(rate)
        SELECT a, SUM(n) * 2 AS n FROM ALL ORDER BY n, SUM(n) => SELECT a, AGG(n) * 2 AS n FROM ALL ORDER BY n, AGG(n)
        SELECT a, n * 2 FROM ALL HAVING n > 1 => SELECT a, AGG(n) * 2 FROM ALL HAVING AGG(n) > 1
        SELECT a AS n, cash FROM ALL ORDER BY n => SELECT a AS n, AGG(cash) FROM ALL ORDER BY n
        SELECT SUM(n) FROM ALL HAVING (COUNT(1) > 0) => SELECT AGG(n) FROM ALL
        SELECT a, SUM(SUM(n)) OVER (), RANK() OVER (ORDER BY rate) FROM ALL => SELECT a, SUM(AGG(n)) OVER (), RANK() OVER (ORDER BY AGG(rate)) FROM ALL
        SELECT units, SUM(units) FROM ALL WHERE units > 1 GROUP BY units => SELECT units, AGG(units) FROM ALL WHERE units > 1 GROUP BY units
        SELECT 1 WHERE 1 IN (SELECT n FROM ALL) => SELECT 1 WHERE 1 IN (SELECT AGG(n) FROM ALL)
        "#,
    );
}

#[test]
fn other_sql_is_left_alone() {
    check(
        "
        SELECT $1 => same
        SELECT a, AGG(n) FILTER (WHERE b = 1) FROM ALL HAVING n > 1 ORDER BY n => same
        SELECT a, AVG(AGG(rate)) OVER () FROM ALL => same
        SELECT AVG(n), SUM(rate) FROM magic.sales => same
        SELECT AVG(rate) FROM (SELECT * FROM t.rates) r => same
        SELECT COUNT(*) FROM (SELECT a, b FROM ALL) t => same
        ",
    );
}

#[test]
fn what_would_mislead_is_refused() {
    check(
        "
        SELECT AVG(n) FROM ALL => ! AVG of metric `n` would mislead
        SELECT COUNT(DISTINCT t.n) FROM ALL t => ! COUNT DISTINCT of metric `n`
        SELECT SUM(DISTINCT n) FROM ALL => ! SUM DISTINCT of metric `n`
        SELECT a FROM ALL GROUP BY 1 ORDER BY MAX(rate) => ! MAX of metric `rate`
        SELECT SUM(n * 2) FROM ALL => ! SUM of an expression over metric `n`
        SELECT SUM(CASE WHEN a = 1 THEN n END) FROM ALL => ! SUM of an expression
        SELECT a FROM ALL WHERE n > 1 => ! metric `n` cannot stand in WHERE
        SELECT SUM(n) FILTER (WHERE cash > 1) FROM ALL => ! metric `cash` cannot stand in WHERE
        SELECT n FROM ALL GROUP BY n => ! cannot stand in GROUP BY
        SELECT n FROM ALL GROUP BY 1 => ! cannot stand in GROUP BY
        SELECT a, SUM(SUM(buyers)) OVER () FROM ALL => ! `buyers` does not add up
        SELECT SUM(csh) FROM ALL => ! unknown metric `csh`
        SELECT * FROM ALL LIMIT 5 => ! several event sources
        ",
    );
}

#[test]
fn subqueries_that_pick_columns_and_rows_are_merged() {
    check(
        "
        SELECT a, SUM(rate) FROM (SELECT * FROM ALL WHERE b = 1 OR b = 2) t WHERE t.a > 0 GROUP BY a => SELECT a AS a, AGG(rate) FROM ALL WHERE (b = 1 OR b = 2) AND a > 0 GROUP BY a
        SELECT x, SUM(r) FROM (SELECT v.a AS x, b, rate AS r FROM ALL v) t GROUP BY x => SELECT a AS x, AGG(rate) FROM ALL GROUP BY a
        SELECT SUM(y) FROM (SELECT a, rate FROM ALL) t (x, y) => SELECT AGG(rate) FROM ALL
        SELECT SUM(n) FROM (SELECT * FROM (SELECT rate AS n, a FROM ALL) x WHERE a = 1) y => SELECT AGG(rate) FROM ALL WHERE a = 1
        WITH v AS (SELECT * FROM ALL), w (p, q) AS (SELECT a, buyers FROM v) SELECT SUM(q) FROM w => SELECT AGG(buyers) FROM ALL
        SELECT SUM(rate) FROM (WITH v AS (SELECT * FROM ALL) SELECT * FROM v) t => SELECT AGG(rate) FROM ALL
        SELECT a + 1 AS b, SUM(n) FROM (SELECT a, n FROM ALL) t GROUP BY b => SELECT a + 1 AS b, AGG(n) FROM ALL GROUP BY a + 1
        SELECT one, SUM(n) FROM (SELECT 2 AS one, n FROM ALL) t GROUP BY one => SELECT 2 AS one, AGG(n) FROM ALL GROUP BY CAST(2 AS BIGINT)
        SELECT AGG(x) FROM (SELECT rate AS x FROM ALL) t => SELECT AGG(rate) FROM ALL
        SELECT DISTINCT b FROM (SELECT * FROM ALL) t => SELECT DISTINCT b AS b FROM ALL
        SELECT * FROM (SELECT a, n FROM ALL ORDER BY n DESC) t LIMIT 3 => SELECT a, AGG(n) FROM ALL ORDER BY AGG(n) DESC LIMIT 3
        SELECT COUNT(*) FROM (SELECT a, n FROM ALL) t => SELECT COUNT(*) FROM (SELECT a, AGG(n) FROM ALL) t
        SELECT * FROM (SELECT a, rate FROM ALL) t WHERE rate > 1 => SELECT * FROM (SELECT a, AGG(rate) FROM ALL) t WHERE rate > 1
        SELECT SUM(rate) FROM (SELECT a, rate FROM ALL) t WHERE rate > 1 => ! cannot stand in WHERE
        SELECT AVG(cash) FROM (SELECT a, cash FROM ALL) t WHERE cash IS NOT NULL => ! cannot stand in WHERE
        SELECT a, n FROM (SELECT a, b, n FROM ALL) t WHERE n > 400 => ! cannot stand in WHERE
        SELECT a, SUM(n) FROM (SELECT a, n FROM ALL) t WHERE n > 1 GROUP BY a => runs
        SELECT COUNT(*) FROM (SELECT a, n FROM ALL) t WHERE n > 1 => runs
        SELECT SUM(rate) FROM (SELECT a, rate FROM ALL LIMIT 3) t => ! does not add up
        SELECT SUM(x) FROM (SELECT a, cash / n AS x FROM ALL) t => ! SUM of an expression
        SELECT AVG(n) FROM (SELECT * FROM ALL) t => ! AVG of metric
        SELECT a FROM (SELECT * FROM ALL) t WHERE n > 1 => ! cannot stand in WHERE
        SELECT b, SUM(n) FROM (SELECT a, n FROM ALL) t GROUP BY 1 => ! unknown column `b`
        ",
    );
}

#[test]
fn only_metrics_that_add_up_are_aggregated_again() {
    let outers = [
        "SELECT SUM(x) FROM (#) t",
        "SELECT a, AVG(t.x * 2) FROM (#) t GROUP BY a",
        "SELECT SUM(x) OVER () FROM (#) t",
        "WITH c AS (#), d AS (SELECT * FROM c) SELECT SUM(x) FROM d",
        "WITH c (p, q, r) AS (#) SELECT MAX(r) FROM c",
        "SELECT SUM(z) FROM (SELECT 1 AS a, 2 AS b, 3 AS z UNION ALL #) u",
        "SELECT SUM(z) FROM (SELECT * FROM t.other UNION ALL #) u",
        "SELECT SUM(z) FROM (SELECT * FROM t.other JOIN (#) t USING (a)) u (y, z)",
        "SELECT a, b, SUM(x) FROM t.other JOIN (#) t USING (a) GROUP BY a, b",
        "SELECT SUM(\"X\") FROM (SELECT COALESCE(x, 0) AS \"X\" FROM (#) t) u",
        "SELECT SUM(y) FROM (SELECT a, b, SUM(x) AS y FROM (#) t GROUP BY a, b) u",
        "SELECT (SELECT SUM(t.x) FROM t.other) FROM (#) t",
    ];
    let adding = ["n", "cash", "net", "last_week"];
    let others = [
        "buyers",
        "biggest",
        "stock",
        "rate",
        "gap",
        "plus",
        "squared",
        "gated",
        "so_far",
        "last_month",
    ];
    for outer in outers {
        for metric in adding.iter().chain(&others) {
            let inner = format!("SELECT a, b, SUM({metric}) AS x FROM ALL GROUP BY a, b");
            let verdict = if adding.contains(metric) { "runs" } else { "! does not add up" };
            check(&format!("{} => {verdict}", outer.replace('#', &inner)));
        }
    }
    check(
        "
        SELECT SUM(rate) FROM (SELECT a, AGG(rate) FROM ALL) t => ! does not add up
        SELECT SUM(rate) FROM (SELECT a, AGG(rate) FROM magic.sales) t => ! does not add up
        SELECT SUM(x) FROM (SELECT a, SUM(cash) / SUM(n) AS x FROM ALL GROUP BY a) t => ! does not add up
        SELECT SUM(x) FROM (SELECT a, SUM(cash) - SUM(n) AS x FROM ALL GROUP BY a) t => ! does not add up
        SELECT SUM(x - y) FROM (SELECT a, SUM(cash) AS x, SUM(n) AS y FROM ALL GROUP BY a) t => ! does not add up
        SELECT SUM(x) FROM (SELECT a, CASE WHEN a = 1 THEN SUM(n) END + SUM(seen) AS x FROM ALL GROUP BY a) t => ! does not add up
        SELECT SUM(x) FROM (SELECT a, COALESCE(SUM(cash), 0) - SUM(n) AS x FROM ALL GROUP BY a) t => runs
        SELECT a, SUM(n) / SUM(SUM(n)) OVER () FROM ALL GROUP BY ROLLUP (a) => ! does not add up
        SELECT a, SUM(buyers) AS g FROM ALL GROUP BY a QUALIFY SUM(g) OVER () > 1 => ! does not add up
        SELECT a, SUM(n) AS g FROM ALL GROUP BY a QUALIFY SUM(g) OVER () > 1 => runs
        SELECT SUM(x) FROM (SELECT a, SUM(n) AS x FROM ALL GROUP BY ROLLUP (a)) t => ! does not add up
        SELECT SUM(x) FROM (SELECT a, SUM(SUM(n)) OVER (ORDER BY a) AS x FROM ALL) t => ! does not add up
        SELECT SUM(x) FROM (SELECT (SELECT rate FROM ALL) AS x FROM t.other) t => ! does not add up
        SELECT a, SUM(x) FROM (SELECT a, SUM(rate) AS x FROM ALL GROUP BY a, b) t GROUP BY a => ! does not add up
        SELECT b, SUM(x) FROM (SELECT b / 2 AS b, SUM(rate) AS x FROM ALL GROUP BY b) t GROUP BY b => ! does not add up
        SELECT a, SUM(x) FROM (SELECT a, SUM(rate) AS x FROM ALL GROUP BY a) t GROUP BY ROLLUP (a) => ! does not add up
        SELECT a, SUM(x) FROM (SELECT a, SUM(rate) AS x FROM ALL GROUP BY a) t GROUP BY 1 => runs
        SELECT SUM(x) FROM (SELECT SUM(rate) AS x FROM ALL) t => runs
        SELECT COUNT(*) FILTER (WHERE x > 1) FROM (SELECT a, SUM(rate) AS x FROM ALL GROUP BY a) t => runs
        ",
    );
}

#[test]
fn probes_get_columns_and_no_rows() {
    check(
        "
        SELECT * FROM ALL LIMIT 0 => runs
        SELECT * FROM (SELECT * FROM ALL LIMIT 9) t WHERE 1 = 0 => runs
        WITH v AS (SELECT * FROM ALL LIMIT 9) SELECT * FROM v LIMIT 0 => runs
        SELECT TRUE AS x FROM ALL WHERE 1 <> 1 => SELECT TRUE AS x LIMIT 0
        SELECT a, SUM(n) FROM ALL GROUP BY a LIMIT 0 => SELECT a, AGG(n) FROM ALL GROUP BY a LIMIT 0
        ",
    );
}

#[test]
fn the_values_of_a_shared_dimension_are_any_sources() {
    check(
        "
        SELECT DISTINCT a FROM ALL t WHERE t.a > 1 => SELECT DISTINCT a FROM (SELECT DISTINCT a AS a FROM magic.sales t WHERE t.a > 1 UNION ALL SELECT DISTINCT a AS a FROM magic.visits t WHERE t.a > 1) t
        SELECT MIN(metric_time) FROM ALL t WHERE b = 1 => SELECT MIN(metric_time) FROM (SELECT metric_time AS metric_time FROM magic.sales t WHERE b = 1) t
        SELECT DISTINCT b FROM ALL => same
        SELECT a FROM ALL => same
        SELECT a, COUNT(*) FROM ALL GROUP BY a => same
        SELECT MAX(amount) FROM ALL => same
        ",
    );
}

#[test]
fn a_join_to_the_top_groups_is_a_condition() {
    check(
        "
        SELECT b, SUM(rate) FROM ALL JOIN (SELECT a AS a__ FROM ALL GROUP BY a ORDER BY SUM(n) LIMIT 2) top ON a = a__ GROUP BY b => SELECT b, AGG(rate) FROM ALL WHERE a IN (SELECT a__ AS key FROM (SELECT a AS a__ FROM ALL GROUP BY a ORDER BY AGG(n) LIMIT 2) top) GROUP BY b
        SELECT b FROM ALL JOIN (SELECT a AS a__ FROM ALL GROUP BY a, b) top ON a = a__ => same
        ",
    );
}

#[test]
fn subqueries_that_double_are_refused_in_time() {
    let doubled = (0..60).fold("SELECT a, n FROM magic.all".to_owned(), |inner, _| {
        format!("SELECT a + a AS a, n FROM ({inner}) t")
    });
    assert!(translate(&doubled).unwrap_err().message.contains("too large"));
}
