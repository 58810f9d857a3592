//! What a change holds, for each kind of commit.

use arrow::array::RecordBatch;
use iceberg::spec::{FormatVersion, Operation, PrimitiveType, Transform, UnboundPartitionSpec};
use noctua_lake::{Change, Error, Lake, Mode, RestatementKind};

use crate::fixture::{FEBRUARY, Fixture, JANUARY, MARCH, batch, options, sales, shown, write};
use crate::other_engine::{create, delete, evolve, recommit, schema, set_property, spec};

fn touched(change: &Change, column: &str) -> String {
    shown(&change.touched(column).unwrap())
}

fn kinds(change: &Change) -> Vec<RestatementKind> {
    change.restatements().iter().map(|restatement| restatement.kind).collect()
}

fn partitions(change: &Change) -> Vec<String> {
    change.partitions().iter().map(ToString::to_string).collect()
}

#[tokio::test]
async fn appends_are_counted_and_bounded() {
    let fixture = Fixture::new().await;
    let start = fixture.append(&[(1, Some("eu"), FEBRUARY)]).await;
    assert!(fixture.changes(&start).await.unwrap().is_empty());

    let before = fixture.files();
    let first = fixture.append(&[(5, Some("us"), MARCH), (7, None, MARCH)]).await;
    let last = fixture.append(&[(8, Some("eu"), JANUARY), (20, Some("eu"), MARCH)]).await;
    let new_data = (fixture.files().into_iter())
        .filter(|path| !before.contains(path) && path.extension().unwrap() == "parquet");
    let bytes: u64 = new_data.map(|path| path.metadata().unwrap().len()).sum();

    let change = fixture.changes(&start).await.unwrap();
    let counts = change.appended_counts();
    assert_eq!((counts.rows, counts.files, counts.bytes), (4, 3, bytes));
    assert_eq!((change.added_counts(), change.removed_counts().files), (counts, 0));
    assert_eq!(kinds(&change), []);
    assert_eq!(touched(&change, "id"), "5..8 20..20");
    assert_eq!(touched(&change, "REGION"), "eu..eu us..us null");
    assert_eq!(touched(&change, "at"), format!("{JANUARY}..{JANUARY} {MARCH}..{MARCH}"));
    assert_eq!(partitions(&change), ["at_month=2024-01", "at_month=2024-03"]);
    assert_eq!(change.snapshots_needed(), [last.snapshot_id.unwrap()]);
    let table = fixture.table().await;
    let committed = table.metadata().snapshot_by_id(first.snapshot_id.unwrap()).unwrap();
    assert_eq!(change.first_commit(), committed.timestamp().ok());
    assert_eq!(
        change.touched("regoin").unwrap_err().to_string(),
        "shop.sales has no column regoin; did you mean region?"
    );
}

#[tokio::test]
async fn an_append_is_told_without_older_manifests_or_any_data_file() {
    let fixture = Fixture::new().await;
    let start = fixture.append(&[(1, None, JANUARY)]).await;
    let old = fixture.files();
    let end = fixture.append(&[(2, None, MARCH)]).await;
    for path in fixture.files().iter().filter(|path| path.is_file()) {
        if old.contains(path) || path.extension().unwrap() == "parquet" {
            std::fs::remove_file(path).unwrap();
        }
    }
    let cold = Lake::open(&fixture.config).await.unwrap();
    assert_eq!(touched(&cold.changes(&end, start.position()).await.unwrap(), "id"), "2..2");
    let everything = cold.changes(&end, end.origin()).await;
    assert!(matches!(everything, Err(Error::Unreadable { .. })), "{everything:?}");
}

#[tokio::test]
async fn an_overwrite_touches_what_it_removed_and_what_it_wrote() {
    let fixture = Fixture::new().await;
    let start = fixture.append(&[(1, None, JANUARY), (3, None, JANUARY), (9, None, MARCH)]).await;
    let middle = fixture.append(&[(30, None, FEBRUARY)]).await;
    let end = fixture.write(Mode::ReplacePartitions, "", &[(6, None, JANUARY)]).await.pin;

    let change = fixture.changes(&start).await.unwrap();
    assert_eq!(kinds(&change), [RestatementKind::Overwrite]);
    assert_eq!(Some(change.restatements()[0].snapshot_id), end.snapshot_id);
    assert_eq!(touched(&change, "id"), "1..3 6..6 30..30");
    assert_eq!(partitions(&change), ["at_month=2024-01", "at_month=2024-02"]);
    let rows = [change.appended_counts(), change.added_counts(), change.removed_counts()];
    assert_eq!(rows.map(|counts| counts.rows), [1, 2, 2]);
    assert_eq!(change.snapshots_needed(), [&middle, &end].map(|pin| pin.snapshot_id.unwrap()));

    let everything = fixture.lake.changes(&end, end.origin()).await.unwrap();
    assert_eq!((kinds(&everything), everything.appended_counts().rows), (vec![], 3));
}

