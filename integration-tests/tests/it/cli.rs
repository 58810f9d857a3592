//! The command line's contract: its inputs, outputs, errors and exit statuses.

use std::io;

use serde_json::{Value, json};

use crate::project::{Project, Run};
use crate::server::Service;

const BY_COUNTRY: &str = "SELECT @customer.country, AGG(revenue) FROM magic.all ORDER BY 1";
const BY_COUNTRY_CSV: &str = "customer__country,revenue\nFrance,460\nJapan,80\n";

/// The starter project, with its tables loaded.
fn shop() -> Project {
    let project = Project::new();
    project.run(&["init"]).ok();
    project.run(&["load", "shop.orders", "data/orders.csv"]).ok();
    project.run(&["load", "shop.customers", "data/customers.csv"]).ok();
    project
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "expected {words:?} in:\n{text}");
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn json_is_one_object_with_the_sources() {
    let run = shop().run(&["query", BY_COUNTRY, "--format", "json"]);
    assert_eq!(run.stderr, "");
    let expected = json!({
        "columns": ["customer__country", "revenue"],
        "rows": [["France", 460], ["Japan", 80]],
        "watermark": null,
        "sources": [{"event_source": "orders", "kind": "live", "name": null, "hybrid": false}],
        "rejected": [],
        "tables": ["shop.customers", "shop.orders"],
        "cached": false,
    });
    let mut answer = parse(&run.ok());
    for table in answer["tables"].as_array_mut().unwrap() {
        assert!(table["snapshot_id"].as_str().unwrap().parse::<i64>().is_ok());
        *table = table["table"].take();
    }
    assert_eq!(answer, expected);
}

#[test]
fn values_come_out_as_they_went_in() {
    let project = Project::new();
    let csv = "id,price,at,day,note\n\
               9007199254740993,12345678901234567890.12,2025-03-01T08:30:00+00:00,2025-03-01,\"\"\n\
               9007199254740995,-0.50,,,\n";
    project.load("a.b", csv, &["--types", "price=DECIMAL(30,2)"]);
    let query =
        |format| project.run(&["query", "SELECT * FROM a.b ORDER BY id", "--format", format]);
    assert_eq!(query("csv").ok(), csv);
    let rows = [
        r#"[9007199254740993, 12345678901234567890.12, "2025-03-01T08:30:00+00:00", "2025-03-01", ""]"#,
        "[9007199254740995, -0.50, null, null, null]",
    ];
    assert_mentions(&query("json").ok(), &rows);
}

#[test]
fn sql_is_read_from_an_argument_or_stdin_however_it_was_saved() {
    let project = shop();
    let saved = format!("\u{feff}-- by country\r\n{BY_COUNTRY};\r\n");
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let runs = [
        project.run(&["query", &format!("-- by country\n{BY_COUNTRY}"), "--format", "csv"]),
        project.pipe(&["query", "-", "--format", "csv"], BY_COUNTRY),
        project.pipe(&["query", "--format", "CSV"], &saved),
        project.pipe(&["query", "--format", "csv"], utf16),
    ];
    for run in runs {
        assert_eq!(run.ok(), BY_COUNTRY_CSV);
    }
    assert_mentions(&project.pipe(&["query"], b"SELECT 'caf\xe9'").refused(), &["UTF-8"]);
    assert_mentions(&project.pipe(&["query"], " ".repeat(2 << 20)).refused(), &["1 MiB"]);
}

#[test]
fn a_query_error_points_at_the_place_and_suggests_a_name() {
    let project = shop();
    let run = project.run(&["query", "SELECT status,\n  AGG(revenu)\nFROM magic.all"]);
    assert_eq!(run.stdout, "");
    let error = run.refused();
    assert_mentions(&error, &["[query:2:7]", "AGG(revenu)\n   ·       ──────\n", "`revenue`"]);
    assert!(!error.contains('\x1b'));

    let values = "'open', ".repeat(10_000);
    let huge = format!("SELECT AGG(orders) FROM magic.all WHERE status IN ({values} statu)");
    let error = project.pipe(&["query"], huge).refused();
    assert!(error.len() < 1000 && error.contains("statu)"), "{error}");
}

