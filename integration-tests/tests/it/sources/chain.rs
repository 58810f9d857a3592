//! Rollup, then dimension set, then live, each completed with the events that it lacks.

use noctua_api::v1::RejectionKind::*;
use serde_json::{Value, json};

use super::{BY_COUNTRY, Shop, TOTAL, kinds, load_orders};

#[tokio::test]
async fn the_cheapest_that_fits_serves_and_explain_says_why_not_the_others() {
    let shop = Shop::new();
    let answer = shop.check(TOTAL, 31, "monthly").await;
    assert_eq!(answer.header.rejections, []);
    let explained = shop.explain(TOTAL).await;
    assert_eq!(kinds(&explained.rejections), [("daily", Costlier), ("wide", Outranked)]);
    assert_eq!((explained.sources, explained.pins), (answer.header.sources, answer.header.pins));

    // The rollup holds the customer's key, and joins the country.
    let joined = shop.ask(BY_COUNTRY).await;
    assert_eq!(joined.rows, json!([["FR", 7], ["JP", 8], [null, 16]]));
    assert_eq!(joined.served(), "daily");

    for (sql, reason) in [
        (format!("{TOTAL} WHERE channel = 'web'"), "does not hold orders.channel; add that"),
        ("SELECT AGG(typical) FROM magic.all".to_owned(), "a dimension set can serve it"),
        ("SELECT metric_time__hour, AGG(revenue) FROM magic.all".to_owned(), "a finer grain"),
        ("SELECT amount FROM magic.orders".to_owned(), "single events"),
    ] {
        let explained = shop.explain(&sql).await;
        assert_eq!(explained.sources[0].name(), "wide");
        assert_eq!(kinds(&explained.rejections), [("daily", Misfit), ("monthly", Misfit)]);
        assert!(explained.rejections[0].reason.contains(reason), "{:?}", explained.rejections);
    }
}

#[tokio::test]
async fn what_a_dataset_lacks_is_read_live() {
    let shop = Shop::new();
    let from = |source: &str, rest: &str| format!("{TOTAL} {rest} SETTINGS source = '{source}'");
    let ragged = "WHERE metric_time >= DATE '2024-01-10'";
    shop.check(&from("monthly", ragged), 30, "monthly + 01-10T00..02-01T00").await;
    let mid_month = format!("{TOTAL} {ragged} AND metric_time < DATE '2024-01-25'");
    shop.check(&mid_month, 2, "daily").await;
    assert_eq!(kinds(&shop.explain(&mid_month).await.rejections)[0], ("monthly", NothingStored));

    shop.order("2024-02-13T09:00:00Z,1,web,32\n");
    shop.check(&from("daily", ""), 63, "daily + 02-13T00..").await;
    shop.check(&from("wide", ""), 63, "wide + 02-13T09..").await;
    shop.check(&format!("{TOTAL} WHERE metric_time < DATE '2024-02-01'"), 3, "monthly").await;
    shop.refresh();

    shop.order("2024-01-20T09:00:00Z,1,web,64\n,2,app,128\n");
    shop.check(&from("daily", ""), 255, "daily + 01-20T00..01-21T00 + null").await;
    shop.refresh();
    shop.check(&from("daily", ""), 255, "daily").await;

    let restated = "2024-02-01T05:00:00Z,1,web,256\n";
    load_orders(&shop.project, restated, &["--mode", "replace-partitions"]);
    shop.check(&from("daily", ""), 255 - 4 + 256, "daily + 02-01T00..02-02T00").await;
}

#[tokio::test]
async fn the_live_part_counts_towards_a_rollups_work() {
    let shop = Shop::unbuilt("");
    shop.order(&"2024-02-12T09:00:00Z,9,web,0\n".repeat(100));
    shop.refresh();
    shop.check(TOTAL, 31, "monthly").await;
    shop.order("2024-02-13T09:00:00Z,1,web,32\n");
    shop.check(TOTAL, 63, "monthly + 02-01T00..").await;
    let restated = "2024-02-11T09:00:00Z,1,web,64\n";
    load_orders(&shop.project, restated, &["--mode", "replace-partitions"]);
    shop.check(TOTAL, 63 - 8 + 64, "daily + 02-11T00..02-12T00 + 02-13T00..").await;
}

