//! One daily run of the playback example, against recomputing a 14-day lookback.
//!
//! Each day delivers the same number of rows, of which 2% belong to the 13 days before. Both ways
//! run on the same tables and engine, and must give the same rows.

#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark fails")]

use std::env;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, TimestampMicrosecondArray};
use chrono::DateTime;
use cpu_time::ProcessTime;
use futures::{TryStreamExt, stream};
use noctua_engine::{Embedded, EmbeddedConfig, Engine};
use noctua_lake::{CatalogConfig, Committed, Lake, WriteOptions};
use noctua_model::ModelFile;
use noctua_pipeline::{Backfill, Pipelines, Runner};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const DAY: i64 = 86_400_000_000;
const LOOKBACK_DAYS: i64 = 14;
/// A player reports every 30 seconds, so this is two and a half hours of viewing.
const ROWS_PER_USER: i64 = 300;

const EXAMPLE: &str = include_str!("../../../examples/playback/pipelines/playback.yaml");

/// A distinct count cannot be added to, so its keys' rows are read again.
const DISTINCT: &str = "
pipelines:
  - name: titles
    target: playback.titles
    partition_by: day
    pattern: keys
    key: [user_id, day]
    inputs: {playback.plays: {key: [user_id, CAST(played_at AS DATE)]}}
    sql: |
      SELECT user_id, CAST(played_at AS DATE) AS day, COUNT(DISTINCT title_id) AS titles
      FROM playback.plays GROUP BY 1, 2
";

/// The same queries and audits, to be backfilled over the lookback.
const LOOKBACK: &str = "
pipelines:
  - name: lookback_plays
    target: lookback.plays
    partition_by: day(played_at)
    pattern: range
    range: played_at
    sql: SELECT played_at, user_id, title_id, seconds FROM playback.raw WHERE seconds >= 5
    audit: SELECT * FROM written WHERE seconds > 86400
  - name: lookback_viewing
    target: lookback.viewing
    partition_by: day
    pattern: range
    range: day
    inputs: {lookback.plays: {range: played_at}}
    sql: |
      SELECT user_id, CAST(played_at AS DATE) AS day, COUNT(*) AS plays, SUM(seconds) AS seconds
      FROM lookback.plays GROUP BY 1, 2
    audit: SELECT user_id, day FROM written GROUP BY 1, 2 HAVING COUNT(*) > 1
  - name: lookback_titles
    target: lookback.titles
    partition_by: day
    pattern: range
    range: day
    inputs: {lookback.plays: {range: played_at}}
    sql: |
      SELECT user_id, CAST(played_at AS DATE) AS day, COUNT(DISTINCT title_id) AS titles
      FROM lookback.plays GROUP BY 1, 2
";

/// Megabytes read, CPU seconds and elapsed seconds.
type Cost = [f64; 3];

