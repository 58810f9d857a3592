//! What a query may be, and what its answer looks like.

use arrow::datatypes::{DataType, TimeUnit};
use noctua_engine::Engine;
use noctua_sql::{MAX_DEPTH, TableName};

use crate::harness::Harness;
use crate::table::Table;

fn numbers() -> Table {
    let mut table = Table::new(&[(1, "n", "long"), (2, "s", "string")]);
    table.append("1,a 2,b 3,c");
    table.append("20000,z");
    table
}

#[test]
fn only_queries_run() {
    let mut table = numbers();
    let (engine, pins) = (Harness::new(), table.pin());
    let target = engine.spill_dir.join("copy.csv");
    for sql in [
        "CREATE TABLE db.u AS SELECT 1",
        "SELECT 1 INTO db.u",
        "DROP TABLE db.t",
        "INSERT INTO db.t VALUES (4, 'd')",
        "DELETE FROM db.t",
        "SET datafusion.execution.batch_size = 1",
        "EXPLAIN SELECT 1",
        "DESCRIBE db.t",
        &format!("COPY db.t TO '{}'", target.display()),
        &format!("CREATE EXTERNAL TABLE u STORED AS CSV LOCATION '{}'", target.display()),
    ] {
        engine.check_refused(sql, &pins, "only queries");
    }
    engine.check_refused("SELECT 1; SELECT 2", &pins, "single SQL statement");
    assert!(!target.exists());
}

#[test]
fn a_query_sees_only_its_own_tables() {
    let mut table = numbers();
    let file = table.append("5,e");
    let engine = Harness::new();
    engine.check("SELECT count(*) FROM db.t", &table.pin(), "5");
    engine.check_refused("SELECT count(*) FROM db.t", &[], "not found");
    engine.check_refused("SELECT * FROM information_schema.tables", &[], "not found");
    engine.check_refused(&format!("SELECT * FROM '{}'", file.file_path()), &[], "not found");
    engine.check_refused(
        &format!("SELECT * FROM read_parquet('{}')", file.file_path()),
        &[],
        "not found",
    );
}

