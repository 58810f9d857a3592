//! Pins over a change's files, read after seeded histories and compared with plain lists of rows.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use iceberg::spec::{DataFile, Transform};
use noctua_engine::Engine;
use noctua_lake::{Draft, Lake, Mode, Pin, Touched, Value, WriteOptions};
use noctua_sql::TableName;
use noctua_sql::ast::{BinaryOp, Expr};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::harness::Harness;
use crate::table::Table;

const PARTS: i64 = 3;

/// A row is an id, and is in the partition `id % PARTS`.
type Rows = Vec<i64>;

fn sorted(mut rows: Rows) -> Rows {
    rows.sort_unstable();
    rows
}

async fn read(harness: &Harness, pin: &Pin) -> Rows {
    let pin = Pin { name: "any.name".parse().unwrap(), ..pin.clone() };
    let batches = harness.engine.execute("SELECT id FROM any.name", &[pin]).await.unwrap();
    let batches: Vec<_> = batches.try_collect().await.unwrap();
    let ids = |batch: &RecordBatch| batch.column(0).as_primitive::<Int64Type>().values().to_vec();
    sorted(batches.iter().flat_map(ids).collect())
}

/// Checks the change between two states, and says whether it restates anything.
async fn check(harness: &Harness, (since, old): &(Pin, Rows), (pin, new): &(Pin, Rows)) -> bool {
    let change = harness.lake.changes(pin, since.position()).await.unwrap();
    let (before, after) =
        (read(harness, &change.before()).await, read(harness, &change.after()).await);
    assert_eq!(sorted([&old[..], &after].concat()), sorted([&new[..], &before].concat()));
    if change.restatements().is_empty() {
        assert_eq!((before, read(harness, &change.appended()).await), (vec![], after));
    }

    let count = |rows: &Rows, id| rows.iter().filter(|&row| row == id).count();
    let (ids, partitions) = (change.touched("id").unwrap(), change.partitions());
    for id in old.iter().chain(new).filter(|&id| count(old, id) != count(new, id)) {
        let value = Some(Value::Integer(*id));
        assert!(ids.ranges().iter().any(|it| it.low <= value && value <= it.high), "{id}: {ids:?}");
        let part = Some((id % PARTS).to_string());
        assert!(partitions.iter().any(|it| it.values[0].1 == part), "{id}: {partitions:?}");
    }
    !change.restatements().is_empty()
}

fn batch(rows: &[i64]) -> RecordBatch {
    let parts = Int64Array::from_iter_values(rows.iter().map(|id| id % PARTS));
    let ids = Int64Array::from(rows.to_vec());
    RecordBatch::try_from_iter([("id", Arc::new(ids) as _), ("part", Arc::new(parts) as _)])
        .unwrap()
}

async fn start(lake: &Lake, name: &TableName, mode: Mode, rows: &[i64]) -> Draft {
    let partition_by = "part".parse().unwrap();
    let options = WriteOptions { mode, partition_by, ..WriteOptions::default() };
    let mut draft = lake.draft(name, options, &batch(rows).schema()).await.unwrap();
    draft.push(&batch(rows)).await.unwrap();
    draft
}

/// One commit of a random kind, and the rows that the table must then have.
async fn step(harness: &Harness, (pin, rows): &(Pin, Rows), random: &mut ChaCha8Rng) -> Rows {
    let (lake, mut rows) = (&harness.lake, rows.clone());
    let mut some: Rows =
        (0..random.random_range(0..4)).map(|_| random.random_range(0..30)).collect();
    let mut draft = match random.random_range(0..6) {
        0 => {
            lake.compact(pin, u64::MAX).await.unwrap();
            return rows;
        }
        1 => {
            rows.retain(|row| some.iter().all(|new| new % PARTS != row % PARTS));
            start(lake, &pin.name, Mode::ReplacePartitions, &some).await
        }
        2 => {
            let doomed = std::mem::take(&mut some);
            rows.retain(|row| !doomed.contains(row));
            let values = Touched::of_array(&Int64Array::from(doomed.clone()));
            let files = lake.narrow(pin, "id", &values).await.unwrap();
            let mut rest = read(harness, &files).await;
            rest.retain(|row| !doomed.contains(row));
            let mut draft = start(lake, &pin.name, Mode::Append, &rest).await;
            draft.remove(&files).await.unwrap();
            draft
        }
        _ => start(lake, &pin.name, Mode::Append, &some).await,
    };
    let rows = sorted([rows, some].concat());
    assert_eq!(read(harness, &draft.preview().await.unwrap()).await, rows);
    draft.commit().await.unwrap();
    rows
}

