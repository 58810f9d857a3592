//! Incremental capture. What needs another writer is in `interop/test_capture.py`.

mod changes;
mod jobs;
mod lifecycle;
mod ranges;
mod serving;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::project::{Project, Run};

const ORDERS: &str = "--consumer c --table shop.orders";

/// A project with a table `shop.orders` of an `id` and a `day`, partitioned by day.
struct Shop(Project);

impl Shop {
    /// Orders 1 and 2, on the first and the second of January.
    fn new() -> Self {
        let shop = Self(Project::new());
        shop.0.load("shop.orders", &csv(&[(1, 1), (2, 2)]), &["--partition-by", "day"]);
        shop
    }

    /// As `new`, with consumer `c` caught up.
    fn caught_up() -> Self {
        let shop = Self::new();
        shop.commit(&shop.begin(ORDERS));
        shop
    }

    /// Orders, each an id and a day of January 2025.
    fn append(&self, orders: &[(u32, u32)]) {
        self.0.load("shop.orders", &csv(orders), &[]);
    }

    /// Replaces the days that these orders are on.
    fn restate(&self, orders: &[(u32, u32)]) {
        self.0.load("shop.orders", &csv(orders), &["--mode", "replace-partitions"]);
    }

    fn capture(&self, words: &str) -> Run {
        self.0.run(&["capture"].into_iter().chain(words.split(' ')).collect::<Vec<_>>())
    }

    #[track_caller]
    fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.capture(words).ok()).unwrap()
    }

    #[track_caller]
    fn begin(&self, options: &str) -> Value {
        self.json(&format!("begin {options}"))
    }

    #[track_caller]
    fn commit(&self, capture: &Value) -> Value {
        self.json(&format!("commit {}", id(capture)))
    }

    #[track_caller]
    fn abort(&self, capture: &Value) -> Value {
        self.json(&format!("abort {}", id(capture)))
    }

    /// The ids in the capture's first change table.
    #[track_caller]
    fn ids(&self, capture: &Value) -> Vec<u64> {
        let rows = self.0.rows(&format!("SELECT id FROM {} ORDER BY 1", change_table(capture)));
        rows.as_array().unwrap().iter().map(|row| row[0].as_u64().unwrap()).collect()
    }

    /// The ids that a capture holds, which is then aborted.
    #[track_caller]
    fn peek(&self, options: &str) -> Vec<u64> {
        let capture = self.begin(options);
        let ids = self.ids(&capture);
        self.abort(&capture);
        ids
    }

    fn has_table(&self, name: &str) -> bool {
        self.0.run(&["query", &format!("SELECT 1 FROM {name}")]).status == Some(0)
    }

    /// Every file in the warehouse, in order.
    fn files(&self) -> Vec<PathBuf> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            match fs::read_dir(path) {
                Ok(entries) => entries.flat_map(|entry| walk(&entry.unwrap().path())).collect(),
                Err(_) => vec![path.to_owned()],
            }
        }
        let mut files = walk(&self.0.path().join(".noctua/warehouse"));
        files.sort();
        files
    }

    fn data_files(&self) -> Vec<PathBuf> {
        let mut files = self.files();
        files.retain(|file| file.extension().is_some_and(|extension| extension == "parquet"));
        files
    }
}

fn csv(orders: &[(u32, u32)]) -> String {
    let rows: String = orders.iter().map(|(id, day)| format!("{id},2025-01-{day:02}\n")).collect();
    format!("id,day\n{rows}")
}

fn id(capture: &Value) -> &str {
    capture["id"].as_str().unwrap()
}

fn change_table(capture: &Value) -> &str {
    capture["tables"][0]["change_table"].as_str().unwrap()
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| text.contains(phrase)), "{phrases:?} in {text}");
}
