//! Does to `shop.sales` what only other engines do.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use iceberg::arrow::schema_to_arrow_schema;
use iceberg::spec::{
    DataContentType, FormatVersion, Literal, MAIN_BRANCH, ManifestListWriter,
    ManifestWriterBuilder, NestedField, Operation, PrimitiveType, Schema, Snapshot,
    SnapshotReference, SnapshotRetention, Struct, Summary, TableMetadataBuilder, Transform,
    UnboundPartitionSpec,
};
use iceberg::writer::file_writer::{FileWriter, FileWriterBuilder, ParquetWriterBuilder};
use iceberg::{Catalog, MetadataLocation, NamespaceIdent, TableCreation};

use crate::fixture::Fixture;

pub(crate) fn schema(fields: &[(i32, &str, PrimitiveType)]) -> Schema {
    let fields = fields
        .iter()
        .map(|(id, name, ty)| Arc::new(NestedField::optional(*id, *name, ty.clone().into())));
    Schema::builder().with_fields(fields).build().unwrap()
}

pub(crate) fn spec(source_id: i32, name: &str, transform: Transform) -> UnboundPartitionSpec {
    UnboundPartitionSpec::builder().add_partition_field(source_id, name, transform).unwrap().build()
}

pub(crate) async fn create(version: FormatVersion, spec: UnboundPartitionSpec) -> Fixture {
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
pub(crate) async fn evolve(
    fixture: &Fixture,
    change: impl FnOnce(TableMetadataBuilder) -> iceberg::Result<TableMetadataBuilder>,
) {
    let table = fixture.table().await;
    let metadata =
        change(table.metadata().clone().into_builder(None)).unwrap().build().unwrap().metadata;
    let location =
        MetadataLocation::from_str(table.metadata_location().unwrap()).unwrap().with_next_version();
    let location = location.try_with_new_metadata(&metadata).unwrap();
    metadata.write_to(table.file_io(), &location).await.unwrap();
    let database = sqlx::SqlitePool::connect(&fixture.config.uri).await.unwrap();
    let update = "UPDATE iceberg_tables SET metadata_location = $1 WHERE table_name = 'sales'";
    let update = sqlx::query(update).bind(location.to_string());
    update.execute(&database).await.unwrap();
}

/// Hides a row of one region with an equality delete file, in a snapshot that states no totals.
pub(crate) async fn delete(fixture: &Fixture, id: i64, region: &str) {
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

pub(crate) async fn roll_back(fixture: &Fixture, to: Option<i64>) {
    let main = SnapshotReference::new(to.unwrap(), SnapshotRetention::branch(None, None, None));
    evolve(fixture, |builder| builder.set_ref(MAIN_BRANCH, main)).await;
}

/// Forgets snapshots, whoever may need them.
pub(crate) async fn expire(fixture: &Fixture, snapshots: &[Option<i64>]) {
    let ids: Vec<_> = snapshots.iter().flatten().copied().collect();
    evolve(fixture, |builder| Ok(builder.remove_snapshots(&ids))).await;
}

/// Commits a snapshot with the current one's files, and with `properties` as its whole summary.
pub(crate) async fn recommit(fixture: &Fixture, operation: Operation, properties: &[(&str, &str)]) {
    let table = fixture.table().await;
    let (metadata, parent) = (table.metadata(), table.metadata().current_snapshot().unwrap());
    let properties = properties.iter().map(|&(key, value)| (key.to_owned(), value.to_owned()));
    let snapshot = Snapshot::builder()
        .with_snapshot_id(metadata.next_sequence_number())
        .with_parent_snapshot_id(Some(parent.snapshot_id()))
        .with_sequence_number(metadata.next_sequence_number())
        .with_timestamp_ms(metadata.last_updated_ms())
        .with_manifest_list(parent.manifest_list())
        .with_summary(Summary { operation, additional_properties: properties.collect() })
        .build();
    evolve(fixture, |builder| builder.set_branch_snapshot(snapshot, MAIN_BRANCH)).await;
}

pub(crate) async fn set_property(fixture: &Fixture, key: &str, value: &str) {
    let properties = HashMap::from([(key.to_owned(), value.to_owned())]);
    evolve(fixture, |builder| builder.set_properties(properties)).await;
}
