//! An Iceberg snapshot as a DataFusion table.
//!
//! A scan weakens its filters to a [condition] that statistics can answer, and lists the [files]
//! that may satisfy it. Files without deletes go to DataFusion's [parquet] scan, with their columns
//! named by [field_ids] and later ones given their [defaults]. The rest go to Iceberg's reader, in
//! [merge_on_read].

mod cache;
mod condition;
mod defaults;
mod field_ids;
mod files;
mod merge_on_read;
mod parquet;
mod source;
mod value;

use std::fmt::Display;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, DataFusionError, Result, Statistics};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType, ident};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use iceberg::arrow::schema_to_arrow_schema;
use iceberg::spec::{NestedFieldRef, TableProperties};
use noctua_lake::files::StoredFile;
use noctua_lake::{Lake, Pin};
use noctua_sql::TableName;

pub(crate) use self::cache::Footers;
use self::source::Source;
use crate::embedded::settle;
use crate::{Error, Reads};

/// A file of a table that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {path}: {cause}")]
pub(crate) struct Unreadable {
    path: String,
    cause: String,
}

impl Unreadable {
    fn new(path: &str, cause: impl Display) -> Self {
        Self { path: path.into(), cause: cause.to_string() }
    }
}

impl From<Unreadable> for DataFusionError {
    fn from(unreadable: Unreadable) -> Self {
        Self::External(Box::new(unreadable))
    }
}

/// The rows of a pin, in the schema that was current when it was pinned.
#[derive(Debug)]
pub(crate) struct PinnedTable {
    lake: Lake,
    pin: Pin,
    source: Source,
    schema: SchemaRef,
}

impl PinnedTable {
    pub(crate) async fn open(
        lake: &Lake,
        pin: &Pin,
        footers: &Footers,
        reads: &Reads,
    ) -> Result<Self, Error> {
        let table = lake.open_pin(pin).await.map_err(|error| Error::Storage(error.to_string()))?;
        let unreadable =
            |cause: &dyn Display| Error::Storage(format!("cannot read {}: {cause}", pin.name));
        let metadata = table.metadata();
        let name_mapping =
            (metadata.properties().get(TableProperties::PROPERTY_DEFAULT_NAME_MAPPING))
                .map(|json| serde_json::from_str(json).map(Arc::new));
        let name_mapping = name_mapping.transpose().map_err(|error| unreadable(&error))?;
        let stored = schema_to_arrow_schema(metadata.current_schema())
            .map_err(|error| unreadable(&error))?;
        // A NULL that some writer left in a required column must not be optimised away.
        let fields: Vec<Field> = (stored.fields().iter())
            .map(|field| Field::new(field.name(), field.data_type().clone(), true))
            .collect();
        Ok(Self {
            lake: lake.clone(),
            pin: pin.clone(),
            source: Source { table, name_mapping, footers: footers.clone(), reads: reads.clone() },
            schema: Arc::new(Schema::new(fields)),
        })
    }

    pub(crate) fn name(&self) -> &TableName {
        &self.pin.name
    }

    /// Iceberg's fields, in the order of the Arrow schema.
    fn fields(&self) -> &[NestedFieldRef] {
        self.source.table.metadata().current_schema().as_struct().fields()
    }

    fn fields_at(&self, columns: &[usize]) -> Arc<[NestedFieldRef]> {
        columns.iter().map(|&column| self.fields()[column].clone()).collect()
    }
}

#[async_trait]
impl TableProvider for PinnedTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// Filters only skip files and row groups. DataFusion still applies them to every row.
    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or_else(|| (0..self.fields().len()).collect());
        let files = files::list(self, condition::for_files(session, filters, &self.schema)).await?;
        let (merged, plain): (Vec<_>, Vec<_>) = files.into_iter().partition(needs_iceberg_reader);
        tracing::debug!(table = %self.name(), plain = plain.len(), with_deletes = merged.len(), "chose the files to scan");

        let mut scans = Vec::new();
        if !plain.is_empty() {
            let condition = condition::for_row_groups(session, filters, &self.schema);
            scans.push(parquet::scan(self, session, &plain, &columns, condition)?);
        }
        if !merged.is_empty() {
            scans.push(merge_on_read::scan(self, session, &merged, &columns)?);
        }
        if scans.is_empty() {
            return Ok(Arc::new(EmptyExec::new(Arc::new(self.schema.project(&columns)?))));
        }
        settle_floats(session, UnionExec::try_new(scans)?)
    }
}

/// DataFusion's Parquet scan knows neither Iceberg's deletes nor its encryption.
fn needs_iceberg_reader(file: &StoredFile) -> bool {
    !file.deletes.is_empty() || file.entry.data_file().key_metadata().is_some()
}

/// What the optimiser is told: enough to order joins, and never exact enough to answer a query.
fn statistics(files: &[StoredFile], schema: &Schema) -> Statistics {
    let rows: u64 = files.iter().map(|file| file.entry.record_count()).sum();
    Statistics::new_unknown(schema)
        .with_num_rows(Precision::Inexact(usize::try_from(rows).unwrap_or(usize::MAX)))
}

fn settle_floats(
    session: &dyn Session,
    scan: Arc<dyn ExecutionPlan>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = DFSchema::try_from(scan.schema())?;
    if !schema.fields().iter().any(|field| field.data_type().is_floating()) {
        return Ok(scan);
    }
    let columns = schema.fields().iter().map(|field| {
        let column = ident(field.name());
        let value = if field.data_type().is_floating() { settle(column) } else { column };
        Ok((session.create_physical_expr(value, &schema)?, field.name().clone()))
    });
    Ok(Arc::new(ProjectionExec::try_new(columns.collect::<Result<Vec<_>>>()?, scan)?))
}