#[tokio::test]
async fn late_events_are_read_from_their_own_files_alone() {
    let shop = Shop::new();
    let earlier =
        shop.project.path().join(".noctua/warehouse/shop/orders/data").read_dir().unwrap();
    let earlier: Vec<_> = earlier.map(|file| file.unwrap().path()).collect();
    shop.order("2024-01-05T11:00:00Z,3,web,32\n2024-02-01T01:00:00Z,1,app,64\n,2,app,128\n");
    earlier.iter().for_each(|file| std::fs::remove_file(file).unwrap());

    shop.check(TOTAL, 255, "monthly + .. + null").await;
    shop.check(
        &format!("{TOTAL} WHERE metric_time__month = '2024-02-01'"),
        92,
        "monthly + 02-01T00..03-01T00",
    )
    .await;
    let by_country = json!([["FR", 7 + 64 + 128], ["JP", 8 + 32], [null, 16]]);
    for source in ["daily", "wide"] {
        let answer = shop.ask(&format!("{BY_COUNTRY} SETTINGS source = '{source}'")).await;
        assert_eq!(answer.rows, by_country, "{source}");
    }
    // No other engine could find those files by a name.
    assert!(!shop.explain(TOTAL).await.sql.contains("appended"));
}

#[tokio::test]
async fn late_events_that_were_then_overwritten_do_not_count() {
    let shop = Shop::new();
    shop.order("2024-01-05T11:00:00Z,3,web,32\n2024-02-01T01:00:00Z,1,app,64\n");
    let restated = "2024-02-01T05:00:00Z,1,web,128\n";
    load_orders(&shop.project, restated, &["--mode", "replace-partitions"]);
    for source in ["monthly", "daily", "wide"] {
        let answer = shop.ask(&format!("{TOTAL} SETTINGS source = '{source}'")).await;
        assert_eq!(answer.rows, json!([[31 - 4 + 32 + 128]]), "{source}");
    }
}

#[tokio::test]
async fn a_query_that_was_asked_before_sees_its_tables_new_columns() {
    let shop = Shop::unbuilt("");
    let sql = "SELECT * FROM shop.customers WHERE id = 3";
    assert_eq!(shop.ask(sql).await.rows, json!([[3, "JP"]]));
    shop.project.load("shop.customers", "id,city,age\n3,Nara,40\n", &["--mode", "replace"]);
    assert_eq!(shop.ask(sql).await.rows, json!([[3, "Nara", 40]]));
}

#[tokio::test]
async fn a_rollup_serves_another_zone_only_where_its_buckets_do_not_matter() {
    let shop = Shop::new();
    let zone = "SETTINGS time_zone = 'America/New_York'";
    let by_month =
        format!("SELECT metric_time__month, AGG(revenue) FROM magic.all ORDER BY 1 {zone}");
    let answer = shop.ask(&by_month).await;
    assert_eq!(answer.rows, json!([["2024-01-01", 7], ["2024-02-01", 24]]));
    assert_eq!(answer.served(), "wide");
    let rejections = shop.explain(&by_month).await.rejections;
    assert_eq!(kinds(&rejections), [("daily", TimeZone), ("monthly", TimeZone)]);

    let since = "WHERE metric_time >= DATE '2024-02-01'";
    shop.check(&format!("{TOTAL} {since} {zone}, source = 'daily'"), 24, "daily").await;
    let until = "WHERE metric_time < DATE '2024-02-12'";
    let hybrid = "daily + 02-12T00..02-12T05";
    shop.order("2024-02-12T03:00:00Z,1,web,32\n");
    shop.refresh();
    shop.check(&format!("{TOTAL} {until} {zone}, source = 'daily'"), 47, hybrid).await;
}

#[test]
fn the_cli_says_what_served() {
    let shop = Shop::new();
    shop.order("2024-02-13T09:00:00Z,1,web,32\n");
    let told = "source orders: rollup daily, and live events from 2024-02-13T00:00:00Z on\n";
    let run = shop.project.run(&["query", BY_COUNTRY, "--format", "csv"]);
    assert_eq!(run.stderr, told);
    assert_eq!(run.ok().lines().collect::<Vec<_>>()[1..], ["FR,39", "JP,8", ",16"]);
    let explained = shop.project.run(&["explain", BY_COUNTRY]).ok();
    assert!(explained.starts_with(&format!("-- {told}-- not monthly: it does not hold")));

    let answer = shop.project.query(BY_COUNTRY);
    let hybrid = json!({
        "event_source": "orders", "kind": "rollup", "name": "daily", "hybrid": true,
        "live": [{"start": "2024-02-13T00:00:00Z", "end": null}], "live_nulls": false,
    });
    assert_eq!(answer["sources"], json!([hybrid]));
    let tables = answer["tables"].as_array().unwrap();
    assert!(tables.len() == 3 && tables.iter().all(|table| table["snapshot_id"].is_string()));

    // Two scans of one source, served differently.
    let both = shop.project.query(&format!("{TOTAL} UNION ALL SELECT AGG(typical) FROM magic.all"));
    let [source] = &both["sources"].as_array().unwrap()[..] else { panic!("{both}") };
    let scans = source["scans"].as_array().unwrap().iter().map(|scan| scan["kind"].clone());
    assert_eq!(source["name"], "wide");
    assert_eq!(scans.collect::<Value>(), json!(["rollup", "dimension_set"]));
}
