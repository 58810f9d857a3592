//! What queries mean. The cases are the sqllogictest files in `integration-tests/queries/`.
//!
//! Each query ends in a comment that holds its twin in plain SQL, and the rows below it are the
//! twin's, from SQLite. `RECORD=1 cargo test the_recorded_rows` writes them. Noctua must give
//! them from every tier, and `skipif rollup` marks a query that rollups must refuse to serve.
//! `CASES=shifts` runs one file. With `TABLES=FOLDER`, that test also writes the tables there as
//! CSV, for `integration-tests/dialects` to run the cases on other engines.

mod gateway;
mod hire;
mod seeded;
mod twin;

use std::path::{Path, PathBuf};
use std::{env, fs};

use noctua_api::v1::ErrorKind;
use serde_json::Value;
use sqllogictest::{
    AsyncDB, Condition, DBOutput, DefaultColumnType, MakeConnection, QueryExpect, Runner,
    default_column_validator, default_normalizer, default_validator, update_record_with_output,
};

use self::gateway::{Gateway, Refusal, Served};
use self::twin::Twin;
use crate::binary;
use crate::project::Project;
use crate::server::Service;

type Record = sqllogictest::Record<DefaultColumnType>;

#[tokio::test]
async fn the_recorded_rows_are_the_twins() {
    if let Some(folder) = env::var_os("TABLES").map(PathBuf::from) {
        let mut twin = Twin::new().await.unwrap();
        for table in twin.tables().await {
            fs::write(folder.join(format!("{table}.csv")), twin.csv(&table, "TRUE").await).unwrap();
        }
    }
    let (mut runner, mut failures) = (Runner::new(Twin::new), Vec::new());
    for file in files() {
        if env::var_os("RECORD").is_some() {
            record(&mut runner, &file).await;
        }
        for case in cases(&file).into_iter().filter(gives_rows) {
            failures.extend(runner.run_async(case).await.err().map(|error| error.to_string()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn live() {
    let project = hire::loaded(|_| {}).await;
    assert_eq!(check(&project, |_| "live").await.hybrids.into_inner(), 0);
}

#[tokio::test]
async fn from_dimension_sets() {
    let project = hire::loaded(|_| {}).await;
    refresh(&project);
    assert_eq!(check(&project, |_| "dimension_set").await.hybrids.into_inner(), 0);
}

#[tokio::test]
async fn from_rollups() {
    let project = hire::loaded(|_| {}).await;
    refresh(&project);
    let Served { answers, hybrids } = check(&project, |_| "rollup").await;
    // Only where a bound falls within a bucket is the part of it read live.
    assert!(hybrids.into_inner() <= answers.into_inner() / 4);
}

#[tokio::test]
async fn from_datasets_and_late_rows() {
    let project = hire::loaded(refresh).await;
    let tier = |case: &Record| if is_beyond("rollup", case) { "dimension_set" } else { "rollup" };
    let Served { answers, hybrids } = check(&project, tier).await;
    assert!(hybrids.into_inner() > answers.into_inner() / 2);
}

#[tokio::test]
async fn each_step_gives_the_same_rows() {
    let project = hire::loaded(|_| {}).await;
    let (service, served) = (&Service::up(&project), &Served::default());
    let gateway = Gateway { service, source: "live", served };
    let (mut runner, mut failures) = (Runner::new(|| async move { Ok(gateway) }), Vec::new());
    for mut case in files().iter().flat_map(cases).filter(gives_rows) {
        let steps = gateway.steps(sql(&mut case)).await;
        let steps = steps.map_err(|refusal| failures.push(format!("{case}{refusal}")));
        for step in steps.unwrap_or_default() {
            *sql(&mut case) = step.sql;
            if let Err(error) = runner.run_async(case.clone()).await {
                failures.push(format!("after {}: {error}", step.rule));
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// `postgres/test_scalars.py` checks that the values in this file are PostgreSQL's.
#[tokio::test]
async fn scalars() {
    let project = hire::empty();
    let (service, served) = (&Service::up(&project), &Served::default());
    let gateway = Gateway { service, source: "live", served };
    for line in read("scalars.txt").lines().filter(|line| !line.starts_with('#') && *line != "----")
    {
        let (expr, value) = line.split_once(" => ").unwrap();
        let rows = gateway.rows(&format!("SELECT {expr}")).await.expect(expr);
        let typed = |value: &Value| (value.is_string(), shown(value));
        assert_eq!(typed(&rows[0][0]), typed(&serde_json::from_str(value).unwrap()), "{expr}");
    }
}

fn refresh(project: &Project) {
    project.run(&["refresh"]).ok();
}

/// Runs every case, with the `source` setting that `tier` gives it.
async fn check(project: &Project, tier: fn(&Record) -> &'static str) -> Served {
    let (service, served, mut failures) = (&Service::up(project), Served::default(), Vec::new());
    for mut case in files().iter().flat_map(cases) {
        let source = tier(&case);
        let gateway = Gateway { service, source, served: &served };
        let failure = if is_beyond(source, &case) {
            match gateway.rows(sql(&mut case)).await.map(drop) {
                Err(Refusal(error)) if error.kind == ErrorKind::NoSource => None,
                other => Some(format!("expected no source, got {other:?}\n{}", sql(&mut case))),
            }
        } else {
            let outcome = Runner::new(|| async move { Ok(gateway) }).run_async(case).await;
            outcome.err().map(|error| error.to_string())
        };
        failures.extend(failure.map(|failure| format!("with source = {source}: {failure}")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    served
}

fn is_beyond(tier: &str, case: &Record) -> bool {
    let skipped = Condition::SkipIf { label: tier.into() };
    matches!(case, Record::Query { conditions, .. } if conditions.contains(&skipped))
}

/// Writes each twin's rows into the file.
async fn record<D, M>(runner: &mut Runner<D, M>, file: &Path)
where
    D: AsyncDB<ColumnType = DefaultColumnType>,
    M: MakeConnection<Conn = D>,
{
    let mut text = String::new();
    for mut record in sqllogictest::parse_file(file).unwrap() {
        if gives_rows(&record) {
            let output = runner.apply_record(record.clone()).await;
            let (rows, cells, types) =
                (default_validator, default_normalizer, default_column_validator);
            let updated = update_record_with_output(&record, &output, " ", rows, cells, types);
            record = updated.filter(gives_rows).unwrap_or(record);
        }
        text += &format!("{record}\n");
    }
    fs::write(file, format!("{}\n", text.trim_end())).unwrap();
}

fn folder() -> PathBuf {
    binary::workspace().join("integration-tests/queries")
}

fn read(file: &str) -> String {
    fs::read_to_string(folder().join(file)).unwrap()
}

fn files() -> Vec<PathBuf> {
    let ending = format!("{}.slt", env::var("CASES").unwrap_or_default());
    let all = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = all.filter(|path| path.to_string_lossy().ends_with(&ending)).collect();
    assert!(!files.is_empty());
    files.sort();
    files
}

fn cases(file: impl AsRef<Path>) -> Vec<Record> {
    let records = sqllogictest::parse_file(file).unwrap();
    records.into_iter().filter(|record| matches!(record, Record::Query { .. })).collect()
}

fn gives_rows(record: &Record) -> bool {
    matches!(record, Record::Query { expected: QueryExpect::Results { .. }, .. })
}

fn sql(case: &mut Record) -> &mut String {
    let Record::Query { sql, .. } = case else { panic!("not a query: {case}") };
    sql
}

fn output(rows: impl IntoIterator<Item = Vec<Value>>) -> DBOutput<DefaultColumnType> {
    let rows = rows.into_iter().map(|row| row.iter().map(shown).collect()).collect();
    DBOutput::Rows { types: Vec::new(), rows }
}

/// A value as the files have it: a number to ten digits, and a boolean as SQLite's 0 or 1.
fn shown(value: &Value) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Bool(truth) => u8::from(*truth).to_string(),
        Value::String(text) if !text.is_empty() => text.clone(),
        Value::Number(number) => {
            let rounded: f64 = format!("{:.9e}", number.as_f64().unwrap()).parse().unwrap();
            (rounded + 0.0).to_string()
        }
        other => other.to_string(),
    }
}
