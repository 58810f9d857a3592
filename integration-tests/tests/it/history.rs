//! What the gateway records of queries, as `noctua history` shows it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::project::Project;
use crate::server::{Service, eventually, query};

const MODEL: &str = "\
event_sources:
  - {name: orders, table: shop.orders, time: day, entities: {customer: customer_id}, dimensions: {shop: shop}}
  - {name: visits, table: shop.orders, time: day}
dimension_sources:
  - {name: customers, table: shop.customers, entity: customer, key: id, dimensions: {country: country}}
metrics:
  - {name: orders, source: orders, sql: COUNT(*)}
  - {name: largest, source: orders, sql: MAX(amount)}
  - {name: visits, source: visits, sql: COUNT(*)}
rollups:
  - {name: daily, source: orders, grain: day, dimensions: [shop], metrics: [orders]}
";

const HEADER: &str = "day,customer_id,shop,amount\n";
const ENDLESS: &str = "SELECT MAX((a.n * b.n + c.n * d.n) % 7) FROM shop.numbers a
    CROSS JOIN shop.numbers b CROSS JOIN shop.numbers c CROSS JOIN shop.numbers d";

fn shop() -> Project {
    let project = Project::new();
    project.write("model/shop.yaml", MODEL);
    project.load("shop.orders", &format!("{HEADER}2024-01-05,1,a,10\n2024-02-06,2,a,20\n"), &[]);
    project.load("shop.customers", "id,country\n1,FR\n2,JP\n", &[]);
    project
}

