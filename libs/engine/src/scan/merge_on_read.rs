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
use iceberg::scan::{FileScanTask, FileScanTaskDeleteFile};
use iceberg::spec::{NestedField, NestedFieldRef, Schema, TableMetadata};
use noctua_lake::files::{StoredFile, members_changed};

use super::field_ids::has_id;
use super::source::{Footer, Source};
use super::value::constant;
use super::{PinnedTable, Unreadable, statistics};

/// Reads `columns` of the rows of `files` that are not deleted.
pub(super) fn scan(
    table: &PinnedTable,
    session: &dyn Session,
    files: &[StoredFile],
    columns: &[usize],
) -> Result<Arc<dyn ExecutionPlan>> {
    let (metadata, wanted) = (table.source.table.metadata(), table.fields_at(columns));
    if let Some(field) = wanted.iter().find(|field| members_changed(metadata, field)) {
        let cause = format!(
            "the members of column {} have changed and the table has delete files; compact the table",
            field.name
        );
        return Err(Unreadable::new(&table.name().to_string(), cause).into());
    }
    let read_schema = with_dropped_keys(metadata, files)
        .map_err(|error| Unreadable::new(&table.name().to_string(), error))?;
    let read_schema = Arc::new(read_schema);
    let reads = (files.iter())
        .map(|file| {
            Read::new(&table.source, file, &wanted, &read_schema)
                .map_err(|error| Unreadable::new(file.entry.file_path(), error))
        })
        .collect::<Result<Vec<_>, _>>()?;
    let schema = Arc::new(table.schema.project(columns)?);
    Ok(DataSourceExec::from_data_source(MergeOnRead {
        source: table.source.clone(),
        one_snapshot: table.pin.subset.is_none(),
        partitions: session.config().target_partitions().min(reads.len()),
        reads,
        statistics: Arc::new(statistics(files, &schema)),
        schema,
    }))
}

/// The current schema, plus the dropped columns that equality deletes still match on.
fn with_dropped_keys(metadata: &TableMetadata, files: &[StoredFile]) -> iceberg::Result<Schema> {
    let current = metadata.current_schema();
    let keys: BTreeSet<i32> = files.iter().flat_map(equality_keys).collect();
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

/// The ids of the columns that the file's equality deletes match on.
fn equality_keys(file: &StoredFile) -> impl Iterator<Item = i32> {
    file.deletes.iter().flat_map(|delete| delete.entry.data_file().equality_ids()).flatten()
}

fn describe(delete: &StoredFile) -> FileScanTaskDeleteFile {
    let file = delete.entry.data_file();
    FileScanTaskDeleteFile::builder()
        .with_file_path(file.file_path().into())
        .with_file_size_in_bytes(file.file_size_in_bytes())
        .with_file_type(file.content_type())
        .with_file_format(file.file_format())
        .with_partition_spec_id(delete.spec.spec_id())
        .with_equality_ids(file.equality_ids())
        .with_referenced_data_file(file.referenced_data_file())
        .with_content_offset(file.content_offset())
        .with_content_size_in_bytes(file.content_size_in_bytes())
        .with_record_count(Some(file.record_count()))
        .with_key_metadata(file.key_metadata().map(Box::from))
        .build()
}

/// The reading of one file.
#[derive(Debug, Clone)]
struct Read {
    file: StoredFile,
    wanted: Arc<[NestedFieldRef]>,
    task: FileScanTask,
    /// For each column of the scan, its value in every row, or `None` if the task reads it.
    constants: Vec<Option<ScalarValue>>,
}

impl Read {
    fn new(
        source: &Source,
        file: &StoredFile,
        wanted: &Arc<[NestedFieldRef]>,
        schema: &Arc<Schema>,
    ) -> iceberg::Result<Self> {
        let constants: Vec<_> = wanted.iter().map(|field| constant(file, field)).collect();
        let mut ids: Vec<i32> = (wanted.iter())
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
            .with_name_mapping(source.name_mapping.clone())
            .with_case_sensitive(true)
            .with_deletes(file.deletes.iter().map(describe).collect())
            .build()?;
        Ok(Self { file: file.clone(), wanted: wanted.clone(), task, constants })
    }

    async fn rows(
        self,
        source: Source,
        reader: ArrowReader,
        schema: SchemaRef,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let entry = &self.file.entry;
        let path = entry.file_path().to_owned();
        // An encrypted file's footer cannot be read here, but only Iceberg writes such a file.
        if entry.data_file().key_metadata().is_none() {
            let footer = source.footer(entry, &mut source.open(entry).await?, &self.wanted).await?;
            self.check_keys(&footer).map_err(|cause| Unreadable::new(&path, cause))?;
        }
        let Self { task, constants, .. } = self;
        let scan = reader
            .read(stream::iter([Ok(task)]).boxed())
            .map_err(|error| Unreadable::new(&path, error))?;
        let (metrics, mut counted) = (scan.metrics().clone(), 0);
        let mut batches = scan.stream();
        Ok(stream::poll_fn(move |context| {
            let polled = batches.poll_next_unpin(context);
            let total = metrics.bytes_read();
            source.reads.add(total - std::mem::replace(&mut counted, total));
            polled
        })
        .map(move |batch| {
            let batch = batch.map_err(|error| Unreadable::new(&path, error))?;
            complete(&batch, &constants, &schema)
        }))
    }

    /// Iceberg's reader looks for a delete's key among the file's own columns, and takes
    /// one that is not there for NULL.
    fn check_keys(&self, footer: &Footer) -> Result<(), String> {
        let root = footer.original.file_metadata().schema();
        for id in equality_keys(&self.file) {
            let Some(key) = self.task.schema().field_by_id(id) else {
                return Err(format!("an equality delete matches on field {id}, which is unknown"));
            };
            let has_value = key.initial_default.is_some() || self.file.constant(key).is_some();
            if has_value && !has_id(root, id) && !footer.has_column(key) {
                return Err(format!(
                    "an equality delete matches on {}, which the file does not hold; compact the table",
                    key.name.trim_start_matches('\0')
                ));
            }
        }
        Ok(())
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
    source: Source,
    reads: Vec<Read>,
    /// If not, one data file may be read several times, each with other deletes.
    one_snapshot: bool,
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
        let (table, batch_size) =
            (self.source.table.clone(), context.session_config().batch_size());
        let new_reader = move || {
            (table.reader_builder())
                .with_batch_size(batch_size)
                .with_data_file_concurrency_limit(1)
                .with_row_group_filtering_enabled(false)
                .build()
        };
        // Clones of a reader share the delete files that it has loaded, and apply all their positions.
        let shared = self.one_snapshot.then(&new_reader);
        let reader = move || shared.clone().unwrap_or_else(&new_reader);
        let reads: Vec<Read> =
            self.reads.iter().skip(partition).step_by(self.partitions).cloned().collect();
        let (source, schema) = (self.source.clone(), self.schema.clone());
        let rows = stream::iter(reads)
            .then(move |read| read.rows(source.clone(), reader(), schema.clone()))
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