#[test]
fn settings_reach_the_query() {
    let project = shop();
    let with = |setting| project.run(&["query", BY_COUNTRY, "--format", "csv", "--set", setting]);
    assert_eq!(with("source='live'").ok(), BY_COUNTRY_CSV);
    assert_mentions(&with("source=rollup").refused(), &["rollup"]);
    assert_mentions(&with("sorce=live").refused(), &["sorce", "source"]);
}

#[test]
fn wrong_usage_exits_with_2() {
    let project = Project::new();
    let server = ["--server", "http://127.0.0.1:7420"];
    let wrong: [&[&str]; 9] = [
        &["qurey"],
        &["query", "--formt"],
        &["query", "SELECT 1", "--format", "xml"],
        &["query", "SELECT 1", "--set", "source"],
        &["explain", "SELECT 1", "--dialect", "klingon"],
        &["load", "a.b"],
        &["load", "a.b", "b.csv", "--mode", "merge"],
        &["load", "a.b", "b.csv", server[0], server[1]],
        &["init", server[0], server[1]],
    ];
    for args in wrong {
        let run = project.run(args);
        assert_eq!((run.status, run.stdout.as_str()), (Some(2), ""), "{args:?}");
        assert_mentions(&run.stderr, &["error"]);
    }
}

#[test]
fn a_folder_that_is_no_project_is_refused_and_left_empty() {
    let project = Project::new();
    for args in [&["query", "SELECT 1"][..], &["validate"], &["list", "metrics"]] {
        assert_mentions(&project.run(args).refused(), &["no project", "noctua init"]);
    }
    assert_eq!(project.shell("ls -A").ok(), "");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let project = shop();
    let commands: [&[&str]; 6] = [
        &["query", BY_COUNTRY],
        &["explain", BY_COUNTRY],
        &["list", "metrics"],
        &["validate"],
        &["schema"],
        &["completions", "bash"],
    ];
    let closed = || io::pipe().unwrap().1;
    for args in commands {
        let run = Run::from(project.command(args).stdout(closed()).output().unwrap());
        assert_eq!((run.status, run.stderr.as_str()), (Some(0), ""), "{args:?}");
    }
    let refused = project.command(&["query", "SELEC"]).stderr(closed()).status().unwrap();
    assert_eq!(refused.code(), Some(1));
}

#[test]
fn a_long_answer_is_whole_or_visibly_not() {
    let project = Project::new();
    let numbers: String = (0..50_000).map(|n| format!("{n}\n")).collect();
    project.load("a.b", &format!("n\n{numbers}oops\n"), &["--types", "n=TEXT"]);
    assert_eq!(project.rows("SELECT n FROM a.b").as_array().unwrap().len(), 50_001);

    let failing = ["query", "SELECT CAST(n AS BIGINT) FROM a.b", "--format", "json"];
    assert_eq!(project.run(&failing).stdout, "", "an answer small enough to keep is held back");
    let run = project.run(&[&failing[..], &["--set", "cache=false"]].concat());
    assert!(run.stdout.starts_with("{\"columns\""), "the first rows were not streamed");
    assert!(serde_json::from_str::<Value>(&run.stdout).is_err());
    assert_mentions(&run.refused(), &["oops"]);
}

#[test]
fn load_has_three_modes_and_a_failure_changes_nothing() {
    let project = Project::new();
    let rows = || project.rows("SELECT k, n FROM a.b ORDER BY n");
    project.load("a.b", "k,n\nx,1\ny,2\n", &["--partition-by", "k"]);
    project.load("a.b", "k,n\nx,3\nNA,4\n", &["--null", "NA"]);
    assert_eq!(rows(), json!([["x", 1], ["y", 2], ["x", 3], [null, 4]]));
    project.load("a.b", "k,n\nx,5\n", &["--mode", "replace-partitions"]);
    assert_eq!(rows(), json!([["y", 2], [null, 4], ["x", 5]]));
    project.load("a.b", "k,n\nz,6\n", &["--mode", "replace"]);
    project.write("bad.csv", "k,n\nz,7\nz,eight\n");
    assert_mentions(
        &project.run(&["load", "a.b", "bad.csv"]).refused(),
        &["bad.csv", "3", "eight"],
    );
    assert_eq!(rows(), json!([["z", 6]]));
}