fn history(project: &Project, args: &[&str]) -> Vec<Value> {
    let lines = project.run(&[&["history", "--format", "json"], args].concat()).ok();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn field(events: &[Value], pointer: &str) -> Value {
    events.iter().map(|event| event.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn a_one_shot_query_leaves_all_that_it_asked_for() {
    let project = shop();
    let sql = |since: &str, shop: &str| {
        format!(
            "SELECT metric_time__month, @customer.country, AGG(orders), AGG(largest) FROM magic.all \
             WHERE metric_time >= DATE '{since}' AND shop = '{shop}'"
        )
    };
    let first = sql("2024-01-01", "a");
    assert!(
        project.command(&["query", &first]).env("USER", "Åsa").output().unwrap().status.success()
    );
    project.query(&sql("2024-02-01", "b"));
    project.query("SELECT AGG(orders), AGG(visits) FROM magic.all");
    project.run(&["explain", &first]).ok();
    // They did not leave it all to the next command.
    assert!(project.path().join(".noctua/state.db").exists());

    let events = history(&project, &[]);
    assert_eq!(field(&events, "/rows"), json!([2, 0, 1]));
    let event = &events[0];
    assert_eq!([&event["caller"], &event["sql"], &event["outcome"]], ["Åsa", &first, "answered"]);
    assert!(event["bytes"].as_u64() > Some(0) && event["seconds"].as_f64() > Some(0.0));
    let scan = json!({
        "event_source": "orders",
        "metrics": ["largest", "orders"],
        "components": ["COUNT(*)", "MAX(orders.amount)"],
        "dimensions": ["customer.country"],
        "filters": ["orders.shop"],
        "grain": "month",
        "time_zone": "UTC",
        "time_ranges": [{"start": "2024-01-01", "end": null}],
        "joins": ["customer"],
        "served_by": {"kind": "live", "name": null, "table": null, "hybrid": false, "forced": false},
    });
    assert_eq!(event["scans"], json!([scan]));
    assert_eq!(event["fingerprint"], events[1]["fingerprint"]);
    assert_ne!(event["fingerprint"], events[2]["fingerprint"]);
    let scans = events[2]["scans"].as_array().unwrap();
    assert_eq!(field(scans, "/metrics"), json!([["orders"], ["visits"]]));
}

#[test]
fn an_event_names_what_served_each_scan() {
    let project = shop();
    project.run(&["refresh"]).ok();
    project.query("SELECT AGG(orders), AGG(visits) FROM magic.all");
    project.query("SELECT AGG(orders) FROM magic.all SETTINGS source = 'live'");
    project.load("shop.orders", &format!("{HEADER}2024-03-07,1,b,40\n"), &[]);
    project.query("SELECT AGG(orders) FROM magic.all");
    project
        .run(&["query", "SELECT AGG(largest) FROM magic.all SETTINGS source = 'daily'"])
        .refused();

    let events = history(&project, &[]);
    let served = |name| field(&events, &format!("/scans/0/served_by/{name}"));
    assert_eq!(served("name"), json!(["daily", null, "daily", null]));
    assert_eq!(served("kind"), json!(["rollup", "live", "rollup", null]));
    assert_eq!(served("hybrid"), json!([false, false, true, null]));
    assert_eq!(served("forced"), json!([false, true, false, null]));
    assert_eq!(events[0]["scans"][1]["served_by"]["kind"], "live");
    assert_eq!(
        [&events[3]["error"]["kind"], &events[3]["scans"][0]["metrics"][0]],
        ["no_source", "largest"]
    );

    let latest = project.run(&["history", "--dataset", "daily", "-n", "1", "--since", "1h"]).ok();
    assert!(latest.lines().count() == 2 && latest.contains("daily + live"), "{latest}");
}

#[tokio::test]
async fn every_way_that_a_query_ends_is_recorded() {
    let project = shop();
    let numbers: String = (1..=10_000).map(|n| format!("{n}\n")).collect();
    project.load("shop.numbers", &format!("n\n{numbers}"), &[]);
    let up = Service::up(&project);
    let trace = "4bf92f3577b34da6a3ce929d0e0e4736";

    let mut traced = tonic::Request::new(query("SELECT n FROM shop.numbers"));
    let parent = format!("00-{trace}-00f067aa0ba902b7-01");
    traced.metadata_mut().insert("traceparent", parent.parse().unwrap());
    up.answer(traced).await.unwrap();
    up.answer(query("SELECT n FROM shop.numbers")).await.unwrap();
    up.refusal("SELECT \u{1b}[2J\0").await;
    up.refusal("SELECT CAST(shop AS INTEGER) FROM shop.orders SETTINGS cache = false").await;
    up.refusal(&" ".repeat(2 << 20)).await;
    // Uncached, the header comes before the rows are computed.
    let endless = || tonic::Request::new(query(&format!("{ENDLESS} SETTINGS cache = false")));
    let mut hurried = endless();
    hurried.set_timeout(Duration::from_secs(3));
    up.answer(hurried).await.unwrap_err();
    drop(up.client().query(endless()).await.unwrap());

    let recorded = || history(&project, &["--server", &up.url]);
    eventually("all are recorded", async || recorded().len() == 7).await;
    let events = recorded();
    assert_eq!(
        field(&events, "/outcome"),
        json!(["answered", "cached", "failed", "failed", "failed", "failed", "cancelled"])
    );
    assert_eq!(
        field(&events[2..6], "/error/kind"),
        json!(["syntax", "execution", "limit", "deadline"])
    );
    assert_eq!(field(&events[..2], "/rows"), json!([10_000, 10_000]));
    assert_eq!([&events[0]["trace_id"], &events[0]["caller"]], [trace, "127.0.0.1"]);
    assert_ne!(events[1]["trace_id"], trace);
    assert_eq!((&events[1]["bytes"], &events[4]["truncated"]), (&json!(0), &json!(true)));
    assert!(!project.run(&["history"]).ok().contains(['\u{1b}', '\0']));
}

#[test]
fn following_shows_the_latest_then_each_new_query_and_resumes_from_a_cursor() {
    let project = shop();
    let follow = |args: &[&str], meanwhile: &[&str], count: usize| {
        let mut command =
            project.command(&[&["history", "--format", "json", "wanted"], args].concat());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
        let mut events = vec![next()];
        meanwhile.iter().for_each(|sql| drop(project.query(sql)));
        events.extend((1..count).map(|_| next()));
        child.kill().unwrap();
        child.wait().unwrap();
        events
    };
    let wanted = [1, 2, 3, 4].map(|n| format!("SELECT {n} AS wanted"));
    project.query(&wanted[0]);
    project.query(&wanted[1]);
    let events = follow(&["--follow", "-n", "1"], &["SELECT 0", &wanted[2]], 2);
    assert_eq!(field(&events, "/sql"), json!(wanted[1..3]));

    project.query(&wanted[3]);
    let resumed = follow(&["--cursor", events[0]["cursor"].as_str().unwrap()], &[], 2);
    assert_eq!(field(&resumed, "/sql"), json!(wanted[2..]));
    assert!(project.run(&["history", "--cursor", "7"]).refused().contains("not a cursor"));
}

#[tokio::test]
async fn queries_are_answered_and_kept_while_history_cannot_take_them() {
    let project = shop();
    project.write("noctua.yaml", "state: {uri: 'sqlite:noctua.yaml/state.db'}");
    assert_eq!(project.rows("SELECT 1"), json!([[1]]));
    assert!(project.run(&["history"]).refused().contains("cannot open the state database"));

    let rewriter = Service::start("noctua-rewriter", &project, &[]);
    let selector = Service::start("noctua-source-selector", &project, &[]);
    let mut gateway = Service::gateway(&project, &rewriter.url, &selector.url);
    assert_eq!(gateway.rows("SELECT 2").await, json!([[2]]));
    assert!(Command::new("kill").arg(gateway.process.id().to_string()).status().unwrap().success());
    eventually("it has stopped", async || gateway.process.try_wait().unwrap().is_some()).await;

    project.write("noctua.yaml", "");
    assert_eq!(field(&history(&project, &[]), "/sql"), json!(["SELECT 1", "SELECT 2"]));
}