#[test]
fn a_change_accounts_for_every_row_that_is_written_rewritten_or_compacted() {
    let harness = Harness::new();
    let (lake, mut restated) = (&harness.lake, [0, 0]);
    harness.runtime.block_on(async {
        for seed in 0..4 {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            let name: TableName = format!("db.t{seed}").parse().unwrap();
            let pin = start(lake, &name, Mode::Append, &[]).await.commit().await.unwrap().pin;
            let mut since = (pin, Vec::new());
            let mut now = since.clone();
            for _ in 0..12 {
                let rows = step(&harness, &now, &mut random).await;
                let id = since.0.snapshot_id.unwrap();
                lake.retain(&name, since.0.uuid, "test", &[id]).await.unwrap();
                lake.expire(&name, DateTime::<Utc>::MAX_UTC).await.unwrap();
                now = (lake.pin(&name).await.unwrap(), rows);
                assert_eq!(read(&harness, &now.0).await, now.1);
                restated[usize::from(check(&harness, &since, &now).await)] += 1;
                if random.random_ratio(1, 3) {
                    since = now.clone();
                }
            }
        }
    });
    assert!(restated.iter().all(|&times| times >= 5), "{restated:?}");
}

#[test]
fn a_change_accounts_for_every_row_that_a_delete_file_hides() {
    let harness = Harness::new();
    let mut restated = [0, 0];
    for seed in 0..4 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut table = Table::new(&[(1, "id", "long"), (2, "part", "long")]);
        table.partition_by(&[(2, Transform::Identity)]);
        let mut files: Vec<(DataFile, Vec<Option<i64>>)> = Vec::new();
        let mut states = Vec::new();
        for _ in 0..10 {
            let id = random.random_range(0..9);
            let (row, kind) = (format!("{id},{}", id % PARTS), random.random_range(0..4));
            let mut commit = Vec::new();
            if kind == 0 && !files.is_empty() {
                let (at, position) =
                    (random.random_range(0..files.len()), random.random_range(0..2));
                files[at].1[position] = None;
                commit.push(table.position_deletes(&[(&files[at].0, position as i64)]));
            }
            if kind == 1 || kind == 2 {
                let rows = files.iter_mut().flat_map(|file| &mut file.1);
                rows.filter(|row| **row == Some(id)).for_each(|row| *row = None);
                commit.push(table.equality_deletes(&[(1, "id", "long")], &id.to_string(), &row));
            }
            if kind >= 2 {
                let file = table.file(&format!("{row} {},{}", id + PARTS, id % PARTS));
                files.push((file.build().unwrap(), vec![Some(id), Some(id + PARTS)]));
                commit.push(file);
            }
            table.commit(commit);
            let [pin] = table.pin();
            states.push((
                pin,
                files.iter().flat_map(|file| file.1.iter().flatten()).copied().collect(),
            ));
            let since = &states[random.random_range(states.len().saturating_sub(4)..states.len())];
            let restates =
                harness.runtime.block_on(check(&harness, since, &states[states.len() - 1]));
            restated[usize::from(restates)] += 1;
        }
    }
    assert!(restated.iter().all(|&times| times >= 5), "{restated:?}");
}

#[test]
fn removals_that_no_manifest_records_are_found_and_rows_may_come_back() {
    let mut table = Table::new(&[(1, "id", "long"), (2, "part", "long")]);
    table.partition_by(&[(2, Transform::Identity)]);
    let file = table.append("0,0 3,0 6,0");
    table.append("1,1");
    let [since] = table.pin();
    let data = table.manifests()[..1].to_vec();
    // Each commit drops the delete file before it, so one scan reads the file in many states.
    for position in [0, 1, 2].into_iter().cycle().take(40) {
        let deletes = table.position_deletes(&[(&file, position)]);
        table.commit_onto(data.clone(), [deletes]);
    }
    let (harness, [pin]) = (Harness::new(), table.pin());
    assert!(harness.runtime.block_on(check(
        &harness,
        &(since, vec![0, 1, 3, 6]),
        &(pin, vec![3, 6])
    )));
}

#[test]
fn every_kind_of_value_means_the_same_in_sql() {
    let mut table = Table::new(&[
        (1, "flag", "boolean"),
        (2, "least", "long"),
        (3, "small", "int"),
        (4, "ratio", "float"),
        (5, "price", "decimal(20,2)"),
        (6, "day", "date"),
        (7, "clock", "time"),
        (8, "wall", "timestamp"),
        (9, "instant", "timestamptz"),
        (10, "name", "string"),
    ]);
    let time = "0001-02-03T04:05:06.000007";
    table.append(&format!(
        "true,{},-7,0.1,-123456789012345678.91,9999-12-31,23:59:59.5,{time},{time}Z,it's\\",
        i64::MIN
    ));
    let (harness, pins) = (Harness::new(), table.pin());
    let change =
        harness.runtime.block_on(harness.lake.changes(&pins[0], pins[0].origin())).unwrap();
    for column in "flag least small ratio price day clock wall instant name".split(' ') {
        let value = change.touched(column).unwrap().bounds().unwrap().low.unwrap();
        let mut query = noctua_sql::parse("SELECT count(*) FROM db.t").unwrap().query;
        let equal = Expr::column(column).binary(BinaryOp::Eq, value.to_expr());
        query.first_select_mut().filter = Some(equal);
        harness.check(&harness.engine.dialect().print(&query), &pins, "1");
    }
}