#[tokio::main]
async fn main() -> ExitCode {
    let rows = env::var("NOCTUA_BENCH_ROWS").map_or(1_000_000, |rows| rows.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let lake = Lake::open(&CatalogConfig::in_folder(folder.path())).await.unwrap();
    let config = EmbeddedConfig { memory_limit: 2 << 30, spill_dir: folder.path().join("spill") };
    let engine = Arc::new(Embedded::new(lake.clone(), &config).unwrap());
    let runner = Runner::new(lake.clone(), engine.clone());
    let files = [EXAMPLE, DISTINCT, LOOKBACK]
        .map(|yaml| ModelFile { path: "bench.yaml".into(), content: yaml.into() });
    let pipelines = noctua_pipeline::read(&files, &[]).unwrap();

    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut yesterday = deliver(&lake, 0, rows, &mut rng).await;
    for day in 1..LOOKBACK_DAYS {
        yesterday = deliver(&lake, day, rows, &mut rng).await;
    }
    for pipeline in pipelines.all() {
        run(&runner, &pipelines, &pipeline.name, None).await;
    }
    let today = deliver(&lake, LOOKBACK_DAYS, rows, &mut rng).await;
    let change = lake.changes(&today.pin, yesterday.pin.position()).await.unwrap();

    let first_day = DateTime::from_timestamp_micros(DAY).unwrap().date_naive();
    let lookback = Backfill { from: Some(first_day.to_string()), to: None };
    println!("{rows} rows a day, 2% of them late, against a lookback of {LOOKBACK_DAYS} days\n");
    println!("| Stage | MB read | CPU seconds | Elapsed seconds |\n|---|--:|--:|--:|");
    let mut costs = Vec::new();
    for (name, title) in [
        ("plays", "`append`"),
        ("viewing", "`keys`, a count and a sum"),
        ("titles", "`keys`, a distinct count"),
    ] {
        let ours = run(&runner, &pipelines, name, None).await;
        let theirs = run(&runner, &pipelines, &format!("lookback_{name}"), Some(&lookback)).await;
        print_row(title, ours, theirs);
        costs.push((ours, theirs));
    }
    let both = |first: Cost, second: Cost| std::array::from_fn(|at| first[at] + second[at]);
    print_row("the first two together", both(costs[0].0, costs[1].0), both(costs[0].1, costs[1].1));
    let changed = change.appended_counts().bytes as f64 / 1e6;
    println!("\n`append` read {:.2}x the {changed:.1} MB that changed.", costs[0].0[0] / changed);

    for table in ["viewing", "titles"] {
        assert_eq!(differences(&lake, &*engine, table).await, 0, "{table}");
    }
    let is_a_tenth = |(ours, theirs): &(Cost, Cost)| (0..3).all(|at| ours[at] <= theirs[at] / 10.0);
    if costs.iter().all(is_a_tenth) && costs[0].0[0] <= 1.2 * changed {
        return ExitCode::SUCCESS;
    }
    println!("missed: each stage should cost a tenth, and `append` read at most 1.2x the change");
    ExitCode::FAILURE
}

fn print_row(title: &str, ours: Cost, theirs: Cost) {
    let cell = |(ours, theirs): (f64, f64)| {
        format!("{ours:.1} of {theirs:.1}, {:.1}%", 100.0 * ours / theirs)
    };
    let cells: Vec<_> = ours.into_iter().zip(theirs).map(cell).collect();
    println!("| {title} | {} |", cells.join(" | "));
}

async fn deliver(lake: &Lake, day: i64, rows: i64, rng: &mut ChaCha8Rng) -> Committed {
    let received = (0..rows).map(|row| day * DAY + row * (DAY / rows));
    let played = received.clone().map(|time| {
        let late = if rng.random_ratio(2, 100) { rng.random_range(1..LOOKBACK_DAYS) } else { 0 };
        time - time % DAY - late * DAY + rng.random_range(0..DAY / 1000) * 1000
    });
    let instants = |times: Vec<i64>| -> ArrayRef {
        Arc::new(TimestampMicrosecondArray::from(times).with_timezone("+00:00"))
    };
    let played = instants(played.collect());
    let mut numbers = |below: i64| -> ArrayRef {
        Arc::new((0..rows).map(|_| rng.random_range(0..below)).collect::<Int64Array>())
    };
    let batch = RecordBatch::try_from_iter([
        ("received_at", instants(received.collect())),
        ("played_at", played),
        ("user_id", numbers((rows / ROWS_PER_USER).max(1))),
        ("title_id", numbers(5000)),
        ("seconds", numbers(31)),
    ])
    .unwrap();
    let partition_by = "day(received_at)".parse().unwrap();
    let (options, schema) =
        (WriteOptions { partition_by, ..WriteOptions::default() }, batch.schema());
    let batches = stream::iter([Ok::<_, noctua_lake::Error>(batch)]);
    lake.write(&"playback.raw".parse().unwrap(), options, &schema, batches).await.unwrap()
}

async fn run(runner: &Runner, all: &Pipelines, name: &str, backfill: Option<&Backfill>) -> Cost {
    let recipe = all.named(name).unwrap().recipe(backfill);
    let (cpu, clock) = (ProcessTime::now(), Instant::now());
    let published = runner.run(&recipe, &|_| ()).await.unwrap().unwrap();
    [published.bytes_read as f64 / 1e6, cpu.elapsed().as_secs_f64(), clock.elapsed().as_secs_f64()]
}

/// The rows that only one of the two ways has.
async fn differences(lake: &Lake, engine: &dyn Engine, table: &str) -> usize {
    let [ours, theirs] = ["playback", "lookback"].map(|namespace| format!("{namespace}.{table}"));
    let pin = async |name: &str| lake.pin(&name.parse().unwrap()).await.unwrap();
    let pins = [pin(&ours).await, pin(&theirs).await];
    let except = |a, b| format!("(SELECT * FROM {a} EXCEPT SELECT * FROM {b})");
    let sql = format!("{} UNION ALL {}", except(&ours, &theirs), except(&theirs, &ours));
    let batches = engine.execute(&sql, &pins).await.unwrap();
    batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await.unwrap()
}
