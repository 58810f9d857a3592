//! What queries mean. The cases are in `integration-tests/queries/`: each has a title, MinervaSQL,
//! and a twin in plain SQL that SQLite runs for the right rows.

mod fixture;

use noctua_api::{Error, GatewayClient, v1};
use serde_json::{Value, json};

use crate::project::Project;
use crate::server::{self, Service};

type Rows = Vec<Vec<Value>>;

#[tokio::test]
async fn metrics() {
    check(include_str!("../../../queries/metrics.cases")).await;
}

#[tokio::test]
async fn joins() {
    check(include_str!("../../../queries/joins.cases")).await;
}

#[tokio::test]
async fn time() {
    check(include_str!("../../../queries/time.cases")).await;
}

#[tokio::test]
async fn rows() {
    check(include_str!("../../../queries/rows.cases")).await;
}

#[tokio::test]
async fn scalars() {
    let project = Project::new();
    project.write("model/hire.yaml", include_str!("../../../queries/model.yaml"));
    let up = Service::up(&project);
    let mut failures = Vec::new();
    for line in include_str!("../../../queries/scalars.txt").lines() {
        if line.starts_with('#') || line == "----" {
            continue;
        }
        let (expr, value) = line.split_once(" => ").unwrap();
        let expected = vec![vec![serde_json::from_str(value).unwrap()]];
        let got = answer(&up, &format!("SELECT {expr}")).await;
        failures
            .extend(mismatch(got, &expected, true).map(|why| format!("{}: {why}", expr.trim())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_model_in_the_docs_is_sound() {
    let page = include_str!("../../../../docs/model.md");
    let yaml = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let project = Project::demo();
    let cancel_rate = project.rows("SELECT AGG(cancel_rate) FROM magic.all");
    std::fs::remove_dir_all(project.path().join("model")).unwrap();
    project.write("model/docs.yaml", yaml);
    project.run(&["validate", "--data"]).ok();
    assert_eq!(project.rows("SELECT AGG(cancel_rate) FROM magic.all"), cancel_rate);
}

/// Runs each case, and then the query as each rule left it: all must give the twin's rows.
async fn check(cases: &str) {
    let (project, mut oracle) = fixture::hire().await;
    let up = Service::up(&project);
    let mut failures = Vec::new();
    for case in cases.split("\n\n") {
        let (title, case) = case.split_once('\n').unwrap();
        let (sql, twin) = case.split_once("\n-- twin").unwrap();
        let (manner, twin) = twin.split_once('\n').unwrap();
        let expected = oracle.rows(twin).await;
        let mut forms = vec![("as written".to_owned(), sql.to_owned())];
        forms.extend(steps(up.client(), sql).await);
        forms.dedup_by(|later, earlier| later.1 == earlier.1);
        for (rule, sql) in forms {
            if let Some(why) = mismatch(answer(&up, &sql).await, &expected, manner == ", in order")
            {
                failures.push(format!("{title} ({rule}): {why}\n{sql}"));
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// Every step but the last, which is the engine's SQL. A query that is refused has none.
async fn steps(mut client: GatewayClient, sql: &str) -> Vec<(String, String)> {
    let request = v1::ExplainRequest { sql: sql.into(), steps: true, ..Default::default() };
    let Ok(explained) = client.explain(request).await else { return Vec::new() };
    let mut steps = explained.into_inner().steps;
    assert_eq!(steps.pop().unwrap().rule, "bind");
    assert!(!steps.last().unwrap().sql.contains("magic."));
    steps.into_iter().map(|step| (step.rule, step.sql)).collect()
}

async fn answer(up: &Service, sql: &str) -> Result<Rows, Error> {
    let (_, parts) = up.answer(server::query(sql)).await?;
    let row = |row: v1::Row| row.values.into_iter().map(server::to_json).collect();
    Ok(server::plain_rows(parts).into_iter().map(row).collect())
}

/// How `got` differs from `expected`, if it does. SQLite's booleans are numbers.
fn mismatch(got: Result<Rows, Error>, expected: &Rows, ordered: bool) -> Option<String> {
    let got = match got {
        Ok(rows) => rows,
        Err(error) => return Some(error.to_string()),
    };
    let cell = |value: &Value| match value {
        Value::Bool(truth) => format!("{:.9e}", f64::from(*truth)),
        Value::Number(number) => format!("{:.9e}", number.as_f64().unwrap() + 0.0),
        other => other.to_string(),
    };
    let comparable = |rows: &Rows| {
        let mut rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
        if !ordered {
            rows.sort();
        }
        rows
    };
    (comparable(&got) != comparable(expected))
        .then(|| format!("got {}, expected {}", json!(got), json!(expected)))
}
