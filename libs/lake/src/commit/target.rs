//! The table that a change is planned against.

use iceberg::spec::{
    PartitionSpec, PartitionSpecRef, SchemaRef, TableMetadata, TableMetadataBuilder,
    UnboundPartitionSpec,
};
use iceberg::table::Table;
use noctua_sql::TableName;

use crate::{Error, Result};

/// The state that a change builds on, and the schema and spec that the table has after it.
#[derive(Clone)]
pub(crate) struct Target {
    /// The name as the catalog spells it.
    pub(crate) name: TableName,
    /// Has no metadata location if the change creates the table.
    pub(crate) base: Table,
    schema: SchemaRef,
    spec: PartitionSpecRef,
}

impl Target {
    /// A target with this schema, and with `new_spec` if the partitioning changes.
    pub(crate) fn new(
        name: TableName,
        base: Table,
        schema: SchemaRef,
        new_spec: Option<PartitionSpec>,
    ) -> Result<Self> {
        let mut builder = base
            .metadata()
            .clone()
            .into_builder(None)
            .add_current_schema(schema.as_ref().clone())?;
        if let Some(spec) = new_spec {
            // Without ids, so that the table gives each field a new one or the one it had before.
            let mut unbound = UnboundPartitionSpec::builder();
            for field in spec.fields() {
                unbound =
                    unbound.add_partition_field(field.source_id, &field.name, field.transform)?;
            }
            builder = builder.add_default_partition_spec(unbound.build())?;
        }
        let evolved = builder.build()?.metadata;
        Ok(Self {
            name,
            base,
            schema: evolved.current_schema().clone(),
            spec: evolved.default_partition_spec().clone(),
        })
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(crate) fn spec(&self) -> &PartitionSpecRef {
        &self.spec
    }

    /// Where new data files go.
    pub(crate) fn data_folder(&self) -> String {
        let metadata = self.base.metadata();
        match metadata.properties().get("write.data.path") {
            Some(folder) => folder.trim_end_matches('/').to_owned(),
            None => format!("{}/data", metadata.location()),
        }
    }

    /// The base's metadata, moved on to the target's schema and spec.
    pub(crate) fn builder(&self) -> Result<TableMetadataBuilder> {
        let base = self.base.metadata();
        let mut builder =
            base.clone().into_builder(self.base.metadata_location().map(str::to_owned));
        if self.schema.schema_id() != base.current_schema_id() {
            builder = builder.add_current_schema(self.schema.as_ref().clone())?;
        }
        if self.spec.spec_id() != base.default_partition_spec_id() {
            builder =
                builder.add_default_partition_spec(self.spec.as_ref().clone().into_unbound())?;
        }
        Ok(builder)
    }

    /// The same target on a later state of the table, if files written for this one mean the same there.
    /// Two writers that both create a table agree if they chose the same columns and partitioning.
    pub(super) fn rebase(self, latest: Table) -> Result<Self> {
        let (old, new) = (self.base.metadata(), latest.metadata());
        if self.base.metadata_location().is_some() && old.uuid() != new.uuid() {
            return Err(self.conflict("it was dropped and created again"));
        }
        if !same_layout(old, new) {
            return Err(self.conflict("another writer gave it other columns or partitioning"));
        }
        Ok(Self { base: latest, ..self })
    }

    pub(super) fn conflict(&self, reason: &'static str) -> Error {
        Error::Conflict { table: self.name.clone(), reason }
    }
}

/// The counts matter too: they decide the ids that a new schema or spec gets.
fn same_layout(old: &TableMetadata, new: &TableMetadata) -> bool {
    old.format_version() == new.format_version()
        && old.current_schema_id() == new.current_schema_id()
        && old.current_schema().as_struct() == new.current_schema().as_struct()
        && old.default_partition_spec() == new.default_partition_spec()
        && old.schemas_iter().len() == new.schemas_iter().len()
        && old.partition_specs_iter().len() == new.partition_specs_iter().len()
}
