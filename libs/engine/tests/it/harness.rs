//! An engine that tests can call without being async.

use std::path::PathBuf;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;
use noctua_engine::{Embedded, EmbeddedConfig, Engine, Error};
use noctua_lake::{CatalogConfig, Lake, Pin};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

pub(crate) struct Harness {
    pub(crate) engine: Embedded,
    pub(crate) lake: Lake,
    pub(crate) runtime: Runtime,
    pub(crate) spill_dir: PathBuf,
    _dir: TempDir,
}

impl Harness {
    pub(crate) fn new() -> Self {
        Self::with_memory(1 << 30)
    }

    pub(crate) fn with_memory(memory_limit: usize) -> Self {
        let dir = TempDir::new().unwrap();
        let runtime = Builder::new_multi_thread()
            .enable_all()
            .thread_stack_size(noctua_sql::STACK_BYTES)
            .build()
            .unwrap();
        let lake = runtime.block_on(Lake::open(&CatalogConfig::in_folder(dir.path()))).unwrap();
        let spill_dir = dir.path().join("spill");
        let engine = Embedded::new(
            lake.clone(),
            &EmbeddedConfig { memory_limit, spill_dir: spill_dir.clone() },
        )
        .unwrap();
        Self { engine, lake, runtime, spill_dir, _dir: dir }
    }

    pub(crate) fn batches(&self, sql: &str, tables: &[Pin]) -> Result<Vec<RecordBatch>, Error> {
        let run = || {
            self.runtime
                .block_on(async { self.engine.execute(sql, tables).await?.try_collect().await })
        };
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(noctua_sql::STACK_BYTES);
            thread.spawn_scoped(scope, run).unwrap().join().unwrap()
        })
    }

    /// The answer, with commas between values and spaces between rows. NULL is `-`.
    pub(crate) fn rows(&self, sql: &str, tables: &[Pin]) -> Result<String, Error> {
        let options = FormatOptions::new().with_null("-");
        let mut rows = Vec::new();
        for batch in self.batches(sql, tables)? {
            let columns: Vec<_> = batch
                .columns()
                .iter()
                .map(|column| ArrayFormatter::try_new(column, &options).unwrap())
                .collect();
            rows.extend((0..batch.num_rows()).map(|row| {
                columns
                    .iter()
                    .map(|column| column.value(row).to_string())
                    .collect::<Vec<_>>()
                    .join(",")
            }));
        }
        Ok(rows.join(" "))
    }

    #[track_caller]
    pub(crate) fn check(&self, sql: &str, tables: &[Pin], expected: &str) {
        assert_eq!(self.rows(sql, tables).as_deref(), Ok(expected), "{sql:.300}");
    }

    #[track_caller]
    pub(crate) fn check_refused(&self, sql: &str, tables: &[Pin], cause: &str) {
        let answer = self.rows(sql, tables);
        assert!(
            matches!(&answer, Err(Error::Query(message)) if message.contains(cause)),
            "{sql}: {answer:?}"
        );
    }
}
