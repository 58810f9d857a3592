//! `source`, `hybrid_denormalization`, `watermark` and `max_staleness`.

use std::time::Duration;

use noctua_api::ErrorKind;
use noctua_api::v1::RejectionKind::*;
use serde_json::json;

use super::{BY_COUNTRY, Shop, TOTAL, kinds};
use crate::server::eventually;

const NET: &str = "SELECT AGG(revenue) + AGG(refunded) FROM magic.all";

#[tokio::test]
async fn a_tier_binds_every_event_source_and_a_name_only_its_own() {
    let shop = Shop::new();
    let from = |sql, source| format!("{sql} SETTINGS source = '{source}'");
    shop.check(&from(TOTAL, "live"), 31, "live").await;
    shop.check(&from(TOTAL, "dimension_set"), 31, "wide").await;
    shop.check(&from(NET, "daily"), 331, "daily, live").await;
    let rejections = shop.explain(&from(TOTAL, "daily")).await.rejections;
    assert_eq!(kinds(&rejections), [("monthly", NotAsked), ("wide", NotAsked)]);

    for (sql, source, reason) in [
        (NET, "rollup", "event source `refunds` has no rollup"),
        (BY_COUNTRY, "monthly", "`monthly`: it does not hold customer.country"),
        (TOTAL, "dialy", "did you mean `daily`?"),
    ] {
        let error = shop.server.refusal(&from(sql, source)).await;
        assert_eq!(error.kind, ErrorKind::NoSource);
        assert!(format!("{error:?}").contains(reason), "{error:?}");
    }
}

#[tokio::test]
async fn without_hybrids_only_a_dataset_that_needs_no_live_part_serves() {
    let shop = Shop::new();
    let whole = |sql: &str| format!("{sql} SETTINGS hybrid_denormalization = false");
    shop.check(&whole(TOTAL), 31, "monthly").await;
    shop.order("2024-02-13T09:00:00Z,1,web,32\n");
    shop.check(&whole(TOTAL), 63, "live").await;
    shop.check(&whole(&format!("{TOTAL} WHERE metric_time < '2024-02-12'")), 15, "daily").await;
    let error = shop.server.refusal(&format!("{}, source = 'daily'", whole(TOTAL))).await;
    assert!(error.message.contains("events from 2024-02-13T00:00:00Z on"), "{error}");
}

#[tokio::test]
async fn the_watermark_is_the_oldest_whichever_source_serves() {
    let shop = Shop::unbuilt("");
    let cut = async |sql: &str, settings: &str, expected: i64| {
        let answer = shop.ask(&format!("{sql} SETTINGS watermark = {settings}")).await;
        assert_eq!(answer.rows, json!([[expected]]), "{settings}");
        answer.header.watermark.unwrap()
    };
    assert_eq!(cut(TOTAL, "true", 31).await, "2024-02-13T00:00:00Z");
    assert_eq!(cut(TOTAL, "true, time_zone = 'Asia/Tokyo'", 31).await, "2024-02-12T15:00:00Z");
    assert_eq!(cut(NET, "true", 303).await, "2024-02-01T00:00:00Z");
    assert_eq!(cut(TOTAL, "TIMESTAMP '2024-01-20 02:30'", 1).await, "2024-01-20T02:30:00Z");
    assert_eq!(shop.ask(TOTAL).await.header.watermark, None);

    shop.project.run(&["refresh", "monthly"]).ok();
    shop.order("2024-02-13T09:00:00Z,1,web,32\n");
    shop.project.run(&["refresh", "daily", "wide"]).ok();
    for source in ["auto", "live", "wide", "monthly"] {
        let settings = format!("true, source = '{source}'");
        assert_eq!(cut(TOTAL, &settings, 31).await, "2024-02-13T00:00:00Z");
    }
    // The rollup that lags cannot serve this one, so it does not hold it back.
    let web = format!("{TOTAL} WHERE channel = 'web'");
    assert_eq!(cut(&web, "true", 45).await, "2024-02-14T00:00:00Z");

    shop.order("2200-01-01T00:00:00Z,1,web,64\n");
    shop.refresh();
    assert!(cut(TOTAL, "true", 63).await.as_str() < "2200");
}

#[tokio::test]
async fn max_staleness_is_reported_and_runs_out() {
    let shop = Shop::new();
    let within = |sql: &str, age: &str| format!("{sql} SETTINGS max_staleness = INTERVAL '{age}'");
    let fresh = shop.check(&within(TOTAL, "1 day"), 31, "monthly").await;
    assert_eq!(fresh.header.sources[0].stale_since, None);

    shop.project.load("shop.customers", "id,country\n9,BR\n", &[]);
    let nowhere = format!("{TOTAL} WHERE @customer.country IS NULL AND channel = 'app'");
    let stale = shop.check(&within(&nowhere, "1 day"), 16, "wide").await;
    assert!(stale.header.sources[0].stale_since.is_some());
    let exact = shop.ask(&nowhere).await;
    assert_eq!((&exact.rows, &*exact.served()), (&json!([[null]]), "live"));
    assert_eq!(kinds(&exact.header.rejections), [("wide", InputChanged)]);

    // The pins stay the same, and only time passes: the cache must not keep the stale answer alive.
    shop.order("2024-01-05T09:00:00Z,1,web,32\n");
    shop.check(&within(TOTAL, "1 day"), 31, "monthly").await;
    let soon = within(&format!("{TOTAL} WHERE metric_time IS NOT NULL"), "2 seconds");
    let soon = format!("{soon}, source = 'daily'");
    eventually("the staleness runs out", async || {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let answer = shop.ask(&soon).await;
        let is_stale = answer.header.sources[0].stale_since.is_some();
        assert_eq!(answer.rows, json!([[if is_stale { 31 } else { 63 }]]));
        !is_stale
    })
    .await;
}
