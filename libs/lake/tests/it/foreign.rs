//! Tables that another engine created, evolved or deleted rows from.

use std::sync::Arc;

use arrow::array::{Int32Array, Int64Array, RecordBatch};
use iceberg::spec::{FormatVersion, PrimitiveType, Transform};
use noctua_lake::Mode;

use crate::fixture::{FEBRUARY, Fixture, JANUARY, batch, options, write};
use crate::other_engine::{create, delete, evolve, schema, spec};

#[tokio::test]
async fn format_v1_takes_every_mode() {
    let fixture = create(FormatVersion::V1, spec(3, "month", Transform::Month)).await;
    fixture.write(Mode::Append, "month(at)", &[(1, None, JANUARY), (2, None, FEBRUARY)]).await;
    fixture.write(Mode::ReplacePartitions, "", &[(3, None, JANUARY)]).await;
    assert_eq!(fixture.ids().await, [2, 3]);
    fixture.write(Mode::Replace, "", &[(4, None, JANUARY)]).await;
    assert_eq!(fixture.ids().await, [4]);
    assert_eq!(fixture.table().await.metadata().format_version(), FormatVersion::V1);
}

#[tokio::test]
async fn what_cannot_be_written_is_refused() {
    for (version, name, expected) in [
        (FormatVersion::V3, "month", "only v1 and v2"),
        (FormatVersion::V2, "the month", "`the month`"),
    ] {
        let fixture = create(version, spec(3, name, Transform::Month)).await;
        let message =
            fixture.refusal(options(Mode::Append, ""), batch(&[(1, None, JANUARY)])).await;
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn deleted_rows_stay_deleted_and_new_rows_are_not_hidden() {
    let fixture = Fixture::new().await;
    let sale = |id, region| (id, Some(region), JANUARY);
    fixture
        .write(
            Mode::Append,
            "region",
            &[sale(1, "eu"), sale(2, "eu"), sale(3, "us"), sale(4, "us")],
        )
        .await;
    delete(&fixture, 1, "eu").await;
    delete(&fixture, 3, "us").await;
    fixture.write(Mode::Append, "", &[sale(5, "us")]).await;
    assert_eq!(fixture.ids().await, [2, 4, 5]);
    assert_eq!(fixture.summary("total-equality-deletes").await, "2");

    fixture.write(Mode::ReplacePartitions, "", &[sale(1, "eu")]).await;
    assert_eq!(fixture.ids().await, [1, 4, 5]);
    assert_eq!(fixture.summary("total-delete-files").await, "1");
    fixture.write(Mode::Replace, "", &[sale(3, "us")]).await;
    assert_eq!(fixture.ids().await, [3]);
    assert_eq!(fixture.summary("total-delete-files").await, "0");
}

#[tokio::test]
async fn files_of_an_older_spec_are_replaced_only_if_wholly_inside() {
    let fixture = Fixture::new().await;
    let (march, april) = ("2024-03-01T00:00:00", "2024-04-01T00:00:00");
    let rows =
        [(1, Some("eu"), JANUARY), (2, Some("us"), FEBRUARY), (3, None, march), (4, None, april)];
    fixture.write(Mode::Append, "region", &rows).await;
    evolve(&fixture, |builder| {
        builder.add_default_partition_spec(spec(3, "month", Transform::Month))
    })
    .await;

    fixture.write(Mode::ReplacePartitions, "", &[(5, None, JANUARY)]).await;
    assert_eq!(fixture.ids().await, [2, 3, 4, 5]);
    let message =
        fixture.refusal(options(Mode::ReplacePartitions, ""), batch(&[(6, None, march)])).await;
    assert!(message.contains("earlier partitioning"), "{message}");
}

#[tokio::test]
async fn partitions_are_found_after_their_column_is_promoted_and_renamed() {
    let fixture = Fixture::new().await;
    let narrow =
        RecordBatch::try_from_iter([("n", Arc::new(Int32Array::from(vec![1, 2])) as _)]).unwrap();
    write(&fixture.lake, options(Mode::Append, "truncate(2, n)"), narrow).await.unwrap();
    evolve(&fixture, |builder| {
        builder.add_current_schema(schema(&[(1, "id", PrimitiveType::Long)]))
    })
    .await;

    let wide =
        RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![3])) as _)]).unwrap();
    write(&fixture.lake, options(Mode::ReplacePartitions, ""), wide).await.unwrap();
    assert_eq!(fixture.ids().await, [1, 3]);
}
