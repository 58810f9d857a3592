//! Rewriting small files as fewer large ones.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::arrow::schema_to_arrow_schema;
use iceberg::scan::FileScanTask;
use iceberg::spec::{DataFileFormat, SchemaRef, TableMetadata, TableProperties};

use crate::files::{StoredFile, members_changed, partition_key};
use crate::lineage::{self, inherited};
use crate::profile::WATERMARK_PROPERTY;
use crate::{Committed, Error, Lake, Pin, Precondition, Result, WriteOptions};

impl Lake {
    /// Merges each partition's files of under `small_bytes`, in a `replace` snapshot that keeps the
    /// table's lineage and watermark. Gives nothing if no partition has two such files.
    ///
    /// Files that have deletes or an earlier partitioning stay as they are. Fails with
    /// [`Error::Conflict`] if the table has moved on from the pin.
    #[tracing::instrument(skip_all, fields(table = %pin.name))]
    pub async fn compact(&self, pin: &Pin, small_bytes: u64) -> Result<Option<Committed>> {
        let table = self.open_pin(pin).await?;
        let metadata = table.metadata();
        let files = worth_merging(self.all_files(pin).await?, metadata, small_bytes);
        if files.is_empty() {
            return Ok(None);
        }
        check_rewritable(metadata).map_err(|reason| Error::refused(&pin.name, reason))?;

        let mut options = WriteOptions {
            precondition: Precondition::Unchanged(pin.clone()),
            ..Default::default()
        };
        for key in [lineage::PROPERTY, WATERMARK_PROPERTY] {
            let stated = inherited(pin, &table, key)?;
            options.summary.extend(stated.map(|value| (key.to_owned(), value.to_owned())));
        }
        let schema = Arc::new(schema_to_arrow_schema(metadata.current_schema())?);
        let mut draft = self.draft(&pin.name, options, &schema).await?;

        let tasks: Vec<_> =
            files.iter().map(|file| task(file, metadata.current_schema())).collect();
        let reader = table.reader_builder().with_data_file_concurrency_limit(1).build();
        let mut batches = reader.read(stream::iter(tasks).boxed())?.stream();
        while let Some(batch) = batches.try_next().await? {
            let columns = batch.columns().iter().zip(schema.fields());
            let columns = columns.map(|(column, field)| cast(column, field.data_type()));
            let batch = RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?;
            draft.push(&batch).await?;
        }
        draft.remove(&pin.over(table.clone(), files)).await?;
        draft.commit_as_compaction().await.map(Some)
    }
}

/// Partition by partition, so that each one's rows reach the writer together.
fn worth_merging(files: Vec<StoredFile>, table: &TableMetadata, below: u64) -> Vec<StoredFile> {
    let mut partitions = HashMap::<_, Vec<_>>::new();
    for file in files {
        if file.entry.file_size_in_bytes() < below
            && file.entry.file_format() == DataFileFormat::Parquet
            && file.deletes.is_empty()
            && file.spec.spec_id() == table.default_partition_spec_id()
        {
            partitions.entry(partition_key(file.entry.data_file())).or_default().push(file);
        }
    }
    partitions.into_values().filter(|files| files.len() > 1).flatten().collect()
}

/// Iceberg's reader could get such a table's values wrong, and writing them back would be for good.
fn check_rewritable(table: &TableMetadata) -> Result<(), String> {
    let advice = "compact it with the engine that wrote it";
    if table.properties().contains_key(TableProperties::PROPERTY_DEFAULT_NAME_MAPPING) {
        return Err(format!("it may hold imported files; {advice}"));
    }
    match table.current_schema().as_struct().fields().iter().find(|it| members_changed(table, it)) {
        Some(field) => Err(format!("the members of column {} have changed; {advice}", field.name)),
        None => Ok(()),
    }
}

fn task(file: &StoredFile, schema: &SchemaRef) -> iceberg::Result<FileScanTask> {
    let data = file.entry.data_file();
    FileScanTask::builder()
        .with_data_file_path(data.file_path().into())
        .with_data_file_format(data.file_format())
        .with_file_size_in_bytes(data.file_size_in_bytes())
        .with_start(0)
        .with_length(data.file_size_in_bytes())
        .with_key_metadata(data.key_metadata().map(Box::from))
        .with_schema(schema.clone())
        .with_project_field_ids(schema.as_struct().fields().iter().map(|it| it.id).collect())
        .with_case_sensitive(true)
        .build()
}