#[test]
fn validate_shows_every_fault_in_its_line() {
    let project = shop();
    assert_mentions(&project.run(&["validate"]).ok(), &["valid", "3 metrics"]);
    project.write(
        "model/more.yaml",
        "metrics:\n  - {name: a, source: orders, sql: SUM(amont)}\n  - {name: b, sql: AGG(revenu)}\n",
    );
    let faults = project.run(&["validate"]).refused();
    let words = ["more.yaml:2:", "SUM(amont)", "`amount`", "more.yaml:3:", "`revenue`", "2 faults"];
    assert_mentions(&faults, &words);
    assert_mentions(&project.run(&["query", BY_COUNTRY]).refused(), &["more.yaml:3:", "`revenue`"]);
    assert_mentions(&project.run(&["up", "--listen", "127.0.0.1:0"]).refused(), &["more.yaml:3:"]);
}

#[test]
fn validate_reads_the_data_only_when_asked() {
    let project = shop();
    project.load("shop.customers", "customer_id,country\n2,Peru\n", &[]);
    project.run(&["validate"]).ok();
    assert_mentions(
        &project.run(&["validate", "--data"]).refused(),
        &["customers", "customer_id = 2"],
    );
}

#[test]
fn list_gives_the_catalogue() {
    let project = shop();
    let rows = |kind| parse(&project.run(&["list", kind, "--format", "json"]).ok())["rows"].take();
    let average = json!([
        "average_order",
        ["orders"],
        "Revenue for each order.",
        null,
        "AGG(revenue) / AGG(orders)"
    ]);
    assert!(rows("metrics").as_array().unwrap().contains(&average));
    let country = json!(["customer__country", ["orders"], null, null]);
    assert!(rows("dimensions").as_array().unwrap().contains(&country));
}

#[test]
fn explain_says_the_same_as_text_and_as_json() {
    let project = shop();
    let explain = |flags: &[&str]| project.run(&[&["explain", BY_COUNTRY], flags].concat()).ok();
    let plan = parse(&explain(&["--steps", "--format", "json", "--dialect", "datafusion"]));
    assert_eq!(
        (&plan["dialect"], &plan["sources"][0]["kind"]),
        (&json!("datafusion"), &json!("live"))
    );
    let (sql, steps) = (plan["sql"].as_str().unwrap(), plan["steps"].as_array().unwrap());
    assert!(!sql.contains("magic") && steps.len() > 1 && steps.last().unwrap()["sql"] == sql);

    let snapshot = plan["tables"][0]["snapshot_id"].as_str().unwrap();
    assert_mentions(&explain(&[]), &["-- source orders: live, from shop.orders\n", snapshot, sql]);
    let text = explain(&["--steps"]);
    for step in steps {
        assert_mentions(&text, &[step["rule"].as_str().unwrap(), step["sql"].as_str().unwrap()]);
    }
}

#[test]
fn commands_work_through_a_server_from_any_folder() {
    let (served, elsewhere) = (shop(), Project::new());
    let up = Service::up(&served);
    let url = &up.url.clone();
    let remote = |args: &str| elsewhere.shell(&format!("noctua --server {url} {args}"));

    assert_eq!(remote(&format!("query '{BY_COUNTRY}' --format csv")).ok(), BY_COUNTRY_CSV);
    assert_eq!(remote("list metrics").ok(), served.run(&["list", "metrics"]).ok());
    assert_mentions(&remote("validate --data").ok(), &["the server's model is valid"]);
    assert_eq!(elsewhere.shell("ls -A").ok(), "");
    elsewhere.write("model/draft.yaml", "metrcs: []\n");
    assert_mentions(&remote("validate").stdout, &["draft.yaml:1:1", "`metrics`"]);

    drop(up);
    assert_mentions(&elsewhere.run(&["list", "metrics", "--server", url]).refused(), &[url]);
}

#[test]
fn completions_work_in_bash() {
    let script = r#"source <(noctua completions bash); set +eu
                    COMP_WORDS=(noctua explain --ste); COMP_CWORD=2
                    _noctua noctua --ste explain; echo "${COMPREPLY[@]}""#;
    assert_eq!(Project::new().shell(script).ok(), "--steps\n");
}
