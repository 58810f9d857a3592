//! Memory, spilling and stopping.

use std::fs::{read_dir, remove_dir};
use std::time::Duration;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use futures::{StreamExt, TryStreamExt};
use noctua_engine::{Engine, Error};
use tokio::time::{sleep, timeout};

use crate::harness::Harness;
use crate::table::Table;

const SMALL: usize = 4 << 20;

/// A prime, so that multiplying shuffles the numbers below it.
const KEYS: i64 = 200_003;

/// The rows of a query of two integer columns, which cannot do without its spill folder.
fn spilled_rows(sql: &str) -> Vec<(i64, i64)> {
    let engine = Harness::with_memory(SMALL);
    let mut rows = Vec::new();
    for batch in engine.batches(sql, &[]).unwrap() {
        let [a, b] =
            [0, 1].map(|column| batch.column(column).as_primitive::<Int64Type>().values().to_vec());
        rows.extend(a.into_iter().zip(b));
    }
    // Only an empty folder can be removed.
    for folder in read_dir(&engine.spill_dir).unwrap() {
        remove_dir(folder.unwrap().path()).unwrap();
    }
    let refusal = engine.batches(sql, &[]).err();
    assert!(matches!(refusal, Some(Error::Storage(_))), "{refusal:?}");
    rows
}

#[test]
fn a_large_sort_spills() {
    let rows =
        spilled_rows(&format!("SELECT value * 7919 % {KEYS}, value FROM range({KEYS}) ORDER BY 1"));
    let mut expected: Vec<_> = (0..KEYS).map(|value| (value * 7919 % KEYS, value)).collect();
    expected.sort_unstable();
    assert!(rows == expected);
}

#[test]
fn a_large_aggregation_spills() {
    let mut rows = spilled_rows(&format!(
        "SELECT value % {KEYS}, sum(value) FROM range(2 * {KEYS}) GROUP BY 1"
    ));
    rows.sort_unstable();
    assert!(rows.into_iter().eq((0..KEYS).map(|key| (key, 2 * key + KEYS))));
}

/// Holds `rows` rows in a hash table, which cannot spill, for as long as it is being read.
fn join(rows: usize) -> String {
    format!(
        "SELECT a.value FROM range({rows}) a JOIN range(1000000000) b ON a.value * 100 = b.value"
    )
}

#[test]
fn queries_share_the_memory_and_give_it_back() {
    let harness = Harness::with_memory(SMALL);
    harness.runtime.block_on(async {
        let mut running = Vec::new();
        let refusal = loop {
            let mut batches = harness.engine.execute(&join(20_000), &[]).await.unwrap();
            match batches.next().await.unwrap() {
                Ok(_) => running.push(batches),
                Err(error) => break error,
            }
            assert!(running.len() < 30);
        };
        assert!(
            matches!(&refusal, Error::Exhausted(message) if message.contains("memory limit")),
            "{refusal:?}"
        );
        assert!(!running.is_empty());
        drop(running);
        let mut batches = harness.engine.execute(&join(20_000), &[]).await.unwrap();
        batches.next().await.unwrap().unwrap();
    });
}

#[test]
fn a_join_holds_the_smaller_table_in_memory_whichever_comes_first() {
    let mut small = Table::new(&[(1, "n", "long")]);
    small.append("1");
    let [mut small_pin] = small.pin();
    small_pin.name.name = "small".into();
    let mut large = Table::new(&[(1, "n", "long"), (2, "text", "string")]);
    let files = [(); 8].map(|()| large.file(&format!("1,{}", "x".repeat(SMALL / 4))));
    large.commit(files);
    let [large_pin] = large.pin();

    let (engine, pins) = (Harness::with_memory(SMALL), [small_pin, large_pin]);
    for tables in ["db.t JOIN db.small", "db.small JOIN db.t"] {
        engine.check(
            &format!("SELECT sum(octet_length(text)) FROM {tables} USING (n)"),
            &pins,
            &(2 * SMALL).to_string(),
        );
    }
}

#[test]
fn dropping_the_batches_stops_the_work() {
    let scan = "SELECT count(*) FROM range(1000000000000) WHERE value % 7 = 3";
    let fan_out = "SELECT max(a.value + b.value + c.value + d.value) FROM range(5000) a, range(5000) b, range(5000) c, range(5000) d";
    let harness = Harness::new();
    let tasks = || harness.runtime.metrics().num_alive_tasks();
    for endless in [scan, fan_out] {
        harness.runtime.block_on(async {
            let idle = tasks();
            // Each side of a union runs as a task of its own.
            let mut batches = harness
                .engine
                .execute(&format!("{endless} UNION ALL {endless}"), &[])
                .await
                .unwrap();
            assert!(timeout(Duration::from_millis(300), batches.next()).await.is_err());
            assert!(tasks() > idle);
            drop(batches);
            let stopped = async {
                while tasks() > idle {
                    sleep(Duration::from_millis(5)).await;
                }
            };
            timeout(Duration::from_secs(120), stopped).await.unwrap();
        });
    }
}

#[test]
fn a_query_counts_the_bytes_of_just_the_files_that_it_reads() {
    let mut table = Table::new(&[(1, "id", "int")]);
    let (first, second) = (table.append("1 2 3"), table.append("7 8 9"));
    let deletes = table.position_deletes(&[(&second, 0)]);
    let deletes = table.commit([deletes]).remove(0);
    let (harness, pins) = (Harness::new(), table.pin());
    let bytes = |condition: &str| {
        harness.runtime.block_on(async {
            let sql = format!("SELECT sum(id) FROM db.t WHERE {condition}");
            let batches = harness.engine.execute(&sql, &pins).await.unwrap();
            let reads = batches.reads();
            batches.try_collect::<Vec<_>>().await.unwrap();
            reads.bytes()
        })
    };
    assert_eq!(bytes("id = 5"), 0);
    let (cold, warm) = (bytes("id < 5"), bytes("id < 5"));
    assert!(0 < warm && warm < cold && cold <= first.file_size_in_bytes() + 16, "{warm} {cold}");
    assert!(bytes("id > 5") > deletes.file_size_in_bytes());
}