#[tokio::test]
async fn compaction_and_commits_that_change_no_file_are_no_change() {
    let fixture = Fixture::new().await;
    let start = fixture.append(&[(1, None, JANUARY)]).await;
    let appended = fixture.append(&[(5, None, JANUARY)]).await;
    let compacted = fixture.compact().await;
    let change = fixture.changes(&start).await.unwrap();
    assert_eq!((kinds(&change), touched(&change, "id")), (vec![], "5..5".to_owned()));
    // Only the earlier one still has the appended file.
    assert_eq!(
        change.snapshots_needed(),
        [&appended, &compacted].map(|it| it.snapshot_id.unwrap())
    );

    fixture.append(&[]).await;
    recommit(&fixture, Operation::Overwrite, &[]).await;
    let change = fixture.changes(&appended).await.unwrap();
    assert!(change.is_empty() && change.touched("id").unwrap().is_empty());
    assert_eq!(change.first_commit(), None);
}

#[tokio::test]
async fn a_delete_file_touches_its_keys_and_the_files_that_it_applies_to() {
    let fixture = create(FormatVersion::V2, spec(2, "region", Transform::Identity)).await;
    let (eu, us) = (Some("eu"), Some("us"));
    let start = fixture.append(&[(1, eu, JANUARY), (9, eu, FEBRUARY), (4, us, MARCH)]).await;
    delete(&fixture, 4, "eu").await;
    let change = fixture.changes(&start).await.unwrap();
    assert_eq!(kinds(&change), [RestatementKind::Delete]);
    assert_eq!(touched(&change, "id"), "4..4");
    assert_eq!(touched(&change, "at"), format!("{JANUARY}..{FEBRUARY}"));
    assert_eq!(partitions(&change), ["region=eu"]);
    assert_eq!(change.removed_counts().rows, 1);

    let start = fixture.pin().await;
    delete(&fixture, 5, "asia").await;
    assert!(fixture.changes(&start).await.unwrap().is_empty());
}

#[tokio::test]
async fn without_bounds_the_partition_is_touched_and_else_everything() {
    // Bounds this long are not stored.
    let long = "x".repeat(200);
    for (partition_by, expected) in [("truncate(2, region)", "xx..xy"), ("month(at)", "..")] {
        let fixture = Fixture::new().await;
        let start = fixture.write(Mode::Append, partition_by, &[]).await.pin;
        fixture.append(&[(1, Some(&long), JANUARY)]).await;
        assert_eq!(touched(&fixture.changes(&start).await.unwrap(), "region"), expected);
    }
}

#[tokio::test]
async fn columns_are_followed_by_id_and_partitions_by_their_own_spec() {
    let fixture = create(FormatVersion::V2, UnboundPartitionSpec::builder().build()).await;
    let start = fixture.append(&[(1, None, JANUARY)]).await;
    fixture.append(&[(2, Some("eu"), JANUARY)]).await;
    let columns = [
        (1, "key", PrimitiveType::Long),
        (4, "region", PrimitiveType::String),
        (3, "at", PrimitiveType::Timestamp),
    ];
    evolve(&fixture, |table| {
        let table = table.add_current_schema(schema(&columns))?;
        table.add_default_partition_spec(spec(3, "day", Transform::Day))
    })
    .await;
    let rows = batch(&[(7, Some("us"), MARCH)]);
    let named = columns.iter().map(|column| column.1).zip(rows.columns().iter().cloned());
    let rows = RecordBatch::try_from_iter(named).unwrap();
    write(&fixture.lake, options(Mode::Append, ""), rows).await.unwrap();

    let change = fixture.changes(&start).await.unwrap();
    assert_eq!(touched(&change, "key"), "2..2 7..7");
    assert!(change.touched("region").unwrap().is_everything());
    assert_eq!(partitions(&change), ["", "day=2024-03-15"]);
}

#[tokio::test]
async fn format_v1_and_compressed_metadata_keep_their_tags_through_other_commits() {
    for (version, codec) in
        [(FormatVersion::V1, "none"), (FormatVersion::V1, "gzip"), (FormatVersion::V2, "gzip")]
    {
        let fixture = create(version, spec(3, "month", Transform::Month)).await;
        set_property(&fixture, "write.metadata.compression-codec", codec).await;
        let start = fixture.append(&[(1, None, JANUARY)]).await;
        let tagged = [start.snapshot_id.unwrap()];
        fixture.lake.retain(&sales(), start.uuid, "job", &tagged).await.unwrap();
        fixture.append(&[(5, None, MARCH)]).await;
        fixture.write(Mode::ReplacePartitions, "", &[(3, None, JANUARY)]).await;
        let expiry = fixture.lake.expire(&sales(), chrono::DateTime::<chrono::Utc>::MAX_UTC).await;
        assert_eq!(expiry.unwrap().snapshots, 0);

        let change = fixture.changes(&start).await.unwrap();
        assert_eq!(kinds(&change), [RestatementKind::Overwrite]);
        assert_eq!(touched(&change, "id"), "1..1 3..3 5..5");
        assert_eq!(fixture.ids().await, [3, 5]);
    }
}
