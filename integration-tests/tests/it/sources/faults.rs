//! A dataset that is missing or broken neither fails a query nor changes it.

use std::fs;
use std::path::{Path, PathBuf};

use noctua_api::v1::RejectionKind::*;
use serde_json::json;

use super::{MODEL, Shop, TOTAL, kinds};
use crate::server::{Service, eventually};

const UNCACHED: &str = "settings: {cache: false}\n";

/// The files of a dataset's table whose names end in `ending`.
async fn files(shop: &Shop, dataset: &str, ending: &str) -> Vec<PathBuf> {
    fn walk(path: &Path) -> Vec<PathBuf> {
        let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
        entries.flat_map(|entry| walk(&entry.unwrap().path())).collect()
    }
    let explained = shop.explain(&format!("{TOTAL} SETTINGS source = '{dataset}'")).await;
    let table = &explained.sources[0].table.as_ref().unwrap().name;
    let mut files = walk(&shop.project.path().join(".noctua/warehouse"));
    files.retain(|file| file.to_str().is_some_and(|it| it.contains(table) && it.ends_with(ending)));
    assert!(!files.is_empty());
    files
}

#[tokio::test]
async fn one_that_is_not_built_or_not_valid_is_passed_over() {
    let shop = Shop::unbuilt("");
    let rejections = shop.check(TOTAL, 31, "live").await.header.rejections;
    assert_eq!(kinds(&rejections), ["daily", "monthly", "wide"].map(|name| (name, NotBuilt)));
    assert!(rejections[0].reason.contains("noctua refresh"));

    // A changed definition is another table, and a dimension's column may be gone.
    shop.refresh();
    let model = MODEL.replace("grain: month", "grain: year");
    shop.project.write("model/shop.yaml", model.replace("country: country", "country: nation"));
    eventually("the model is reloaded", async || shop.ask(TOTAL).await.served() == "daily").await;
    let rejections = shop.explain(TOTAL).await.rejections;
    assert_eq!(kinds(&rejections), [("monthly", NotBuilt), ("wide", Invalid)]);
}

#[tokio::test]
async fn damaged_files_send_a_query_down_the_chain() {
    let mut shop = Shop::unbuilt(UNCACHED);
    shop.refresh();
    let monthly = files(&shop, "monthly", ".parquet").await;
    let daily = files(&shop, "daily", ".parquet").await;
    let wide = files(&shop, "wide", ".avro").await;
    let metadata = files(&shop, "monthly", ".json").await;

    fs::remove_file(&monthly[0]).unwrap();
    let rejections = shop.check(TOTAL, 31, "daily").await.header.rejections;
    assert_eq!(kinds(&rejections), [("monthly", Broken)]);
    let error = shop.server.refusal(&format!("{TOTAL} SETTINGS source = 'monthly'")).await;
    assert!(error.help.as_ref().unwrap().contains("noctua refresh monthly"), "{error:?}");

    // Its footer is sound, so it fails only once the query is running.
    let mut bytes = fs::read(&daily[0]).unwrap();
    let footer = u32::from_le_bytes(bytes[bytes.len() - 8..][..4].try_into().unwrap()) as usize;
    let end = bytes.len() - 8 - footer;
    bytes[4..end].fill(0xff);
    fs::write(&daily[0], bytes).unwrap();
    let rejections = shop.check(TOTAL, 31, "wide").await.header.rejections;
    assert_eq!(kinds(&rejections), [("daily", Broken), ("monthly", Broken)]);

    wide.iter().chain(&metadata).for_each(|file| fs::write(file, "damaged").unwrap());
    shop.server = Service::up(&shop.project);
    let rejections = shop.check(TOTAL, 31, "live").await.header.rejections;
    assert_eq!(kinds(&rejections), ["daily", "monthly", "wide"].map(|name| (name, Broken)));
}

#[tokio::test]
async fn rows_that_another_writer_added_are_not_trusted() {
    let shop = Shop::new();
    let table = shop.ask(TOTAL).await.header.sources[0].table.clone().unwrap();
    let table = format!("{}.{}", table.namespace, table.name);
    shop.project.load(&table, "metric_time,sum\n2024-01-01T00:00:00Z,1000\n", &[]);
    let rejections = shop.check(TOTAL, 31, "daily").await.header.rejections;
    assert_eq!(kinds(&rejections), [("monthly", Broken)]);
}

#[tokio::test]
async fn a_fault_of_the_query_is_the_same_from_any_source() {
    let shop = Shop::new();
    let sql = "SELECT CAST(channel AS INTEGER), AGG(revenue) FROM magic.all WHERE channel = 'web'";
    let live = shop.server.refusal(&format!("{sql} SETTINGS source = 'live'")).await;
    assert_eq!(shop.server.refusal(sql).await, live);
}

#[tokio::test]
async fn an_answer_too_large_for_memory_is_held_back_until_it_is_whole() {
    let shop = Shop::unbuilt("");
    shop.order(&"2024-02-12T09:00:00Z,9,web,0\n".repeat(95));
    shop.refresh();
    let check = async |served: &str| {
        // A hundred rows of 300 kB.
        let answer = shop.ask("SELECT amount, LPAD(channel, 300000, '.') FROM magic.orders").await;
        let rows = answer.rows.as_array().unwrap();
        let sum: i64 = rows.iter().map(|row| row[0].as_i64().unwrap()).sum();
        assert!(rows.iter().all(|row| row[1].as_str().unwrap().len() == 300_000));
        assert_eq!(json!([rows.len(), sum, answer.served()]), json!([100, 31, served]));
        assert!(!answer.header.cached);
    };
    check("wide").await;
    fs::remove_file(files(&shop, "wide", ".parquet").await.last().unwrap()).unwrap();
    check("live").await;
}
