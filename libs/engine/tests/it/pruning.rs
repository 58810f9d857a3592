//! Scans skip what cannot match, and nothing else. A file is shown to be skipped by deleting it.

use std::collections::HashMap;
use std::fs::{OpenOptions, remove_file};
use std::io::{Seek, SeekFrom, Write};

use iceberg::spec::{DataFileBuilder, Datum, Transform};
use noctua_engine::Error;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::harness::Harness;
use crate::table::Table;

fn without_statistics(mut file: DataFileBuilder) -> DataFileBuilder {
    file.lower_bounds(HashMap::new())
        .upper_bounds(HashMap::new())
        .null_value_counts(HashMap::new())
        .nan_value_counts(HashMap::new());
    file
}

#[test]
fn every_transform_that_keeps_order_prunes_files_and_manifests() {
    // The type, the transform, a value to find, one in another partition, and a filter between them.
    let cases = [
        ("string", Transform::Identity, "b", "c", "v = 'b'"),
        ("string", Transform::Identity, "-", "c", "v IS NULL"),
        ("string", Transform::Truncate(2), "abz", "ad", "v > 'aby' AND v < 'ac'"),
        ("int", Transform::Truncate(10), "-1", "0", "v <= -1 AND v > -2"),
        ("long", Transform::Truncate(10), "19", "9", "v > 18.5"),
        (
            "decimal(9,2)",
            Transform::Truncate(50),
            "1.49",
            "1.50",
            "v = CAST('1.49' AS DECIMAL(9,2))",
        ),
        ("date", Transform::Year, "2023-12-31", "2024-01-01", "v = DATE '2023-12-31'"),
        (
            "date",
            Transform::Month,
            "2024-02-29",
            "2024-03-01",
            "v = TIMESTAMP '2024-02-29 00:00:00'",
        ),
        ("date", Transform::Day, "2024-02-29", "2024-02-28", "v > DATE '2024-02-28'"),
        (
            "timestamp",
            Transform::Month,
            "1969-11-30T23:59:59.999999",
            "1969-10-31T00:00:00",
            "v >= DATE '1969-11-30'",
        ),
        (
            "timestamptz",
            Transform::Day,
            "2024-03-01T23:59:59Z",
            "2024-03-02T00:00:00Z",
            "CAST(v AS DATE) = DATE '2024-03-01'",
        ),
        (
            "timestamptz",
            Transform::Hour,
            "2024-03-01T10:00:00Z",
            "2024-03-01T09:59:59Z",
            "v >= TIMESTAMPTZ '2024-03-01 12:00:00+02:00'",
        ),
    ];
    let engine = Harness::new();
    for (ty, transform, wanted, other, filter) in cases {
        let mut table = Table::new(&[(1, "v", ty)]);
        table.partition_by(&[(1, transform)]);
        let files = [wanted, other].map(|rows| without_statistics(table.file(rows)));
        remove_file(table.commit(files)[1].file_path()).unwrap();
        let file = without_statistics(table.file(other));
        table.commit([file]);
        remove_file(&table.manifests()[1].manifest_path).unwrap();
        // The spec that the files were written under is no longer the table's.
        table.partition_by(&[]);
        engine.check(&format!("SELECT v FROM db.t WHERE {filter}"), &table.pin(), wanted);
    }
}

#[test]
fn column_bounds_prune_files() {
    let mut table = Table::new(&[
        (1, "n", "long"),
        (2, "s", "string"),
        (3, "x", "double"),
        (4, "b", "boolean"),
    ]);
    table.append("1,apple,0.5,true 2,-,1.5,true");
    let lost = table.append("100,pear,9.5,false");
    remove_file(lost.file_path()).unwrap();
    let (engine, pins) = (Harness::new(), table.pin());
    let long_list =
        format!("n IN ({})", (2..50).map(|n| n.to_string()).collect::<Vec<_>>().join(","));
    for (filter, rows) in [
        ("n = 1", "1"),
        ("n < 1.5 OR s IS NULL", "1 2"),
        ("n BETWEEN 2 AND 99 AND length(coalesce(s, '')) = 0", "2"),
        (&long_list, "2"),
        ("s LIKE 'app%'", "1"),
        ("x < 1", "1"),
        ("b", "1 2"),
    ] {
        engine.check(&format!("SELECT n FROM db.t WHERE {filter} ORDER BY n"), &pins, rows);
    }
    let answer = engine.rows("SELECT n FROM db.t WHERE n > 2", &pins);
    assert!(
        matches!(&answer, Err(Error::Storage(cause)) if cause.contains(lost.file_path())),
        "{answer:?}"
    );
}

