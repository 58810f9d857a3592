//! Does to a table what only other engines do.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use chrono::Utc;
use iceberg::MetadataLocation;
use iceberg::arrow::schema_to_arrow_schema;
use iceberg::io::OutputFile;
use iceberg::metadata_columns::{delete_file_path_field, delete_file_pos_field};
use iceberg::spec::{
    DataContentType, DataFile, DataFileBuilder, Literal, MAIN_BRANCH, ManifestListWriter,
    ManifestWriterBuilder, NestedField, NestedFieldRef, Operation, Schema, Snapshot,
    SnapshotReference, SnapshotRetention, Struct, Summary, TableMetadataBuilder,
};
use iceberg::table::Table;
use iceberg::writer::file_writer::{FileWriter, FileWriterBuilder, ParquetWriterBuilder};
use noctua_lake::{CatalogConfig, Lake};
use noctua_sql::TableName;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use sqlx::{Connection, SqliteConnection};
use uuid::Uuid;

use super::{Layout, Partitioning};
use crate::value::Row;

#[derive(Clone, Copy, Debug)]
pub(crate) enum DeleteBy {
    Equality,
    Position,
}

pub(super) struct OtherEngine {
    catalog_uri: String,
    lake: Lake,
    name: TableName,
}

impl OtherEngine {
    pub(super) fn new(catalog: &CatalogConfig, lake: &Lake, name: TableName) -> Self {
        Self { catalog_uri: catalog.uri.clone(), lake: lake.clone(), name }
    }

    pub(super) async fn append_without_bounds(&self, layout: &Layout, rows: &[Row]) {
        let table = self.table().await;
        let fields = table.metadata().current_schema().as_struct().fields();
        let mut partitions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for row in rows {
            partitions.entry(layout.partition(row)).or_default().push(row.clone());
        }
        let mut files = Vec::new();
        for (partition, rows) in partitions {
            let batch = layout.batch(&rows);
            let column =
                |field: &NestedFieldRef| batch.column_by_name(&field.name).unwrap().clone();
            let mut file = write(&table, fields.into(), fields.iter().map(column).collect()).await;
            file.lower_bounds(HashMap::new()).upper_bounds(HashMap::new());
            file.null_value_counts(HashMap::new()).value_counts(HashMap::new());
            if layout.partitioning != Partitioning::None {
                file.partition(Struct::from_iter([partition.map(Literal::int)]));
            }
            files.push(file.build().unwrap());
        }
        self.commit(&table, Operation::Append, files).await;
    }

    /// Writes a delete file for each data file that holds any of `ids`.
    pub(super) async fn delete(&self, ids: &[i64], by: DeleteBy) {
        let table = self.table().await;
        let id_field = table.metadata().current_schema().field_by_name("id").unwrap();
        let mut files = Vec::new();
        for data in data_files(&table).await {
            let (positions, found): (Vec<i64>, Vec<i64>) =
                (0..).zip(ids_in(&table, &data).await).filter(|(_, id)| ids.contains(id)).unzip();
            if found.is_empty() {
                continue;
            }
            let mut file = match by {
                DeleteBy::Equality => {
                    let columns: Vec<ArrayRef> = vec![Arc::new(Int64Array::from(found))];
                    let mut file = write(&table, vec![id_field.clone()], columns).await;
                    file.content(DataContentType::EqualityDeletes);
                    file.equality_ids(Some(vec![id_field.id]));
                    file
                }
                DeleteBy::Position => {
                    let fields = [delete_file_path_field(), delete_file_pos_field()];
                    let paths = StringArray::from(vec![data.file_path(); positions.len()]);
                    let columns: Vec<ArrayRef> =
                        vec![Arc::new(paths), Arc::new(Int64Array::from(positions))];
                    let mut file = write(&table, fields.map(Arc::clone).into(), columns).await;
                    file.content(DataContentType::PositionDeletes);
                    file
                }
            };
            files.push(file.partition(data.partition().clone()).build().unwrap());
        }
        self.commit(&table, Operation::Delete, files).await;
    }

    pub(super) async fn roll_back(&self, snapshot: i64) {
        let main = SnapshotReference::new(snapshot, SnapshotRetention::branch(None, None, None));
        self.alter(&self.table().await, |builder| builder.set_ref(MAIN_BRANCH, main)).await;
    }

    pub(super) async fn forget_history(&self) {
        let table = self.table().await;
        let ids = table.metadata().snapshots().map(|snapshot| snapshot.snapshot_id());
        let old: Vec<_> =
            ids.filter(|id| Some(*id) != table.metadata().current_snapshot_id()).collect();
        self.alter(&table, |builder| Ok(builder.remove_snapshots(&old))).await;
    }

    pub(super) async fn drop_and_add(&self, column: &str) {
        let table = self.table().await;
        let mut fields = table.metadata().current_schema().as_struct().fields().to_vec();
        let dropped = fields.remove(fields.iter().position(|field| field.name == column).unwrap());
        let id = table.metadata().last_column_id() + 1;
        fields.push(Arc::new(NestedField::optional(id, column, (*dropped.field_type).clone())));
        let schema = Schema::builder().with_fields(fields).build().unwrap();
        self.alter(&table, |builder| builder.add_current_schema(schema)).await;
    }

