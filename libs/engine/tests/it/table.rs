//! Writes Iceberg tables file by file, in shapes that only other engines produce.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use futures::executor::block_on;
use iceberg::arrow::{
    arrow_primitive_to_literal, schema_to_arrow_schema, strip_metadata_from_schema,
};
use iceberg::io::FileIO;
use iceberg::metadata_columns::{
    RESERVED_FIELD_ID_DELETE_FILE_PATH, RESERVED_FIELD_ID_DELETE_FILE_POS,
};
use iceberg::spec::{
    DataContentType, DataFile, DataFileBuilder, DataFileFormat, FormatVersion, MAIN_BRANCH,
    ManifestList, ManifestListWriter, ManifestWriterBuilder, NestedField, Operation, Schema,
    Snapshot, SortOrder, Struct, Summary, TableMetadata, TableMetadataBuilder, Transform,
    UnboundPartitionSpec,
};
use iceberg::transform::create_transform_function;
use iceberg::writer::file_writer::{FileWriter, FileWriterBuilder, ParquetWriterBuilder};
use noctua_lake::Pin;
use noctua_sql::{TableName, TableSchema};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use tempfile::TempDir;

/// A column: its field id, name and Iceberg type, which is JSON if it is nested.
pub(crate) type Column<'a> = (i32, &'a str, &'a str);

/// The table `db.t`.
pub(crate) struct Table {
    dir: TempDir,
    io: FileIO,
    metadata: TableMetadata,
    files: usize,
}

impl Table {
    pub(crate) fn new(columns: &[Column]) -> Self {
        // Locations are not URLs, so none of this may be escaped or unescaped.
        let dir = TempDir::with_prefix("a b%20é#").unwrap();
        let unpartitioned = UnboundPartitionSpec::builder().build();
        let location = dir.path().display().to_string();
        let builder = TableMetadataBuilder::new(
            schema(columns),
            unpartitioned,
            SortOrder::unsorted_order(),
            location,
            FormatVersion::V2,
            HashMap::new(),
        );
        Self {
            dir,
            io: FileIO::new_with_fs(),
            metadata: builder.unwrap().build().unwrap().metadata,
            files: 0,
        }
    }

    pub(crate) fn alter(
        &mut self,
        change: impl FnOnce(TableMetadataBuilder) -> iceberg::Result<TableMetadataBuilder>,
    ) {
        self.metadata =
            change(self.metadata.clone().into_builder(None)).unwrap().build().unwrap().metadata;
    }

    pub(crate) fn evolve(&mut self, columns: &[Column]) {
        self.alter(|table| table.add_current_schema(schema(columns)));
    }

    pub(crate) fn partition_by(&mut self, parts: &[(i32, Transform)]) {
        let spec = parts.iter().fold(UnboundPartitionSpec::builder(), |spec, (id, transform)| {
            let name: String =
                format!("p{id}{transform}").chars().filter(char::is_ascii_alphanumeric).collect();
            spec.add_partition_field(*id, name, *transform).unwrap()
        });
        self.alter(|table| table.add_default_partition_spec(spec.build()));
    }

    /// A data file of `rows`, spelled as answers are, in the partition of the first.
    pub(crate) fn file(&mut self, rows: &str) -> DataFileBuilder {
        let schema = self.metadata.current_schema().clone();
        self.file_of(&batch(&schema, rows))
    }

    pub(crate) fn file_of(&mut self, rows: &RecordBatch) -> DataFileBuilder {
        let mut file = self.write(self.metadata.current_schema().as_ref().clone(), rows);
        file.partition(self.partition_of(rows));
        file
    }

    /// A file of only `columns`, in the partition of the whole row `like`.
    pub(crate) fn partial_file(
        &mut self,
        columns: &[Column],
        rows: &str,
        like: &str,
    ) -> DataFileBuilder {
        let mut file = self.write(schema(columns), &batch(&schema(columns), rows));
        file.partition(self.partition_of(&batch(self.metadata.current_schema(), like)));
        file
    }

