//! Reads the data files that have deletes, with Iceberg's own reader.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::{Result, ScalarValue, Statistics};
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, Partitioning};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, ExecutionPlan};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use iceberg::arrow::ArrowReader;
use iceberg::metadata_columns::RESERVED_FIELD_ID_POS;
use iceberg::scan::FileScanTask;
use iceberg::spec::{NestedField, Schema, TableMetadata};
use iceberg::table::Table;

use super::files::ScanFile;
use super::{PinnedTable, Unreadable, statistics};

/// Reads `columns` of the rows of `files` that are not deleted.
pub(super) fn scan(
    table: &PinnedTable,
    session: &dyn Session,
    files: &[ScanFile],
    columns: &[usize],
) -> Result<Arc<dyn ExecutionPlan>> {
    if let Some(field) = columns
        .iter()
        .map(|&column| &table.fields()[column])
        .find(|field| members_changed(table.table.metadata(), field))
    {
        let cause = format!(
            "the members of column {} have changed and the table has delete files; compact the table",
            field.name
        );
        return Err(Unreadable::new(&table.name.to_string(), cause).into());
    }
    let read_schema = with_dropped_keys(table.table.metadata(), files)
        .map_err(|error| Unreadable::new(&table.name.to_string(), error))?;
    let read_schema = Arc::new(read_schema);
    let reads = (files.iter())
        .map(|file| {
            Read::new(table, file, columns, &read_schema)
                .map_err(|error| Unreadable::new(file.entry.file_path(), error))
        })
        .collect::<Result<Vec<_>, _>>()?;
    let schema = Arc::new(table.schema.project(columns)?);
    Ok(DataSourceExec::from_data_source(MergeOnRead {
        table: table.table.clone(),
        partitions: session.config().target_partitions().min(reads.len()),
        reads,
        statistics: Arc::new(statistics(files, &schema)),
        schema,
    }))
}

/// Iceberg's reader goes by field id only at the top level, and could mix up such members.
fn members_changed(metadata: &TableMetadata, field: &NestedField) -> bool {
    let mut versions = metadata.schemas_iter().filter_map(|schema| schema.field_by_id(field.id));
    field.field_type.is_nested() && versions.any(|version| version.field_type != field.field_type)
}

/// The current schema, plus the dropped columns that equality deletes still match on.
fn with_dropped_keys(metadata: &TableMetadata, files: &[ScanFile]) -> iceberg::Result<Schema> {
    let current = metadata.current_schema();
    let keys: BTreeSet<i32> = (files.iter().flat_map(|file| &file.deletes))
        .flat_map(|delete| delete.equality_ids.iter().flatten().copied())
        .collect();
    let dropped =
        keys.into_iter().filter(|&id| current.field_by_id(id).is_none()).filter_map(|id| {
            let knowing = metadata
                .schemas_iter()
                .filter(|schema| schema.as_struct().field_by_id(id).is_some());
            let field = knowing.max_by_key(|schema| schema.schema_id())?.field_by_id(id)?;
            Some(Arc::new(NestedField {
                name: format!("\0dropped {id}"),
                ..field.as_ref().clone()
            }))
        });
    Schema::builder()
        .with_fields(current.as_struct().fields().iter().cloned().chain(dropped))
        .build()
}

/// The reading of one file.
#[derive(Debug, Clone)]
struct Read {
    task: FileScanTask,
    /// For each column of the scan, its value in every row, or `None` if the task reads it.
    constants: Vec<Option<ScalarValue>>,
}

impl Read {
    fn new(
        table: &PinnedTable,
        file: &ScanFile,
        columns: &[usize],
        schema: &Arc<Schema>,
    ) -> iceberg::Result<Self> {
        let fields = columns.iter().map(|&column| &table.fields()[column]);
        let constants: Vec<_> = fields.clone().map(|field| file.constant(field)).collect();
        let mut ids: Vec<i32> = fields
            .zip(&constants)
            .filter(|(_, constant)| constant.is_none())
            .map(|(field, _)| field.id)
            .collect();
        if ids.is_empty() {
            // Rows must still be counted, and their position costs nothing to read.
            ids.push(RESERVED_FIELD_ID_POS);
        }
        let data = file.entry.data_file();
        let task = FileScanTask::builder()
            .with_data_file_path(data.file_path().into())
            .with_data_file_format(data.file_format())
            .with_file_size_in_bytes(data.file_size_in_bytes())
            .with_start(0)
            .with_length(data.file_size_in_bytes())
            .with_key_metadata(data.key_metadata().map(Box::from))
            .with_schema(schema.clone())
            .with_project_field_ids(ids)
            .with_name_mapping(table.name_mapping.clone())
            .with_case_sensitive(true)
            .with_deletes(file.deletes.clone())
            .build()?;
        Ok(Self { task, constants })
    }

    fn rows(
        self,
        reader: ArrowReader,
        schema: SchemaRef,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let Self { task, constants } = self;
        let path = task.data_file_path().to_owned();
        let batches = reader
            .read(stream::iter([Ok(task)]).boxed())
            .map_err(|error| Unreadable::new(&path, error))?;
        Ok(batches.stream().map(move |batch| {
            let batch = batch.map_err(|error| Unreadable::new(&path, error))?;
            complete(&batch, &constants, &schema)
        }))
    }
}

/// Puts the constants among the columns that were read.
fn complete(
    read: &RecordBatch,
    constants: &[Option<ScalarValue>],
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let mut columns = Vec::with_capacity(constants.len());
    let mut next = 0;
    for (constant, field) in constants.iter().zip(schema.fields()) {
        columns.push(match constant {
            Some(value) => value.to_array_of_size(read.num_rows())?,
            None => {
                next += 1;
                cast(read.column(next - 1), field.data_type())?
            }
        });
    }
    let options = RecordBatchOptions::new().with_row_count(Some(read.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

#[derive(Debug)]
struct MergeOnRead {
    table: Table,
    reads: Vec<Read>,
    partitions: usize,
    schema: SchemaRef,
    statistics: Arc<Statistics>,
}

impl DataSource for MergeOnRead {
    fn open(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        // Clones of a reader share the delete files that it has loaded.
        let reader = (self.table.reader_builder())
            .with_batch_size(context.session_config().batch_size())
            .with_data_file_concurrency_limit(1)
            .with_row_group_filtering_enabled(false)
            .build();
        let reads: Vec<Read> =
            self.reads.iter().skip(partition).step_by(self.partitions).cloned().collect();
        let schema = self.schema.clone();
        let rows = stream::iter(reads)
            .map(move |read| read.rows(reader.clone(), schema.clone()))
            .try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), rows)))
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "files_with_deletes={}", self.reads.len())
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.partitions)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.schema.clone())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        Ok(match partition {
            Some(_) => Arc::new(Statistics::new_unknown(&self.schema)),
            None => self.statistics.clone(),
        })
    }

    fn with_fetch(&self, _: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }
}
