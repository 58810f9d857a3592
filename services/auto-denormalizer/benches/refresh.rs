//! Daily refreshes of a rollup, against the bytes appended and against building it again.
//!
//! Each day delivers the same number of rows, of which 2% belong to the 14 days before. The rollup
//! reads every column of them, and joins a dimension source.

#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark fails")]

use std::env;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, TimestampMicrosecondArray};
use arrow::compute::concat_batches;
use futures::{TryStreamExt, stream};
use noctua_auto_denormalizer::{Policy, Refresher};
use noctua_engine::{Embedded, EmbeddedConfig, Engine};
use noctua_lake::{CatalogConfig, Committed, Lake, Pin, WriteOptions};
use noctua_model::ModelFile;
use noctua_state::State;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const DAY: i64 = 86_400_000_000;
const LATE_DAYS: i64 = 14;
const MEASURED_DAYS: i64 = 3;
const TITLES: i64 = 5000;

const MODEL: &str = "
event_sources:
  - {name: plays, table: tv.plays, time: played_at, entities: {title: title_id}, dimensions: {device: device}}
dimension_sources:
  - {name: titles, table: tv.titles, entity: title, key: title_id, dimensions: {genre: genre}}
metrics:
  - {name: plays, source: plays, sql: COUNT(*)}
  - {name: watched, source: plays, sql: SUM(seconds)}
rollups:
  - {name: daily, source: plays, grain: day, dimensions: [device, title__genre], metrics: [plays, watched]}
";

const STORED: &str =
    "SELECT metric_time, device, title__genre, SUM(\"count\") AS n, SUM(\"sum\") AS s
    FROM tv.daily GROUP BY 1, 2, 3 ORDER BY 1, 2, 3";
const LIVE: &str =
    "SELECT DATE_TRUNC('day', played_at) AS metric_time, device, genre AS title__genre,
        COUNT(*) AS n, SUM(seconds) AS s
    FROM tv.plays LEFT JOIN tv.titles USING (title_id) GROUP BY 1, 2, 3 ORDER BY 1, 2, 3";

fn main() -> ExitCode {
    noctua_runtime::block_on(measure).unwrap()
}

async fn measure() -> ExitCode {
    let rows = env::var("NOCTUA_BENCH_ROWS").map_or(200_000, |rows| rows.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let lake = Lake::open(&CatalogConfig::in_folder(folder.path())).await.unwrap();
    let config = EmbeddedConfig { memory_limit: 2 << 30, spill_dir: folder.path().join("spill") };
    let engine = Arc::new(Embedded::new(lake.clone(), &config).unwrap());
    let state = State::open("sqlite:state.db", folder.path()).await.unwrap();
    let refresher = Refresher::new(lake.clone(), engine.clone(), state, Policy::default());
    let model = noctua_model::read(&[ModelFile { path: "m.yaml".into(), content: MODEL.into() }]);
    let (model, dataset) = (&model.model, model.model.dataset("daily").unwrap());

    let column = |values: Int64Array| -> ArrayRef { Arc::new(values) };
    let (ids, genres) = ((0..TITLES).collect(), (0..TITLES).map(|id| id % 20).collect());
    let titles = [("title_id", column(ids)), ("genre", column(genres))];
    let titles = append(&lake, "tv.titles", &titles).await.pin;
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut plays = deliver(&lake, 0, rows, &mut rng).await;
    for day in 1..=LATE_DAYS {
        plays = deliver(&lake, day, rows, &mut rng).await;
    }
    refresher.refresh(model, dataset, &|_| ()).await.unwrap();

    println!("{rows} rows a day, 2% of them up to {LATE_DAYS} days late\n");
    println!("| Refresh | MB appended | MB read | Ratio | Seconds |\n|---|--:|--:|--:|--:|");
    let (mut appended, mut is_met) = (0.0, true);
    let print = |title: &str, appended: f64, bytes: u64, clock: Instant| {
        let (read, seconds) = (bytes as f64 / 1e6, clock.elapsed().as_secs_f64());
        println!("| {title} | {appended:.2} | {read:.2} | {:.2} | {seconds:.1} |", read / appended);
    };
    for day in 1..=MEASURED_DAYS {
        let before = plays.position();
        plays = deliver(&lake, LATE_DAYS + day, rows, &mut rng).await;
        appended = lake.changes(&plays, before).await.unwrap().appended_counts().bytes as f64 / 1e6;
        let clock = Instant::now();
        let done = refresher.refresh(model, dataset, &|_| ()).await.unwrap();
        print(&format!("day {day}"), appended, done.bytes_read, clock);
        is_met &= done.bytes_read as f64 / 1e6 <= 1.2 * appended;
    }

    let tables = lake.tables().await.unwrap();
    let table = tables.iter().find(|table| table.namespace != "tv").unwrap();
    let daily = Pin { name: "tv.daily".parse().unwrap(), ..lake.pin(table).await.unwrap() };
    let pins = [daily, plays, titles];
    let answer = async |sql| {
        let batches = engine.execute(sql, &pins).await.unwrap();
        let (schema, batches) = (batches.schema(), batches.try_collect::<Vec<_>>().await.unwrap());
        concat_batches(&schema, &batches).unwrap().columns()[1..].to_vec()
    };
    assert_eq!(answer(STORED).await, answer(LIVE).await);

    let clock = Instant::now();
    let done = refresher.rebuild(model, dataset, &|_| ()).await.unwrap();
    print("`--full`", appended, done.bytes_read, clock);
    if is_met {
        return ExitCode::SUCCESS;
    }
    println!("missed: a refresh should read at most 1.2x the appended bytes");
    ExitCode::FAILURE
}

async fn deliver(lake: &Lake, day: i64, rows: i64, rng: &mut ChaCha8Rng) -> Pin {
    let played = (0..rows).map(|_| {
        let late = if rng.random_ratio(2, 100) { rng.random_range(1..=LATE_DAYS) } else { 0 };
        (day - late) * DAY + rng.random_range(0..DAY / 1000) * 1000
    });
    let played = TimestampMicrosecondArray::from_iter_values(played).with_timezone("+00:00");
    let mut numbers = |below: i64| -> ArrayRef {
        Arc::new((0..rows).map(|_| rng.random_range(0..below)).collect::<Int64Array>())
    };
    let columns = [
        ("played_at", Arc::new(played) as ArrayRef),
        ("title_id", numbers(TITLES)),
        ("device", numbers(5)),
        ("seconds", numbers(31)),
    ];
    append(lake, "tv.plays", &columns).await.pin
}

/// A table that has `played_at` is partitioned by its day.
async fn append(lake: &Lake, table: &str, columns: &[(&str, ArrayRef)]) -> Committed {
    let batch = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
    let daily = batch.column_by_name("played_at").map(|_| "day(played_at)".parse().unwrap());
    let options = WriteOptions { partition_by: daily.unwrap_or_default(), ..Default::default() };
    let (schema, batches) = (batch.schema(), stream::iter([Ok::<_, noctua_lake::Error>(batch)]));
    lake.write(&table.parse().unwrap(), options, &schema, batches).await.unwrap()
}