#[test]
fn row_groups_are_pruned_after_a_rename() {
    let mut table = Table::new(&[(1, "old", "int")]);
    let file = table.append("1 2 3 4");
    table.evolve(&[(1, "n", "int")]);
    let mut damaged = OpenOptions::new().write(true).open(file.file_path()).unwrap();
    damaged.seek(SeekFrom::Start(4)).unwrap();
    damaged.write_all(&[0xff; 16]).unwrap();
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check("SELECT n FROM db.t WHERE n > 2", &pins, "3 4");
    let answer = engine.rows("SELECT n FROM db.t", &pins);
    assert!(matches!(answer, Err(Error::Storage(_))), "{answer:?}");
}

#[test]
fn truncated_bounds_neither_lose_rows_nor_answer_queries() {
    let mut table = Table::new(&[(1, "s", "string")]);
    let mut file = table.file("abc abd");
    file.lower_bounds(HashMap::from([(1, Datum::string("ab"))]))
        .upper_bounds(HashMap::from([(1, Datum::string("ac"))]));
    table.commit([file]);
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check("SELECT min(s), max(s) FROM db.t", &pins, "abc,abd");
    engine.check("SELECT s FROM db.t WHERE s > 'abc'", &pins, "abd");
    engine.check("SELECT min(s), count(*) FROM db.t WHERE s = 'ab'", &pins, "-,0");
}

#[test]
fn nans_beyond_the_bounds_are_found() {
    let mut table = Table::new(&[(1, "x", "double")]);
    table.append("1 NaN");
    let mut uncounted = table.file("1 NaN");
    uncounted.nan_value_counts(HashMap::new());
    table.commit([uncounted]);
    let (engine, pins) = (Harness::new(), table.pin());
    engine.check("SELECT x FROM db.t WHERE x > 5", &pins, "NaN NaN");
    engine.check("SELECT x FROM db.t WHERE x <> 1", &pins, "NaN NaN");
    engine.check("SELECT x FROM db.t ORDER BY x DESC LIMIT 2", &pins, "NaN NaN");
}

#[test]
fn casts_in_filters_lose_no_rows() {
    let mut table = Table::new(&[
        (1, "n", "int"),
        (2, "x", "double"),
        (3, "d", "decimal(5,2)"),
        (4, "ts", "timestamp"),
    ]);
    table.append("-10,1.25,1.24,2024-01-01T23:00:00.25 0,1.25,1.24,2024-01-02T01:00:00");
    table
        .append("-1,7,7,2024-02-01T12:00:00 0,7,7,2024-02-02T06:00:00 100,7,7,2024-02-03T12:00:00");
    let (engine, pins) = (Harness::new(), table.pin());
    for (filter, count) in [
        ("CAST(x AS INT) = 1.0", "2"),
        ("CAST(d AS INT) = 1", "2"),
        ("CAST(d AS INT) IN (1, 2, 3, 4)", "2"),
        ("CAST(d AS DECIMAL(5,1)) = CAST('1.2' AS DECIMAL(5,1))", "2"),
        ("n > 99.5", "1"),
        ("CAST(n AS BOOLEAN) = false", "2"),
        ("CAST(n AS TEXT) > '1'", "1"),
        ("TRY_CAST(n * 2 AS TINYINT) > 0", "0"),
        ("CAST(ts AS DATE) = DATE '2024-01-01'", "1"),
        ("CAST(ts AS TIME) < TIME '07:00:00'", "2"),
        ("CAST(ts AS TIMESTAMP(0)) = CAST('2024-01-01 23:00:00' AS TIMESTAMP(0))", "1"),
        ("(ts AT TIME ZONE 'Asia/Tokyo') < TIMESTAMPTZ '2024-01-01 20:00:00Z'", "2"),
    ] {
        engine.check(&format!("SELECT count(*) FROM db.t WHERE {filter}"), &pins, count);
    }
}

