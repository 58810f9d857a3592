//! The three modes, and what they leave in the manifests.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, RecordBatch,
    StringArray, TimestampMicrosecondArray,
};
use futures::stream;
use iceberg::Catalog;
use iceberg::spec::{Datum, Literal, ManifestStatus, Operation};
use noctua_lake::{Error, Mode, PartitionBy};

use crate::fixture::{FEBRUARY, Fixture, JANUARY, batch, options, sales, write};

fn columns(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn ids(values: &[i64]) -> (&'static str, ArrayRef) {
    ("id", Arc::new(Int64Array::from(values.to_vec())))
}

#[tokio::test]
async fn appends_add_up_and_record_bounds() {
    let fixture = Fixture::new().await;
    let first =
        fixture.write(Mode::Append, "", &[(7, Some("eu"), JANUARY), (3, None, JANUARY)]).await;
    let entries = fixture.entries().await;
    let file = entries[0].data_file();
    assert_eq!(
        (&file.lower_bounds()[&1], &file.upper_bounds()[&1]),
        (&Datum::long(3), &Datum::long(7))
    );
    assert_eq!((file.null_value_counts()[&1], file.null_value_counts()[&2]), (0, 1));

    let mut options = options(Mode::Append, "");
    options.summary.insert("checkpoint".into(), "42".into());
    let reordered = batch(&[(5, None, JANUARY)]).project(&[2, 0, 1]).unwrap();
    let second = write(&fixture.lake, options, reordered).await.unwrap();
    assert_eq!((first.created, first.added_rows, second.created), (true, 2, false));
    assert_eq!(fixture.ids().await, [3, 5, 7]);
    for (key, value) in [
        ("total-records", "3"),
        ("total-data-files", "2"),
        ("added-records", "1"),
        ("checkpoint", "42"),
    ] {
        assert_eq!(fixture.summary(key).await, value, "{key}");
    }
}

#[tokio::test]
async fn replacing_partitions_marks_files_and_keeps_sequence_numbers() {
    let fixture = Fixture::new().await;
    let rows = [(1, Some("eu"), JANUARY), (2, None, FEBRUARY), (3, Some("eu"), FEBRUARY)];
    let first = fixture.write(Mode::Append, "month(at), region", &rows).await.pin.snapshot_id;
    let second = fixture.write(Mode::ReplacePartitions, "", &[(4, None, FEBRUARY)]).await;
    assert_eq!(second.removed_rows, 1);
    assert_eq!(fixture.ids().await, [1, 3, 4]);

    let mut entries = fixture.entries().await;
    entries.sort_by_key(|entry| entry.data_file().lower_bounds()[&1].to_string());
    let entries: Vec<_> = entries
        .iter()
        .map(|entry| (entry.status, entry.snapshot_id, entry.sequence_number))
        .collect();
    let second = second.pin.snapshot_id;
    let existing = (ManifestStatus::Existing, first, Some(1));
    assert_eq!(
        entries,
        [
            existing,
            (ManifestStatus::Deleted, second, Some(1)),
            existing,
            (ManifestStatus::Added, second, Some(2))
        ]
    );
    assert_eq!(fixture.summary("total-records").await, "3");
    assert_eq!(fixture.summary("deleted-data-files").await, "1");
}

#[tokio::test]
async fn replace_removes_every_row_even_with_none_to_add() {
    let fixture = Fixture::new().await;
    fixture
        .write(Mode::Append, "region", &[(1, Some("eu"), JANUARY), (2, Some("us"), JANUARY)])
        .await;
    fixture.write(Mode::Replace, "", &[(3, Some("eu"), JANUARY)]).await;
    assert_eq!(fixture.ids().await, [3]);
    let table = fixture.table().await;
    assert_eq!(
        table.metadata().current_snapshot().unwrap().summary().operation,
        Operation::Overwrite
    );

    fixture.write(Mode::Replace, "", &[]).await;
    assert_eq!(fixture.ids().await, [0; 0]);
    assert_eq!(fixture.summary("total-files-size").await, "0");
    fixture.write(Mode::Append, "", &[(4, None, JANUARY)]).await;
    assert_eq!(fixture.entries().await.len(), 1);
}

#[tokio::test]
async fn replace_takes_new_columns_without_reusing_ids() {
    let fixture = Fixture::new().await;
    fixture.write(Mode::Append, "", &[(1, Some("eu"), JANUARY)]).await;
    let region: ArrayRef = Arc::new(Int64Array::from(vec![9]));
    let rows = columns(vec![("region", region), ids(&[2])]);
    write(&fixture.lake, options(Mode::Replace, "bucket(4, region)"), rows.clone()).await.unwrap();

    let table = fixture.table().await;
    let fields = table.metadata().current_schema().as_struct().fields();
    assert_eq!(
        Vec::from_iter(fields.iter().map(|field| (field.name.as_str(), field.id))),
        [("region", 4), ("id", 1)]
    );
    assert_eq!(fixture.ids().await, [2]);

    let message = fixture.refusal(options(Mode::Replace, ""), columns(vec![ids(&[3])])).await;
    assert!(message.contains("column region partitions"), "{message}");
    write(&fixture.lake, options(Mode::ReplacePartitions, ""), rows).await.unwrap();
    assert_eq!(fixture.ids().await, [2]);
}

#[tokio::test]
async fn every_kind_of_partition_is_found_again() {
    let rows = |id: i64| {
        let time = TimestampMicrosecondArray::from(vec![Some(1), Some(-40_000_000_000_000), None]);
        let price = Decimal128Array::from(vec![Some(1250), Some(-99_999), None])
            .with_precision_and_scale(10, 2);
        columns(vec![
            ids(&[id, id + 1, id + 2]),
            ("at", Arc::new(time.with_timezone("UTC"))),
            ("sale day", Arc::new(Date32Array::from(vec![Some(19_000), Some(-400), None]))),
            ("name", Arc::new(StringArray::from(vec![Some("é/../x"), Some(""), None]))),
            ("price", Arc::new(price.unwrap())),
            ("paid", Arc::new(BooleanArray::from(vec![Some(true), Some(false), None]))),
        ])
    };
    let specs = [
        "at",
        "year(at)",
        "hour(at), paid",
        "DAYS(AT)",
        "\"sale day\"",
        "month(sale day)",
        "name",
        "truncate(2, name)",
        "bucket(name, 1000)",
        "price",
        "truncate(100, price)",
    ];
    for spec in specs {
        let fixture = Fixture::new().await;
        write(&fixture.lake, options(Mode::Append, spec), rows(0)).await.unwrap();
        write(&fixture.lake, options(Mode::ReplacePartitions, spec), rows(10).slice(1, 2))
            .await
            .unwrap();
        assert_eq!(fixture.ids().await, [0, 11, 12], "{spec}");
    }
}

#[tokio::test]
async fn the_last_second_of_a_day_before_1970_is_in_that_day() {
    let fixture = Fixture::new().await;
    fixture.write(Mode::Append, "day(at)", &[(1, None, "1969-12-30T23:59:59.5")]).await;
    assert_eq!(
        fixture.entries().await[0].data_file().partition().fields(),
        [Some(Literal::date(-2))]
    );
}

#[tokio::test]
async fn long_text_in_a_later_row_group_counts_in_the_bounds() {
    let fixture = Fixture::new().await;
    let long = "z".repeat(100);
    let names = std::iter::repeat_n("a", 128 << 10).chain([long.as_str()]);
    let rows = columns(vec![("name", Arc::new(StringArray::from_iter_values(names)))]);
    write(&fixture.lake, options(Mode::Append, ""), rows).await.unwrap();

    let entries = fixture.entries().await;
    assert_eq!(entries[0].data_file().split_offsets().unwrap().len(), 2);
    assert_eq!(entries[0].data_file().upper_bounds()[&1], Datum::string(long));
}

#[tokio::test]
async fn a_failed_first_write_leaves_nothing_even_after_files_were_written() {
    let fixture = Fixture::new().await;
    // A slice counts as its whole buffer, so a few of these fill the writer's.
    let rows = columns(vec![("id", Arc::new(Int64Array::from(vec![0; 4 << 20])))]).slice(0, 1);
    let mut written = Vec::new();
    let batches = std::iter::repeat_n(rows.clone(), 9).map(Ok).chain(std::iter::once_with(|| {
        written = fixture.files();
        Err(Error::Config("the source broke".into()))
    }));
    let outcome = fixture
        .lake
        .write(&sales(), options(Mode::Append, ""), &rows.schema(), stream::iter(batches))
        .await;

    assert!(outcome.unwrap_err().to_string().contains("the source broke"));
    assert!(
        written.iter().any(|path| path.extension().is_some_and(|extension| extension == "parquet"))
    );
    assert_eq!(fixture.files(), Vec::<std::path::PathBuf>::new());
    assert_eq!(fixture.catalog().await.list_namespaces(None).await.unwrap(), []);
}

#[tokio::test]
async fn writes_that_do_not_fit_are_refused_by_name() {
    let fixture = Fixture::new().await;
    let sale = || batch(&[(1, None, JANUARY)]);
    let floats = columns(vec![("id", Arc::new(Float64Array::from(vec![1.5])))]);
    let endless_date = columns(vec![("at", Arc::new(Date32Array::from(vec![0, i32::MAX])))]);
    let endless_time =
        columns(vec![("at", Arc::new(TimestampMicrosecondArray::from(vec![-i64::MAX, 0])))]);
    for (mode, spec, rows, expected) in [
        (Mode::Append, "at", endless_date, "column at cannot hold an infinite date"),
        (Mode::Append, "month(at)", endless_time, "column at cannot hold an infinite date"),
        (Mode::Append, "day(id)", sale(), "day(id): the column's type is long"),
        (Mode::Append, "regoin", sale(), "did you mean region?"),
        (Mode::Append, "day(at), month(at)", sale(), "another field already divides"),
        (Mode::Append, "id", floats.clone(), "the column's type is double"),
        (Mode::ReplacePartitions, "", sale(), "no partitions to replace"),
    ] {
        let message = fixture.refusal(options(mode, spec), rows).await;
        assert!(message.contains(expected), "{message}");
    }

    fixture.write(Mode::Append, "month(at)", &[(1, None, JANUARY)]).await;
    for (spec, rows, expected) in [
        ("day(at)", sale(), "it is partitioned by month(at)"),
        ("", columns(vec![ids(&[1])]), "lack its columns region, at"),
        ("", floats, "its column id is long, not Float64"),
    ] {
        let message = fixture.refusal(options(Mode::Append, spec), rows).await;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn partition_fields_are_parsed_or_explained() {
    let parsed: PartitionBy = "Months( at ),bucket(id,16), \"a,(b\"".parse().unwrap();
    assert_eq!(parsed.to_string(), "month(at), bucket(16, id), \"a,(b\"");
    for bad in ["", "week(at)", "bucket(0, id)", "bucket(id)", "day(at", "a,,b"] {
        assert!(bad.parse::<PartitionBy>().unwrap_err().contains("expected COLUMN"), "{bad}");
    }
}
