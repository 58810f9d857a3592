//! The result cache: never stale, bounded, and one run for identical queries.

use futures::future::join_all;
use serde_json::json;

use super::{BY_COUNTRY, MODEL, Shop, TOTAL};
use crate::server::eventually;

impl Shop {
    async fn is_cached(&self, sql: &str) -> bool {
        self.ask(sql).await.header.cached
    }
}

#[tokio::test]
async fn an_answer_is_kept_until_anything_that_it_depends_on_changes() {
    let shop = Shop::new();
    let twice = async |sql: &str, expected| {
        for cached in [false, true] {
            let answer = shop.ask(sql).await;
            assert_eq!((&answer.rows, answer.header.cached), (&expected, cached), "{sql}");
        }
    };
    twice(BY_COUNTRY, json!([["FR", 7], ["JP", 8], [null, 16]])).await;
    shop.project.load("shop.refunds", "paid_on,amount\n2024-02-01,1\n", &[]);
    assert!(shop.is_cached(BY_COUNTRY).await);

    shop.order("2024-01-05T09:00:00Z,3,web,32\n");
    twice(BY_COUNTRY, json!([["FR", 7], ["JP", 40], [null, 16]])).await;
    shop.project.load("shop.customers", "id,country\n9,JP\n", &[]);
    twice(BY_COUNTRY, json!([["FR", 7], ["JP", 56]])).await;
    twice(&format!("{TOTAL} WHERE FALSE GROUP BY channel"), json!([])).await;

    let january = format!("{TOTAL} WHERE metric_time__month = '2024-01-01'");
    twice(&january, json!([[35]])).await;
    let settings = noctua_api::settings(&[("time_zone".into(), "America/Lima".into())]);
    let in_lima = noctua_api::v1::QueryRequest { settings, ..crate::server::query(&january) };
    assert_eq!(shop.send(in_lima).await.unwrap().rows, json!([[39]]));

    shop.project.write("model/shop.yaml", MODEL.replacen("SUM(amount)", "-SUM(amount)", 1));
    eventually("the model is reloaded", async || shop.ask(&january).await.rows == json!([[-35]]))
        .await;
}

#[tokio::test]
async fn what_is_volatile_or_opts_out_is_never_kept() {
    let shop = Shop::unbuilt("");
    for sql in [
        "SELECT RANDOM() FROM shop.orders",
        &format!("{TOTAL} WHERE metric_time < CURRENT_DATE"),
        &format!("{TOTAL} SETTINGS cache = false"),
    ] {
        assert!(!shop.is_cached(sql).await && !shop.is_cached(sql).await, "{sql}");
    }
}

#[tokio::test]
async fn identical_queries_at_once_run_once() {
    let shop = Shop::unbuilt("");
    let numbers: String = (1..=1000).map(|n| format!("{n}\n")).collect();
    shop.project.load("shop.numbers", &format!("n\n{numbers}"), &[]);
    let slow = "SELECT SUM(a.n * b.n) FROM shop.numbers a CROSS JOIN shop.numbers b";
    let answers = join_all((0..12).map(|_| shop.ask(slow))).await;
    assert!(answers.iter().all(|answer| answer.rows == json!([[500_500_i64.pow(2)]])));
    assert_eq!(answers.iter().filter(|answer| !answer.header.cached).count(), 1);
}

#[tokio::test]
async fn it_keeps_no_more_bytes_than_its_size() {
    let shop = Shop::unbuilt("cache: {size: 1MB}\n");
    let padded = |bytes: usize| format!("SELECT LPAD('', {bytes}, '.')");
    let too_large = padded(100_000);
    for answer in join_all((0..3).map(|_| shop.ask(&too_large))).await {
        assert_eq!(
            (answer.rows[0][0].as_str().unwrap().len(), answer.header.cached),
            (100_000, false)
        );
    }
    for bytes in 50_000..50_021 {
        assert!(!shop.is_cached(&padded(bytes)).await);
    }
    assert!(shop.is_cached(&padded(50_020)).await && shop.is_cached(&padded(50_005)).await);
    assert!(!shop.is_cached(&padded(50_000)).await);
}
