//! An Iceberg snapshot as a DataFusion table.
//!
//! A scan weakens its filters to a [condition] that statistics can answer, lists the [files] whose
//! [ranges] may satisfy it, and finds their [deletes]. Files without deletes go to DataFusion's
//! [parquet] scan, with their columns named by [field_ids]. The rest go to Iceberg's reader, in
//! [merge_on_read].

mod cache;
mod condition;
mod deletes;
mod field_ids;
mod files;
mod merge_on_read;
mod parquet;
mod ranges;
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
use iceberg::spec::{NameMapping, NestedFieldRef, SnapshotRef, TableProperties};
use iceberg::table::Table;
use noctua_lake::Pin;
use noctua_sql::TableName;

pub(crate) use self::cache::Caches;
use self::files::ScanFile;
use crate::embedded::settle;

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

/// The rows of one snapshot, in the schema that was current when it was pinned.
#[derive(Debug)]
pub(crate) struct PinnedTable {
    name: TableName,
    table: Table,
    snapshot: Option<SnapshotRef>,
    schema: SchemaRef,
    name_mapping: Option<Arc<NameMapping>>,
    caches: Caches,
}

impl PinnedTable {
    pub(crate) fn new(pin: &Pin, table: Table, caches: Caches) -> iceberg::Result<Self> {
        let metadata = table.metadata();
        let snapshot = pin.snapshot_id.map(|id| {
            metadata.snapshot_by_id(id).cloned().ok_or_else(|| {
                iceberg::Error::new(
                    iceberg::ErrorKind::DataInvalid,
                    format!("it has no snapshot {id}"),
                )
            })
        });
        let name_mapping =
            (metadata.properties().get(TableProperties::PROPERTY_DEFAULT_NAME_MAPPING))
                .map(|json| serde_json::from_str(json).map(Arc::new));
        // A NULL that some writer left in a required column must not be optimised away.
        let fields: Vec<Field> =
            (schema_to_arrow_schema(metadata.current_schema())?.fields().iter())
                .map(|field| Field::new(field.name(), field.data_type().clone(), true))
                .collect();
        Ok(Self {
            name: pin.name.clone(),
            snapshot: snapshot.transpose()?,
            schema: Arc::new(Schema::new(fields)),
            name_mapping: name_mapping.transpose()?,
            table,
            caches,
        })
    }

    pub(crate) fn name(&self) -> &TableName {
        &self.name
    }

    /// Iceberg's fields, in the order of the Arrow schema.
    fn fields(&self) -> &[NestedFieldRef] {
        self.table.metadata().current_schema().as_struct().fields()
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
        let (merged, plain): (Vec<_>, Vec<_>) =
            files.into_iter().partition(ScanFile::needs_iceberg_reader);
        tracing::debug!(table = %self.name, plain = plain.len(), with_deletes = merged.len(), "chose the files to scan");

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

/// What the optimiser is told: enough to order joins, and never exact enough to answer a query.
fn statistics(files: &[ScanFile], schema: &Schema) -> Statistics {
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
