//! Builds that go wrong.

use std::process::Stdio;

use serde_json::json;

use super::shop::{BY_PRODUCT, Shop, column, records};
use crate::project::Run;
use crate::server::Service;

#[tokio::test]
async fn a_build_that_outgrows_the_budget_is_stopped_deleted_and_not_repeated() {
    let shop = Shop::new().await;
    shop.configure("denormalize: {every: never}\nrefresh: {every: never, batch_rows: 5000}");
    // A component is reckoned as a number, and these are long texts that do not compress.
    let text = ["0.1", "0.2", "0.3", "0.4", "0.5", "0.6"]
        .map(|more| format!("CAST(SQRT(amount * shop + clerk + {more}) AS TEXT)"));
    let sql = format!(
        "SELECT metric_time__day, product, MAX({}) FROM magic.sales GROUP BY 1, 2",
        text.join(" || ")
    );
    shop.ask(&[&sql], 6).await;
    let proposal = &shop.denormalize(&[])[0];
    let budget = format!("--budget={}B", proposal["bytes"].as_u64().unwrap() * 3 / 2);

    let Run { status, stdout, stderr } = shop.try_denormalize(&["--apply", &budget]);
    assert_eq!(
        (status, column(&records(&stdout), "action")),
        (Some(1), vec!["failed"]),
        "{stderr}"
    );
    assert!(stderr.contains("its build was stopped"), "{stderr}");
    assert_eq!((shop.tables(), shop.datasets().len()), (0, 0));
    assert_eq!(shop.denormalize(&["--apply", &budget]).len(), 0);

    let built = shop.denormalize(&["--apply"]);
    assert_eq!((column(&built, "action"), &built[0]["name"]), (vec!["built"], &proposal["name"]));
}

#[tokio::test]
async fn a_value_that_fails_on_events_which_its_query_left_out_holds_back_no_other() {
    let shop = Shop::new().await;
    let cast = "CAST(CASE WHEN clerk = 0 THEN 'none' ELSE CAST(clerk AS TEXT) END AS INT)";
    let sql = format!("SELECT {cast}, COUNT(*) FROM magic.sales WHERE clerk > 0 GROUP BY 1");
    shop.ask(&[&sql, BY_PRODUCT[0]], 6).await;
    let built = shop.denormalize(&["--apply"]);
    assert_eq!(built.len(), 1);
    assert_eq!(shop.source_of(shop.products())["name"], built[0]["name"]);
}

#[tokio::test]
async fn a_build_that_fails_says_why_and_is_not_tried_at_every_round() {
    let shop = Shop::new().await;
    shop.ask(&["SELECT metric_time__day, shop__town, AGG(orders) FROM magic.all"], 9).await;
    shop.project.load("s.shops", "shop,town\n1,4\n", &[]);
    assert!(shop.try_denormalize(&["--apply"]).refused().contains("shops"));
    // The same round went on to a rollup that holds the key, and so makes no join.
    let next = shop.denormalize(&["--apply"]);
    assert_eq!(
        (column(&next, "action"), &next[0]["values"]),
        (vec!["kept"], &json!(["sales.shop"]))
    );
}

#[tokio::test]
async fn rounds_that_race_or_were_interrupted_leave_one_dataset() {
    let shop = Shop::new().await;
    shop.ask(&BY_PRODUCT, 6).await;
    let start = |()| {
        let mut command = shop.project.command(&["denormalize", "--apply", "--format", "json"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let finish =
        |child: std::process::Child| records(&Run::from(child.wait_with_output().unwrap()).ok());
    let mut both = [(); 2].map(start).map(finish).concat();
    both.sort_by_key(|record| record["action"].to_string());
    assert_eq!((column(&both, "action"), shop.tables()), (vec!["built", "kept"], 1));

    // As a crash before the last step leaves it.
    shop.in_state("UPDATE noctua_registry SET stage = 'building'").await;
    assert_eq!(shop.source_of(shop.products())["kind"], "live");
    assert_eq!(column(&shop.denormalize(&["--apply"]), "action"), ["built"]);
    assert_eq!(shop.source_of(shop.products())["name"], both[0]["name"]);

    // With no history to go by, nothing is retired. Here the ingester's address is a rewriter's.
    let other = Service::start("noctua-rewriter", &shop.project, &[]);
    let alone =
        Service::start("noctua-auto-denormalizer", &shop.project, &["--ingester", &other.url]);
    let refusal = shop.try_denormalize(&["--apply", "--server", &alone.url]).refused();
    assert!(refusal.contains("cannot read query history"), "{refusal}");
    assert_eq!(shop.datasets().len(), 1);
}