#[test]
fn quoted_names_are_exact() {
    let mut table = Table::new(&[(1, "N", "int"), (2, "n", "int"), (3, "a.b c", "double")]);
    table.append("1,2,3");
    let [mut pin] = table.pin();
    pin.name = TableName { namespace: "Sales.eu".into(), name: "Q.1".into() };
    let (engine, pins) = (Harness::new(), [pin.clone(), pin]);
    engine.check(
        r#"SELECT "n", "N", "a.b c" FROM "Sales.eu"."Q.1" WHERE "N" = 1 AND "a.b c" > 2"#,
        &pins,
        "2,1,3.0",
    );
    engine.check_refused(r#"SELECT 1 FROM "sales.eu"."Q.1""#, &pins, "not found");
}

#[test]
fn answers_have_plain_types_with_or_without_rows() {
    let mut table = Table::new(&[(1, "s", "string"), (2, "b", "binary"), (3, "ts", "timestamptz")]);
    table.append("a,b,2024-01-01T00:00:00Z");
    let (engine, pins) = (Harness::new(), table.pin());
    let instant = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let (columns, types): (Vec<_>, Vec<_>) = [
        ("s", DataType::Utf8),
        ("substr(s, 1, 1)", DataType::Utf8),
        ("arrow_cast(s, 'Dictionary(Int32, Utf8)')", DataType::Utf8),
        ("NULL", DataType::Utf8),
        ("b", DataType::Binary),
        ("ts", instant.clone()),
        ("now()", instant),
        ("to_timestamp(0) IS NULL", DataType::Boolean),
        ("TIMESTAMP '2024-01-01 00:00:00'", DataType::Timestamp(TimeUnit::Microsecond, None)),
        ("row_number() OVER ()", DataType::Int64),
    ]
    .into_iter()
    .unzip();
    let sql = format!("SELECT {} FROM db.t", columns.join(", "));
    let empty = engine
        .runtime
        .block_on(engine.engine.execute(&format!("{sql} WHERE s = 'z'"), &pins))
        .unwrap();
    for schema in [engine.batches(&sql, &pins).unwrap()[0].schema(), empty.schema()] {
        assert_eq!(
            schema.fields().iter().map(|field| field.data_type().clone()).collect::<Vec<_>>(),
            types
        );
    }
}

#[test]
fn a_bad_value_is_the_querys_fault() {
    let mut table = numbers();
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check_refused(
        "SELECT CAST(s AS INT) FROM db.t WHERE n = 1",
        &pins,
        "Cannot cast string 'a'",
    );
    engine.check_refused("SELECT nope FROM db.t", &pins, "No field named nope");
}

#[test]
fn long_lists_of_values_work() {
    let mut table = numbers();
    let (engine, pins) = (Harness::new(), table.pin());
    let values = (2..10_002).map(|n| n.to_string()).collect::<Vec<_>>().join(", ");
    engine.check(&format!("SELECT n FROM db.t WHERE n IN ({values}) ORDER BY 1"), &pins, "2 3");
    engine.check(
        &format!("SELECT count(*) FILTER (WHERE n NOT IN ({values})) AS c FROM db.t"),
        &pins,
        "2",
    );
}

fn any_of(conditions: &[String]) -> String {
    match conditions {
        [only] => only.clone(),
        _ => {
            let (left, right) = conditions.split_at(conditions.len() / 2);
            format!("({} OR {})", any_of(left), any_of(right))
        }
    }
}

#[test]
fn long_chains_of_conditions_work() {
    let mut table = numbers();
    let (engine, pins) = (Harness::new(), table.pin());
    let shapes: [fn(i32) -> String; 3] = [
        |k| format!("n = {k}"),
        |k| format!("(n = {k} AND s <> 'x{k}')"),
        |k| format!("n + 1 BETWEEN {} AND {}", k + 1, k + 2),
    ];
    for shape in shapes {
        let filter = any_of(&(2..1002).map(shape).collect::<Vec<_>>());
        engine.check(&format!("SELECT n FROM db.t WHERE {filter} ORDER BY 1"), &pins, "2 3");
    }
}

/// `innermost` inside `depth` copies of `shape`, each in the next one's `?`.
fn nest(depth: usize, shape: &str, innermost: &str) -> String {
    (0..depth).fold(innermost.to_owned(), |inner, _| shape.replace('?', &inner))
}

#[test]
fn deep_expressions_work() {
    let mut table = numbers();
    let (engine, pins) = (Harness::new(), table.pin());
    for (shape, value) in [
        ("(((? + 1)))", "257"),
        ("abs((-(?)))", "1"),
        ("(n / NULLIF(CAST(? AS DOUBLE), 0))", "1.0"),
        ("CASE WHEN n > 0 THEN (?) ELSE 0 END", "1"),
        ("coalesce(NULL, ?, 0)", "1"),
    ] {
        let deep = nest(MAX_DEPTH, shape, "n");
        engine.check(&format!("SELECT {deep} AS v FROM db.t WHERE n = 1"), &pins, value);
    }
}

#[test]
fn deep_expressions_mean_what_shallow_ones_do() {
    let mut table = numbers();
    let (engine, pins) = (Harness::new(), table.pin());
    let plus_30 = |term: &str| nest(30, "(? + 1)", term);
    let n = plus_30("n");
    for (sql, rows) in [
        (format!("SELECT {}", plus_30("1")), "31"),
        (format!("SELECT n FROM db.t WHERE {n} < 32"), "1"),
        (
            format!("SELECT {n}, sum({n}) FROM db.t WHERE n < 3 GROUP BY ROLLUP ({n}) ORDER BY 1"),
            "31,31 32,32 -,63",
        ),
        (format!("SELECT {} FROM db.t", plus_30("count(*) + (SELECT min(n) FROM db.t)")), "35"),
        (format!("SELECT {n} FROM (SELECT 1 AS n UNION ALL SELECT 0.5) ORDER BY 1"), "30.5 31.0"),
        (
            format!("SELECT max({}) FROM db.t", plus_30("CASE WHEN n > 1 THEN 6 / (n - 1) END")),
            "36",
        ),
        (
            format!(
                "SELECT {} FROM db.t WHERE n < 3 ORDER BY n",
                nest(30, "coalesce(?, n + 5)", "nullif(n, 1)")
            ),
            "6 2",
        ),
    ] {
        engine.check(&sql, &pins, rows);
    }
    engine.check_refused(
        &format!("SELECT {} FROM db.t", plus_30("n + 9223372036854775780")),
        &pins,
        "overflow",
    );
}

#[test]
fn deep_subqueries_work_in_from_and_are_limited_in_expressions() {
    let mut table = numbers();
    let (engine, pins) = (Harness::new(), table.pin());
    let one = "SELECT n FROM db.t WHERE n = 1";
    engine.check(&nest(MAX_DEPTH, "SELECT n + 1 AS n FROM (?) AS t", one), &pins, "257");
    for shape in ["SELECT (?) AS n", "SELECT n FROM db.t WHERE n IN (?)"] {
        engine.check(&nest(10, shape, one), &pins, "1");
        engine.check_refused(&nest(MAX_DEPTH, shape, one), &pins, "more than 10 deep");
    }
}

#[test]
fn recursive_queries_work() {
    let mut table = numbers();
    let sql = "WITH RECURSIVE r AS (SELECT CAST(0 AS BIGINT) AS n UNION ALL SELECT t.n FROM r JOIN db.t t ON t.n = r.n + 1) SELECT n FROM r ORDER BY 1";
    Harness::new().check(sql, &table.pin(), "0 1 2 3");
}
