//! The cost of capturing one append from a table of 100,000 files, against one of 1,000.
//!
//! A capture is timed as a new process does it, with no cache: it pins the table, finds the change
//! and its range, tags the snapshot, and makes the change table. No data file exists.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{Int64Array, RecordBatch};
use futures::stream;
use iceberg::io::LocalFsStorageFactory;
use iceberg::spec::{DataContentType, DataFileBuilder, DataFileFormat, Datum, Literal, Struct};
use iceberg::transaction::{ApplyTransactionAction, Transaction};
use iceberg::{Catalog, CatalogBuilder, TableIdent};
use iceberg_catalog_sql::SqlCatalogBuilder;
use noctua_lake::{CatalogConfig, ChangeRows, Lake, Position, WriteOptions};
use noctua_sql::TableName;
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const APPENDED_FILES: i64 = 10;
const ROWS_PER_FILE: i64 = 1000;
const ROUNDS: usize = 15;

/// Files, and the commits that added them. The first is what the others are compared with.
const SHAPES: [(i64, i64); 4] = [(1000, 10), (100_000, 10), (1000, 100), (100_000, 100)];

struct Source {
    _folder: TempDir,
    config: CatalogConfig,
    name: TableName,
    /// Just before the last append.
    checkpoint: Position,
}

impl Source {
    async fn build(files: i64, commits: i64) -> Result<Self> {
        let folder = TempDir::new()?;
        let config = CatalogConfig::in_folder(folder.path());
        let (lake, name): (_, TableName) = (Lake::open(&config).await?, "bench.events".parse()?);
        let none = || Arc::new(Int64Array::from_iter_values([])) as _;
        let schema = RecordBatch::try_from_iter([("id", none()), ("day", none())])?.schema();
        let options = WriteOptions { partition_by: "day".parse()?, ..WriteOptions::default() };
        lake.write::<noctua_lake::Error>(&name, options, &schema, stream::empty()).await?;

        let catalog = SqlCatalogBuilder::default()
            .uri(&config.uri)
            .warehouse_location(&config.warehouse)
            .with_storage_factory(Arc::new(LocalFsStorageFactory))
            .load(&config.name, Default::default())
            .await?;
        let each = files / commits;
        for day in 0..commits {
            append(&catalog, day, day * each..(day + 1) * each).await?;
        }
        let checkpoint = lake.pin(&name).await?.position();
        append(&catalog, commits, files..files + APPENDED_FILES).await?;
        Ok(Self { _folder: folder, config, name, checkpoint })
    }

    async fn capture(&self) -> Result<Duration> {
        let (lake, name) = (Lake::open(&self.config).await?, "bench.change".parse()?);
        let started = Instant::now();
        let pin = lake.pin(&self.name).await?;
        let change = lake.changes(&pin, self.checkpoint).await?;
        let ids = change.touched("id")?;
        lake.retain(&self.name, pin.uuid, "bench", &change.snapshots_needed()).await?;
        let table = lake.create_change_table(&name, &change, ChangeRows::Appended).await?;
        let took = started.elapsed();

        assert_eq!((table.counts.files, ids.ranges().len()), (APPENDED_FILES as u64, 1));
        lake.drop_change_table(&name).await?;
        lake.retain(&self.name, pin.uuid, "bench", &[]).await?;
        Ok(took)
    }
}

async fn append(catalog: &impl Catalog, day: i64, files: std::ops::Range<i64>) -> Result<()> {
    let table = catalog.load_table(&TableIdent::from_strs(["bench", "events"])?).await?;
    let describe = |file: i64| {
        DataFileBuilder::default()
            .content(DataContentType::Data)
            .file_format(DataFileFormat::Parquet)
            .file_path(format!("{}/data/{file}.parquet", table.metadata().location()))
            .file_size_in_bytes(1 << 20)
            .record_count(ROWS_PER_FILE as u64)
            .partition(Struct::from_iter([Some(Literal::long(day))]))
            .partition_spec_id(0)
            .lower_bounds([(1, Datum::long(file * ROWS_PER_FILE))].into())
            .upper_bounds([(1, Datum::long((file + 1) * ROWS_PER_FILE - 1))].into())
            .build()
    };
    let files = files.map(describe).collect::<std::result::Result<Vec<_>, _>>()?;
    let transaction = Transaction::new(&table);
    let append = transaction.fast_append().with_check_duplicate(false).add_data_files(files);
    append.apply(transaction)?.commit(catalog).await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut sources = Vec::new();
    for (files, commits) in SHAPES {
        sources.push((Source::build(files, commits).await?, Vec::new()));
    }
    // In turns, so that whatever else the machine is doing weighs on all alike.
    for _ in 0..ROUNDS {
        for (source, times) in &mut sources {
            times.push(source.capture().await?);
        }
    }
    let medians = sources.into_iter().map(|(_, mut times)| {
        times.sort();
        times[ROUNDS / 2].as_secs_f64()
    });
    let medians: Vec<_> = medians.collect();

    println!("Capturing an append of {APPENDED_FILES} files, median of {ROUNDS}\n");
    println!("| Files | Snapshots | Time | Against the first |\n|--:|--:|--:|--:|");
    for ((files, commits), median) in SHAPES.into_iter().zip(&medians) {
        println!("| {files} | {commits} | {:.1} ms | {:.2}x |", median * 1e3, median / medians[0]);
    }
    if medians.chunks(2).any(|pair| pair[1] > 2.0 * pair[0]) {
        return Err("missed: 100 times the files should cost at most twice as much".into());
    }
    Ok(())
}
