//! Hands data files to DataFusion's Parquet scan, which reads them through the table's `FileIO`.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{
    ColumnStatistics, Result, ScalarValue, Statistics, internal_datafusion_err,
};
use datafusion::config::TableParquetOptions;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_adapter::{
    DefaultPhysicalExprAdapter, PhysicalExprAdapter, PhysicalExprAdapterFactory,
    replace_columns_with_literals,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use futures::future::BoxFuture;
use iceberg::arrow::ArrowFileReader;
use iceberg::io::FileMetadata;
use iceberg::spec::{Literal, ManifestEntryRef, NameMapping, NestedFieldRef};
use iceberg::table::Table;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;

use super::condition::Condition;
use super::files::ScanFile;
use super::value::scalar;
use super::{Caches, PinnedTable, Unreadable, field_ids, statistics};

/// Reads `columns` of `files`, skipping row groups and pages that rule `condition` out.
pub(super) fn scan(
    table: &PinnedTable,
    session: &dyn Session,
    files: &[ScanFile],
    columns: &[usize],
    condition: Option<Condition>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let mut options = TableParquetOptions::default();
    options.global.coerce_int96 = Some("us".into());
    let readers = Readers {
        table: table.table.clone(),
        name_mapping: table.name_mapping.clone(),
        caches: table.caches.clone(),
    };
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
fn describe(file: &ScanFile, fields: &[NestedFieldRef]) -> PartitionedFile {
    let described = PartitionedFile::new(file.entry.file_path(), file.entry.file_size_in_bytes())
        .with_extension(file.entry.clone());
    let constants: Vec<_> = fields.iter().map(|field| file.constant(field)).collect();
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

/// The values of columns in the files written before them. Any other missing column is NULL.
#[derive(Debug)]
struct InitialDefaults(HashMap<String, ScalarValue>);

impl InitialDefaults {
    fn of(fields: &[NestedFieldRef]) -> Self {
        let defaults = fields.iter().filter_map(|field| match &field.initial_default {
            Some(Literal::Primitive(value)) => Some((field.name.clone(), scalar(value, field)?)),
            _ => None,
        });
        Self(defaults.collect())
    }
}

impl PhysicalExprAdapterFactory for InitialDefaults {
    fn create(&self, table: SchemaRef, file: SchemaRef) -> Result<Arc<dyn PhysicalExprAdapter>> {
        let mut missing = self.0.clone();
        missing.retain(|name, _| file.column_with_name(name).is_none());
        Ok(Arc::new(FileAdapter { missing, by_name: DefaultPhysicalExprAdapter::new(table, file) }))
    }
}

#[derive(Debug)]
struct FileAdapter {
    missing: HashMap<String, ScalarValue>,
    by_name: DefaultPhysicalExprAdapter,
}

impl PhysicalExprAdapter for FileAdapter {
    fn rewrite(&self, expr: Arc<dyn PhysicalExpr>) -> Result<Arc<dyn PhysicalExpr>> {
        self.by_name.rewrite(replace_columns_with_literals(expr, &self.missing)?)
    }
}

#[derive(Debug, Clone)]
struct Readers {
    table: Table,
    name_mapping: Option<Arc<NameMapping>>,
    caches: Caches,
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
            None => {
                let (io, entry) = (self.of.table.file_io(), &self.entry);
                let bytes = async { io.new_input(entry.file_path())?.reader().await }.await;
                let bytes = bytes.map_err(|error| unreadable(entry, error))?;
                ArrowFileReader::new(FileMetadata { size: entry.file_size_in_bytes() }, bytes)
            }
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
            let (caches, entry) = (self.of.caches.clone(), self.entry.clone());
            let footer = caches
                .footer(entry.file_path(), entry.file_size_in_bytes(), self.file().await?)
                .await;
            let footer = footer.map_err(|error| ParquetError::External(Box::new(error)))?;
            let fields = self.of.table.metadata().current_schema().as_struct();
            let renamed = field_ids::rename(&footer, fields, self.of.name_mapping.as_deref());
            renamed.map(Arc::new).map_err(|error| unreadable(&entry, error))
        }
        .boxed()
    }
}

fn unreadable(entry: &ManifestEntryRef, cause: impl std::fmt::Display) -> ParquetError {
    ParquetError::External(Box::new(Unreadable::new(entry.file_path(), cause)))
}
