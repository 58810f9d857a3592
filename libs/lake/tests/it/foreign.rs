//! Tables that another engine created, evolved or deleted rows from.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{Int32Array, Int64Array, RecordBatch};
use iceberg::arrow::schema_to_arrow_schema;
use iceberg::spec::{
    DataContentType, FormatVersion, Literal, MAIN_BRANCH, ManifestListWriter,
    ManifestWriterBuilder, NestedField, Operation, PrimitiveType, Schema, Snapshot, Struct,
    Summary, TableMetadataBuilder, Transform, UnboundPartitionSpec,
};
use iceberg::writer::file_writer::{FileWriter, FileWriterBuilder, ParquetWriterBuilder};
use iceberg::{Catalog, MetadataLocation, NamespaceIdent, TableCreation};
use noctua_lake::Mode;

use crate::fixture::{FEBRUARY, Fixture, JANUARY, batch, options, write};

fn schema(fields: &[(i32, &str, PrimitiveType)]) -> Schema {
    let fields = fields
        .iter()
        .map(|(id, name, ty)| Arc::new(NestedField::optional(*id, *name, ty.clone().into())));
    Schema::builder().with_fields(fields).build().unwrap()
}

fn spec(source_id: i32, name: &str, transform: Transform) -> UnboundPartitionSpec {
    UnboundPartitionSpec::builder().add_partition_field(source_id, name, transform).unwrap().build()
}

async fn create(version: FormatVersion, spec: UnboundPartitionSpec) -> Fixture {
    let fixture = Fixture::new().await;
    let (catalog, shop) = (fixture.catalog().await, NamespaceIdent::new("shop".into()));
    catalog.create_namespace(&shop, HashMap::new()).await.unwrap();
    let columns = [
        (1, "id", PrimitiveType::Long),
        (2, "region", PrimitiveType::String),
        (3, "at", PrimitiveType::Timestamp),
    ];
    let creation = TableCreation::builder()
        .name("sales".into())
        .schema(schema(&columns))
        .partition_spec(spec)
        .format_version(version);
    catalog.create_table(&shop, creation.build()).await.unwrap();
    fixture
}

/// Commits new metadata as another engine would.
async fn evolve(
    fixture: &Fixture,
    change: impl FnOnce(TableMetadataBuilder) -> iceberg::Result<TableMetadataBuilder>,
) {
    let table = fixture.table().await;
    let metadata =
        change(table.metadata().clone().into_builder(None)).unwrap().build().unwrap().metadata;
    let location =
        MetadataLocation::from_str(table.metadata_location().unwrap()).unwrap().with_next_version();
    metadata.write_to(table.file_io(), &location).await.unwrap();
    let database = sqlx::SqlitePool::connect(&fixture.config.uri).await.unwrap();
    let update =
        sqlx::query("UPDATE iceberg_tables SET metadata_location = $1").bind(location.to_string());
    update.execute(&database).await.unwrap();
}

/// Hides a row of one region with an equality delete file, in a snapshot that states no totals.
async fn delete(fixture: &Fixture, id: i64, region: &str) {
    let table = fixture.table().await;
    let metadata = table.metadata();
    let output = |name: &str| {
        table.file_io().new_output(format!("{}/{id}-{name}", metadata.location())).unwrap()
    };
    let key = Arc::new(schema(&[(1, "id", PrimitiveType::Long)]));
    let row = RecordBatch::try_new(
        schema_to_arrow_schema(&key).unwrap().into(),
        vec![Arc::new(Int64Array::from(vec![id]))],
    );
    let mut parquet = ParquetWriterBuilder::new(Default::default(), key)
        .build(output("deletes.parquet"))
        .await
        .unwrap();
    parquet.write(&row.unwrap()).await.unwrap();
    let mut file = parquet.close().await.unwrap().remove(0);
    file.content(DataContentType::EqualityDeletes).equality_ids(Some(vec![1])).partition_spec_id(0);
    file.partition(Struct::from_iter([Some(Literal::string(region))]));

    let (parent, sequence) =
        (metadata.current_snapshot().unwrap(), metadata.next_sequence_number());
    let spec = metadata.default_partition_spec().as_ref().clone();
    let mut manifest = ManifestWriterBuilder::new(
        output("m.avro"),
        Some(id),
        metadata.current_schema().clone(),
        spec,
    )
    .build_v2_deletes();
    manifest.add_file(file.build().unwrap(), sequence).unwrap();
    let manifest = manifest.write_manifest_file().await.unwrap();
    let inherited = table.manifest_list_reader(parent).load().await.unwrap().consume_entries();
    let mut list = ManifestListWriter::v2(
        output("list.avro").writer().await.unwrap(),
        id,
        Some(parent.snapshot_id()),
        sequence,
    );
    list.add_manifests(inherited.into_iter().chain([manifest])).unwrap();
    list.close().await.unwrap();

    let snapshot = Snapshot::builder()
        .with_snapshot_id(id)
        .with_parent_snapshot_id(Some(parent.snapshot_id()))
        .with_sequence_number(sequence)
        .with_timestamp_ms(metadata.last_updated_ms())
        .with_manifest_list(output("list.avro").location())
        .with_summary(Summary {
            operation: Operation::Delete,
            additional_properties: HashMap::new(),
        })
        .build();
    evolve(fixture, |builder| builder.set_branch_snapshot(snapshot, MAIN_BRANCH)).await;
}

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
