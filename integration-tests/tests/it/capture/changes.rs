//! What a change table holds.

use std::collections::BTreeMap;
use std::fs;

use chrono::Utc;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use super::{ORDERS, Shop, assert_says, change_table};

#[test]
fn a_change_table_borrows_the_appended_files_and_gives_them_back() {
    let shop = Shop::caught_up();
    let old = shop.data_files();
    shop.append(&[(3, 1), (4, 9)]);
    shop.append(&[(5, 9)]);
    let all = shop.data_files();
    let new = all.iter().filter(|file| !old.contains(file));
    let bytes: u64 = new.map(|file| file.metadata().unwrap().len()).sum();

    let capture = shop.begin(ORDERS);
    shop.append(&[(6, 1)]);
    let change = &capture["tables"][0];
    let counts = ["added_rows", "added_files", "added_bytes", "removed_rows"];
    assert_eq!(json!(counts.map(|name| &change[name])), json!([3, 3, bytes, 0]));
    assert_eq!(shop.ids(&capture), [3, 4, 5]);
    assert_eq!(shop.data_files().len(), all.len() + 1);

    shop.commit(&capture);
    assert!(!shop.has_table(change_table(&capture)));
    assert!(shop.files().iter().all(|file| !file.to_string_lossy().contains("change.tables/")));
    assert_eq!(shop.0.rows("SELECT SUM(id) FROM shop.orders"), json!([[21]]));
    assert_eq!(shop.peek(ORDERS), [6]);
}

#[test]
fn no_change_is_an_empty_table_and_writes_nothing_to_the_source() {
    let shop = Shop::caught_up();
    let files = shop.files();
    let capture = shop.begin(ORDERS);
    assert_eq!((&capture["changed"], shop.ids(&capture)), (&json!(false), vec![]));
    shop.commit(&capture);
    assert_eq!(shop.files(), files);
}

#[test]
fn capture_opens_no_data_file() {
    let shop = Shop::new();
    // Permissions would not stop root, so the files go away.
    let hide = || -> Vec<_> {
        let files = shop.data_files();
        files.iter().for_each(|file| fs::rename(file, file.with_extension("hidden")).unwrap());
        files
    };
    let mut hidden = hide();
    shop.commit(&shop.begin(ORDERS));
    shop.append(&[(3, 5)]);
    shop.restate(&[(4, 1)]);
    hidden.extend(hide());
    shop.0.run(&["query", "SELECT SUM(id) FROM shop.orders"]).refused();

    let ranged = shop.begin(&format!("{ORDERS} --mode range --column day,id"));
    assert_eq!([&ranged["ranges"]["id"]["lower"], &ranged["ranges"]["id"]["upper"]], ["1", "4"]);
    shop.abort(&ranged);
    let capture = shop.begin(&format!("{ORDERS} --on-restatement partitions"));
    hidden.iter().for_each(|file| fs::rename(file.with_extension("hidden"), file).unwrap());
    assert_eq!(shop.ids(&capture), [3, 4]);
}

#[test]
fn an_overwrite_is_refused_unless_the_caller_chooses() {
    let shop = Shop::caught_up();
    shop.restate(&[(3, 1)]);
    shop.append(&[(4, 2)]);
    shop.append(&[(5, 7)]);
    let files = shop.files();
    let refusal = shop.capture(&format!("begin {ORDERS}")).refused();
    assert_says(&refusal, &["shop.orders was restated (overwrite", "--on-restatement"]);
    assert_eq!(shop.files(), files);

    let skipped = shop.begin(&format!("{ORDERS} --on-restatement skip"));
    assert_eq!(shop.ids(&skipped), [4, 5]);
    assert_eq!(skipped["tables"][0]["added_rows"], 2);
    assert_eq!(skipped["tables"][0]["restatements"][0]["kind"], "overwrite");
    shop.abort(&skipped);

    let whole = shop.begin(&format!("{ORDERS} --on-restatement partitions"));
    assert_eq!(shop.ids(&whole), [2, 3, 4, 5]);
    let days = [1, 2, 7].map(|day| json!({"day": format!("2025-01-0{day}")}));
    assert_eq!(whole["tables"][0]["partitions"], json!(days));
    assert_eq!(whole["tables"][0]["change_table_rows"], 4);
}

#[test]
fn a_first_capture_starts_where_it_is_told_and_later_ones_at_the_checkpoint() {
    let shop = Shop::new();
    shop.restate(&[(3, 1)]);
    let between = shop.begin("--consumer other --table shop.orders");
    let snapshot = between["tables"][0]["snapshot_id"].as_str().unwrap();
    let time = Utc::now().to_rfc3339();
    shop.append(&[(4, 1)]);

    assert_eq!(shop.peek(ORDERS), [2, 3, 4]);
    assert_eq!(shop.peek(&format!("{ORDERS} --from 2001-01-01")), [2, 3, 4]);
    assert_eq!(shop.peek(&format!("{ORDERS} --from {snapshot}")), [4]);
    assert_eq!(shop.peek(&format!("{ORDERS} --from {time}")), [4]);
    assert_says(&shop.capture(&format!("begin {ORDERS} --from 12")).refused(), &["snapshot 12"]);

    let from_now = format!("{ORDERS} --from now");
    let first = shop.begin(&from_now);
    assert!(shop.ids(&first).is_empty());
    shop.commit(&first);
    shop.append(&[(5, 1)]);
    assert_eq!(shop.peek(&from_now), [5]);
}

#[test]
fn another_spelling_of_a_table_has_the_same_checkpoint() {
    let shop = Shop::caught_up();
    assert!(shop.peek("--consumer c --table \"Shop\".\"ORDERS\"").is_empty());
    let twice = shop.capture(&format!("begin {ORDERS} --table shop.\"Orders\"")).refused();
    assert_says(&twice, &["shop.orders is named twice"]);
}

/// A consumer that replaces the partitions it is told of must end up with a copy of the table.
#[test]
fn any_history_of_writes_commits_and_aborts_reaches_the_consumer() {
    let (shop, rng) = (Shop::new(), &mut ChaCha8Rng::seed_from_u64(3));
    let mut table = BTreeMap::from([(1, 1), (2, 2)]);
    let mut copy = BTreeMap::new();
    for id in 3..30 {
        let day = rng.random_range(1..=5);
        if rng.random_bool(0.3) {
            shop.restate(&[(id, day)]);
            table.retain(|_, other| *other != day);
        } else {
            shop.append(&[(id, day)]);
        }
        table.insert(id, day);
        if rng.random_bool(0.5) {
            continue;
        }
        let capture = shop.begin(&format!("{ORDERS} --on-restatement partitions --takeover"));
        match rng.random_range(0..4) {
            0 => drop(shop.abort(&capture)),
            1 => {}
            _ => {
                let touched = capture["tables"][0]["partitions"].to_string();
                copy.retain(|_, day| !touched.contains(&format!("2025-01-0{day}")));
                let sql =
                    format!("SELECT id, EXTRACT(day FROM day) FROM {}", change_table(&capture));
                copy.extend(serde_json::from_value::<Vec<(u32, u32)>>(shop.0.rows(&sql)).unwrap());
                shop.commit(&capture);
                assert_eq!(copy, table, "after order {id}");
            }
        }
    }
    assert!(!copy.is_empty());
}
