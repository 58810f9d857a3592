//! `noctua refresh` and `noctua list datasets`, and servers that refresh unasked.

use serde_json::{Map, Value, json};

use crate::project::Project;
use crate::server::{Service, eventually};

const MODEL: &str = "
event_sources:
  - {name: sales, table: s.sales, time: sold_on, entities: {shop: shop}}
dimension_sources:
  - {name: shops, table: s.shops, entity: shop, key: shop, dimensions: {town: town}}
metrics:
  - {name: revenue, source: sales, sql: SUM(amount)}
rollups:
  - {name: by_town, source: sales, grain: day, dimensions: [shop__town], metrics: [revenue]}
  - {name: monthly, source: sales, grain: month, metrics: [revenue]}
";

const BY_TOWN: &str = "SELECT shop__town, AGG(revenue) FROM magic.all ORDER BY 1
    SETTINGS source = 'by_town', hybrid_denormalization = false";

fn shop() -> Project {
    let project = Project::new();
    project.write("model/shop.yaml", MODEL);
    project.load("s.shops", "shop,town\n1,Lyon\n2,Oslo\n", &[]);
    let sales = "sold_on,shop,amount\n2024-01-01,1,1\n2024-01-02,2,2\n2024-01-03,1,4\n";
    project.load("s.sales", sales, &["--partition-by", "day(sold_on)"]);
    project
}

fn sell(project: &Project, row: &str) {
    project.load("s.sales", &format!("sold_on,shop,amount\n{row}\n"), &[]);
}

/// A dataset's row of `list datasets`, by column.
fn status(project: &Project, name: &str) -> Value {
    let listed = project.run(&["list", "datasets", "--format", "json"]).ok();
    let listed: Value = serde_json::from_str(&listed).unwrap();
    let row = listed["rows"].as_array().unwrap().iter().find(|row| row[0] == name).unwrap();
    let columns = listed["columns"].as_array().unwrap().iter();
    let cells = columns.zip(row.as_array().unwrap());
    cells
        .map(|(name, cell)| (name.as_str().unwrap().into(), cell.clone()))
        .collect::<Map<_, _>>()
        .into()
}

#[test]
fn a_refresh_tells_its_progress_and_the_list_tells_how_each_dataset_stands() {
    let project = shop();
    assert_eq!(status(&project, "by_town")["state"], "not_built");
    let built = project.shell("NOCTUA_REFRESH_BATCH_ROWS=2 noctua refresh BY_TOWN by_town").ok();
    assert_eq!(built, "by_town: building, 2 of 3 rows done\nby_town: built; wrote 3 rows\n");
    let fresh = status(&project, "by_town");
    assert_eq!((&fresh["state"], &fresh["rows"]), (&json!("fresh"), &json!(3)));
    assert_eq!(fresh["watermark"], "2024-01-04");
    assert!(fresh["bytes"].as_u64().unwrap() > 0 && fresh["refreshed_at"].is_string());

    sell(&project, "2024-01-02,1,8");
    let behind = status(&project, "by_town");
    assert_eq!(behind["state"], "behind");
    assert_eq!(behind["reason"], "events changed in 2024-01-02");
    assert!(behind["stale_since"].is_string());

    project.load("s.shops", "shop,town\n2,Bergen\n", &[]);
    let failed = project.run(&["refresh"]);
    assert_eq!(failed.stdout, "by_town: failed\nmonthly: built; wrote 1 row\n");
    assert!(failed.status == Some(1) && failed.stderr.contains("shop = 2"), "{failed:?}");
    let outdated = status(&project, "by_town");
    assert_eq!(outdated["state"], "outdated");
    assert!(outdated["failure"].as_str().unwrap().contains("duplicate key"));

    project.load("s.shops", "shop,town\n1,Lyon\n2,Bergen\n", &["--mode", "replace"]);
    project.run(&["refresh"]).ok();
    assert_eq!(project.rows(BY_TOWN), json!([["Bergen", 2], ["Lyon", 13]]));
    let again = project.run(&["refresh", "monthly", "--full"]).ok();
    assert_eq!(again, "monthly: built again; wrote 1 row in place of 1\n");
    assert!(project.run(&["refresh", "montly"]).refused().contains("did you mean `monthly`?"));
}

#[test]
fn a_dataset_that_does_not_fit_its_tables_holds_back_no_other() {
    let project = shop();
    project.write("model/shop.yaml", MODEL.replace("s.shops", "s.shoops"));
    let invalid = status(&project, "by_town");
    assert_eq!(invalid["state"], "invalid");
    assert!(invalid["reason"].as_str().unwrap().contains("did you mean s.shops?"));
    assert_eq!(project.run(&["refresh"]).status, Some(1));
    assert_eq!(status(&project, "monthly")["state"], "fresh");
}

#[tokio::test]
async fn replicas_follow_the_tables_and_the_model_unasked() {
    let project = shop();
    project.write("noctua.yaml", "refresh: {every: 100ms, retire_after: 4s}");
    let up = Service::up(&project);
    let replica = Service::start("noctua-auto-denormalizer", &project, &[]);
    let is_fresh = async || status(&project, "by_town")["state"] == "fresh";
    eventually("it is built", is_fresh).await;
    sell(&project, "2024-01-02,1,8");
    eventually("it has caught up", is_fresh).await;
    assert_eq!(up.rows(BY_TOWN).await, json!([["Lyon", 13], ["Oslo", 2]]));
    let asked = project.run(&["refresh", "by_town", "--server", &replica.url]).ok();
    assert_eq!(asked, "by_town: up to date\n");

    let table = status(&project, "by_town")["table"].take();
    let old_rows = format!("SELECT * FROM {}", table.as_str().unwrap());
    project.write("model/shop.yaml", MODEL.replace("grain: day", "grain: year"));
    eventually("the new definition is built", is_fresh).await;
    let is_gone = async || project.run(&["query", &old_rows]).stderr.contains("no table");
    eventually("the old table is deleted", is_gone).await;
}
