//! Hands data files to DataFusion's Parquet scan.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, Result, Statistics, internal_datafusion_err};
use datafusion::config::TableParquetOptions;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use futures::future::BoxFuture;
use iceberg::arrow::ArrowFileReader;
use iceberg::spec::{ManifestEntryRef, NestedFieldRef};
use noctua_lake::files::StoredFile;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;

use super::condition::Condition;
use super::defaults::InitialDefaults;
use super::source::Source;
use super::value::constant;
use super::{PinnedTable, Unreadable, statistics};

/// Reads `columns` of `files`, skipping row groups and pages that rule `condition` out.
pub(super) fn scan(
    table: &PinnedTable,
    session: &dyn Session,
    files: &[StoredFile],
    columns: &[usize],
    condition: Option<Condition>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut options = TableParquetOptions::default();
    options.global.coerce_int96 = Some("us".into());
    let readers = Readers { source: table.source.clone(), wanted: table.fields_at(columns) };
    let mut source = ParquetSource::new(table.schema.clone())
        .with_table_parquet_options(options)
        .with_parquet_file_reader_factory(Arc::new(readers));
    if let Some(condition) = condition {
        source = source.with_predicate(condition);
    }

    let groups = FileGroup::new(files.iter().map(|file| describe(file, table.fields())).collect())
        .split_files(session.config().target_partitions());
    // DataFusion wants the address of a store, though `Readers` never uses it.
    let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
        .with_file_groups(groups)
        .with_statistics(statistics(files, &table.schema))
        .with_projection_indices(Some(columns.to_vec()))?
        .with_expr_adapter(Some(Arc::new(InitialDefaults::of(table.fields()))))
        .build();
    Ok(DataSourceExec::from_data_source(config))
}

/// DataFusion fills in a column whose statistics show a single value, without reading it. That is
/// how identity partition values get into the rows.
fn describe(file: &StoredFile, fields: &[NestedFieldRef]) -> PartitionedFile {
    let described = PartitionedFile::new(file.entry.file_path(), file.entry.file_size_in_bytes())
        .with_extension(file.entry.clone());
    let constants: Vec<_> = fields.iter().map(|field| constant(file, field)).collect();
    if constants.iter().all(Option::is_none) {
        return described;
    }
    let columns = constants.into_iter().map(|constant| match constant {
        Some(value) => ColumnStatistics::new_unknown()
            .with_min_value(Precision::Exact(value.clone()))
            .with_max_value(Precision::Exact(value))
            .with_null_count(Precision::Exact(0)),
        None => ColumnStatistics::new_unknown(),
    });
    described.with_statistics(Arc::new(Statistics {
        column_statistics: columns.collect(),
        ..Statistics::default()
    }))
}

#[derive(Debug, Clone)]
struct Readers {
    source: Source,
    wanted: Arc<[NestedFieldRef]>,
}

impl ParquetFileReaderFactory for Readers {
    fn create_reader(
        &self,
        _partition: usize,
        file: PartitionedFile,
        _size_hint: Option<usize>,
        _: &ExecutionPlanMetricsSet,
    ) -> Result<Box<dyn AsyncFileReader + Send>> {
        // The path that DataFusion holds is escaped, and has lost its scheme.
        let entry = (file.extension::<ManifestEntryRef>().cloned())
            .ok_or_else(|| internal_datafusion_err!("{} has no manifest entry", file.path()))?;
        Ok(Box::new(Reader { of: self.clone(), entry, file: None }))
    }
}

/// One data file, opened when it is first read.
struct Reader {
    of: Readers,
    entry: ManifestEntryRef,
    file: Option<ArrowFileReader>,
}

impl Reader {
    async fn file(&mut self) -> parquet::errors::Result<&mut ArrowFileReader> {
        let file = match self.file.take() {
            Some(file) => file,
            None => self.of.source.open(&self.entry).await?,
        };
        Ok(self.file.insert(file))
    }
}

impl AsyncFileReader for Reader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, parquet::errors::Result<Bytes>> {
        async move {
            let bytes = self.file().await?.get_bytes(range).await;
            bytes.map_err(|error| unreadable(&self.entry, error))
        }
        .boxed()
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, parquet::errors::Result<Vec<Bytes>>> {
        async move {
            let bytes = self.file().await?.get_byte_ranges(ranges).await;
            bytes.map_err(|error| unreadable(&self.entry, error))
        }
        .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, parquet::errors::Result<Arc<ParquetMetaData>>> {
        async move {
            let (of, entry) = (self.of.clone(), self.entry.clone());
            let footer = of.source.footer(&entry, self.file().await?, &of.wanted).await?;
            Ok(Arc::new(footer.renamed))
        }
        .boxed()
    }
}

fn unreadable(entry: &ManifestEntryRef, cause: impl std::fmt::Display) -> ParquetError {
    Unreadable::new(entry.file_path(), cause).into()
}

impl From<Unreadable> for ParquetError {
    fn from(unreadable: Unreadable) -> Self {
        Self::External(Box::new(unreadable))
    }
}