    /// A file that has no field ids, as one imported from Hive.
    pub(crate) fn imported_file(&mut self, columns: &[Column], rows: &str) -> DataFileBuilder {
        let rows = batch(&schema(columns), rows);
        let bare = Arc::new(strip_metadata_from_schema(&rows.schema()).unwrap());
        let path = self.new_path("parquet");
        let mut writer =
            ArrowWriter::try_new(File::create(&path).unwrap(), bare.clone(), None).unwrap();
        writer.write(&RecordBatch::try_new(bare, rows.columns().to_vec()).unwrap()).unwrap();
        writer.close().unwrap();
        let mut file = DataFileBuilder::default();
        file.content(DataContentType::Data)
            .file_format(DataFileFormat::Parquet)
            .file_size_in_bytes(std::fs::metadata(&path).unwrap().len())
            .file_path(path)
            .record_count(rows.num_rows() as u64)
            .partition(Struct::empty())
            .partition_spec_id(0);
        file
    }

    pub(crate) fn equality_deletes(
        &mut self,
        key: &[Column],
        rows: &str,
        like: &str,
    ) -> DataFileBuilder {
        let mut file = self.partial_file(key, rows, like);
        file.content(DataContentType::EqualityDeletes)
            .equality_ids(Some(key.iter().map(|column| column.0).collect()));
        file
    }