type Row = [Option<i32>; 2];

/// A random filter, as SQL and as what it gives on each of `rows`.
fn random_filter(random: &mut ChaCha8Rng, rows: &[Row], depth: u32) -> (String, Vec<Option<bool>>) {
    if depth > 0 && random.random_bool(0.7) {
        let (left, a) = random_filter(random, rows, depth - 1);
        let (right, b) = random_filter(random, rows, depth - 1);
        let (word, decisive) = *[("AND", false), ("OR", true)].choose(random).unwrap();
        let negated = random.random_bool(0.3);
        let truth = a.into_iter().zip(b).map(|(a, b)| {
            let value =
                if a == Some(decisive) || b == Some(decisive) { Some(decisive) } else { a.and(b) };
            value.map(|value| value != negated)
        });
        return (
            format!("{}({left} {word} {right})", if negated { "NOT " } else { "" }),
            truth.collect(),
        );
    }
    let (column, k) = (random.random_range(0..2), random.random_range(-22..22));
    type Test = fn(Option<i32>, i32) -> Option<bool>;
    let tests: [(String, Test); 8] = [
        (format!("= {k}"), |v, k| Some(v? == k)),
        (format!("<> {k}"), |v, k| Some(v? != k)),
        (format!("< {k}"), |v, k| Some(v? < k)),
        (format!(">= {k}"), |v, k| Some(v? >= k)),
        (format!("> {}", f64::from(k) + 0.5), |v, k| Some(v? > k)),
        (format!("IN ({k}, 0, 3, 9)"), |v, k| Some([k, 0, 3, 9].contains(&v?))),
        (format!("IS DISTINCT FROM {k}"), |v, k| Some(v != Some(k))),
        ("IS NULL".into(), |v, _| Some(v.is_none())),
    ];
    let (sql, test) = tests.choose(random).unwrap();
    (
        format!("({} {sql})", ["a", "b"][column]),
        rows.iter().map(|row| test(row[column], k)).collect(),
    )
}

#[test]
fn random_filters_keep_exactly_their_rows() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let mut table = Table::new(&[(1, "id", "int"), (2, "a", "int"), (3, "b", "long")]);
    let mut rows = Vec::<Row>::new();
    for (transform, width) in
        [(Transform::Truncate(5), 5), (Transform::Identity, 1), (Transform::Bucket(4), 1)]
    {
        table.partition_by(&[(2, transform)]);
        for _ in 0..5 {
            let start = random.random_bool(0.8).then(|| random.random_range(-4..4) * 5);
            let text = [(); 3].map(|()| {
                let row = [
                    start.map(|a| a + random.random_range(0..width)),
                    random.random_bool(0.7).then(|| random.random_range(-20..20)),
                ];
                rows.push(row);
                let [a, b] = row.map(|value| value.map_or("-".into(), |value| value.to_string()));
                format!("{},{a},{b}", rows.len() - 1)
            });
            let file = table.file(&text.join(" "));
            table.commit([if random.random_bool(0.3) { without_statistics(file) } else { file }]);
        }
    }
    let (engine, pins) = (Harness::new(), table.pin());
    for _ in 0..80 {
        let (filter, truth) = random_filter(&mut random, &rows, 2);
        let ids: Vec<_> = (0..rows.len())
            .filter(|&id| truth[id] == Some(true))
            .map(|id| id.to_string())
            .collect();
        engine.check(
            &format!("SELECT id FROM db.t WHERE {filter} ORDER BY id"),
            &pins,
            &ids.join(" "),
        );
    }
}