    async fn table(&self) -> Table {
        self.lake.open_pin(&self.lake.pin(&self.name).await.unwrap()).await.unwrap()
    }

    /// Adds a snapshot with `files`, whose summary states no totals.
    async fn commit(&self, table: &Table, operation: Operation, files: Vec<DataFile>) {
        let metadata = table.metadata();
        let (parent, sequence) =
            (metadata.current_snapshot().unwrap(), metadata.next_sequence_number());
        let id = (Uuid::new_v4().as_u64_pair().0 >> 1) as i64;
        let (schema, spec) = (metadata.current_schema(), metadata.default_partition_spec());
        let builder = ManifestWriterBuilder::new(
            output(table, "avro"),
            Some(id),
            schema.clone(),
            (**spec).clone(),
        );
        let mut manifest = match operation {
            Operation::Delete => builder.build_v2_deletes(),
            _ => builder.build_v2_data(),
        };
        files.into_iter().for_each(|file| manifest.add_file(file, sequence).unwrap());
        let manifest = manifest.write_manifest_file().await.unwrap();

        let inherited = table.manifest_list_reader(parent).load().await.unwrap().consume_entries();
        let list_file = output(table, "avro");
        let (location, writer) =
            (list_file.location().to_owned(), list_file.writer().await.unwrap());
        let mut list = ManifestListWriter::v2(writer, id, Some(parent.snapshot_id()), sequence);
        list.add_manifests(inherited.into_iter().chain([manifest])).unwrap();
        list.close().await.unwrap();

        let snapshot = Snapshot::builder()
            .with_snapshot_id(id)
            .with_parent_snapshot_id(Some(parent.snapshot_id()))
            .with_sequence_number(sequence)
            .with_timestamp_ms(Utc::now().timestamp_millis())
            .with_manifest_list(location)
            .with_summary(Summary { operation, additional_properties: HashMap::new() })
            .with_schema_id(metadata.current_schema_id())
            .build();
        self.alter(table, |builder| builder.set_branch_snapshot(snapshot, MAIN_BRANCH)).await;
    }

    /// Writes new metadata, and points the catalog at it.
    async fn alter(
        &self,
        table: &Table,
        change: impl FnOnce(TableMetadataBuilder) -> iceberg::Result<TableMetadataBuilder>,
    ) {
        let builder = change(table.metadata().clone().into_builder(None)).unwrap();
        let metadata = builder.build().unwrap().metadata;
        let old = table.metadata_location().unwrap();
        let new = MetadataLocation::from_str(old).unwrap().with_next_version();
        let new = new.try_with_new_metadata(&metadata).unwrap();
        metadata.write_to(table.file_io(), &new).await.unwrap();
        let mut catalog = SqliteConnection::connect(&self.catalog_uri).await.unwrap();
        let swap = "UPDATE iceberg_tables SET metadata_location = $1 WHERE metadata_location = $2";
        let swap = sqlx::query(swap).bind(new.to_string()).bind(old);
        assert_eq!(swap.execute(&mut catalog).await.unwrap().rows_affected(), 1);
    }
}

fn output(table: &Table, extension: &str) -> OutputFile {
    let path = format!("{}/data/{}.{extension}", table.metadata().location(), Uuid::new_v4());
    table.file_io().new_output(path).unwrap()
}

async fn write(
    table: &Table,
    fields: Vec<NestedFieldRef>,
    columns: Vec<ArrayRef>,
) -> DataFileBuilder {
    let schema = Schema::builder().with_fields(fields).build().unwrap();
    let batch = RecordBatch::try_new(schema_to_arrow_schema(&schema).unwrap().into(), columns);
    let builder = ParquetWriterBuilder::new(Default::default(), Arc::new(schema));
    let mut writer = builder.build(output(table, "parquet")).await.unwrap();
    writer.write(&batch.unwrap()).await.unwrap();
    let mut file = writer.close().await.unwrap().remove(0);
    file.partition_spec_id(table.metadata().default_partition_spec_id());
    file
}

async fn data_files(table: &Table) -> Vec<DataFile> {
    let list = table.manifest_list_reader(table.metadata().current_snapshot().unwrap());
    let mut files = Vec::new();
    for manifest in list.load().await.unwrap().entries() {
        let manifest = table.manifest_reader().read(manifest).await.unwrap();
        let alive = manifest.entries().iter().filter(|entry| entry.is_alive());
        files.extend(alive.map(|entry| entry.data_file().clone()));
    }
    files.retain(|file| file.content_type() == DataContentType::Data);
    files
}

/// In the file's order.
async fn ids_in(table: &Table, file: &DataFile) -> Vec<i64> {
    let bytes = table.file_io().new_input(file.file_path()).unwrap().read().await.unwrap();
    let batches = ParquetRecordBatchReaderBuilder::try_new(bytes).unwrap().build().unwrap();
    let ids = |batch: RecordBatch| batch["id"].as_primitive::<Int64Type>().values().to_vec();
    batches.map(Result::unwrap).flat_map(ids).collect()
}