    pub(crate) fn position_deletes(&mut self, rows: &[(&DataFile, i64)]) -> DataFileBuilder {
        let schema = schema(&[
            (RESERVED_FIELD_ID_DELETE_FILE_PATH, "file_path", "string"),
            (RESERVED_FIELD_ID_DELETE_FILE_POS, "pos", "long"),
        ]);
        let columns: Vec<ArrayRef> = vec![
            Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.0.file_path()))),
            Arc::new(arrow::array::Int64Array::from_iter_values(rows.iter().map(|row| row.1))),
        ];
        let batch =
            RecordBatch::try_new(Arc::new(schema_to_arrow_schema(&schema).unwrap()), columns)
                .unwrap();
        let mut file = self.write(schema, &batch);
        file.content(DataContentType::PositionDeletes).partition(rows[0].0.partition().clone());
        file
    }

    pub(crate) fn append(&mut self, rows: &str) -> DataFile {
        let file = self.file(rows);
        self.commit([file]).remove(0)
    }

    /// Adds a snapshot with `files`.
    pub(crate) fn commit(
        &mut self,
        files: impl IntoIterator<Item = DataFileBuilder>,
    ) -> Vec<DataFile> {
        self.commit_onto(self.manifests(), files)
    }

    /// Adds a snapshot with `files` and, of the earlier manifests, only these.
    pub(crate) fn commit_onto(
        &mut self,
        mut manifests: Vec<iceberg::spec::ManifestFile>,
        files: impl IntoIterator<Item = DataFileBuilder>,
    ) -> Vec<DataFile> {
        let files: Vec<DataFile> = files.into_iter().map(|file| file.build().unwrap()).collect();
        let sequence = self.metadata.next_sequence_number();
        for deletes in [false, true] {
            let files: Vec<_> = files
                .iter()
                .filter(|file| (file.content_type() != DataContentType::Data) == deletes)
                .collect();
            if files.is_empty() {
                continue;
            }
            let path = self.new_path("avro");
            let spec = self.metadata.default_partition_spec().as_ref().clone();
            let builder = ManifestWriterBuilder::new(
                self.io.new_output(path).unwrap(),
                Some(sequence),
                self.metadata.current_schema().clone(),
                spec,
            );
            let mut manifest =
                if deletes { builder.build_v2_deletes() } else { builder.build_v2_data() };
            for file in files {
                manifest.add_file(file.clone(), sequence).unwrap();
            }
            manifests.push(block_on(manifest.write_manifest_file()).unwrap());
        }

        let path = self.new_path("avro");
        let parent = self.metadata.current_snapshot_id();
        let output = block_on(self.io.new_output(&path).unwrap().writer()).unwrap();
        let mut list = ManifestListWriter::v2(output, sequence, parent, sequence);
        list.add_manifests(manifests.into_iter()).unwrap();
        block_on(list.close()).unwrap();
        let snapshot = Snapshot::builder()
            .with_snapshot_id(sequence)
            .with_parent_snapshot_id(parent)
            .with_sequence_number(sequence)
            .with_timestamp_ms(self.metadata.last_updated_ms())
            .with_manifest_list(path)
            .with_summary(Summary {
                operation: Operation::Overwrite,
                additional_properties: HashMap::new(),
            })
            .with_schema_id(self.metadata.current_schema_id())
            .build();
        self.alter(|table| table.set_branch_snapshot(snapshot, MAIN_BRANCH));
        files
    }

    pub(crate) fn manifests(&self) -> Vec<iceberg::spec::ManifestFile> {
        self.metadata.current_snapshot().map_or_else(Vec::new, |snapshot| {
            let bytes = std::fs::read(snapshot.manifest_list()).unwrap();
            ManifestList::parse_with_version(&bytes, FormatVersion::V2).unwrap().entries().to_vec()
        })
    }

    pub(crate) fn pin(&mut self) -> [Pin; 1] {
        let metadata_location = self.new_path("metadata.json");
        std::fs::write(&metadata_location, serde_json::to_vec(&self.metadata).unwrap()).unwrap();
        [Pin {
            name: TableName { namespace: "db".into(), name: "t".into() },
            uuid: self.metadata.uuid(),
            metadata_location,
            snapshot_id: self.metadata.current_snapshot_id(),
            schema: TableSchema { columns: Vec::new() },
            subset: None,
        }]
    }

    /// Row groups are two rows long, so that there are some to skip.
    fn write(&mut self, schema: Schema, rows: &RecordBatch) -> DataFileBuilder {
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(2))
            .set_statistics_truncate_length(None)
            .build();
        let path = self.new_path("parquet");
        let mut file = block_on(async {
            let mut writer = ParquetWriterBuilder::new(properties, Arc::new(schema))
                .build(self.io.new_output(path)?)
                .await?;
            writer.write(rows).await?;
            writer.close().await
        })
        .unwrap()
        .remove(0);
        file.partition_spec_id(self.metadata.default_partition_spec_id());
        file
    }

    fn partition_of(&self, rows: &RecordBatch) -> Struct {
        let schema = self.metadata.current_schema();
        let values = self.metadata.default_partition_spec().fields().iter().map(|part| {
            let source = schema.field_by_id(part.source_id).unwrap();
            let column = rows.column_by_name(&source.name).unwrap().clone();
            let values =
                create_transform_function(&part.transform).unwrap().transform(column).unwrap();
            arrow_primitive_to_literal(
                &values,
                &part.transform.result_type(&source.field_type).unwrap(),
            )
            .unwrap()
            .remove(0)
        });
        values.collect()
    }

    fn new_path(&mut self, extension: &str) -> String {
        self.files += 1;
        format!("{}/{}.{extension}", self.dir.path().display(), self.files)
    }
}

pub(crate) fn schema(columns: &[Column]) -> Schema {
    let fields = columns.iter().map(|&(id, name, ty)| {
        let json = if ty.starts_with('{') { ty.to_owned() } else { format!("\"{ty}\"") };
        Arc::new(NestedField::optional(id, name, serde_json::from_str(&json).unwrap()))
    });
    Schema::builder().with_fields(fields).build().unwrap()
}

fn batch(schema: &Schema, rows: &str) -> RecordBatch {
    let schema = Arc::new(schema_to_arrow_schema(schema).unwrap());
    let columns = schema.fields().iter().enumerate().map(|(index, field)| {
        let text: StringArray = rows
            .split(' ')
            .map(|row| row.split(',').nth(index).filter(|value| *value != "-"))
            .collect();
        cast_with_options(
            &text,
            field.data_type(),
            &CastOptions { safe: false, ..CastOptions::default() },
        )
        .unwrap()
    });
    RecordBatch::try_new(schema.clone(), columns.collect()).unwrap()
}
