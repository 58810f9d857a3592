//! A table at one moment.

use std::fmt;
use std::sync::Arc;

use iceberg::spec::{self, NestedFieldRef, PrimitiveType, SnapshotRef, TableMetadata};
use iceberg::table::Table;
use noctua_sql::{Column, TableName, TableSchema, Type};
use uuid::Uuid;

use crate::files::StoredFile;
use crate::{Error, Position, Result};

/// A table as it was when pinned. Later commits do not change what a pin reads.
#[derive(Debug, Clone, PartialEq)]
pub struct Pin {
    /// The name as it was asked for, which may differ from the catalog's by letter case.
    pub name: TableName,
    /// Tells this table from an earlier or later one of the same name.
    pub uuid: Uuid,
    /// The metadata file, which never changes once written.
    pub metadata_location: String,
    /// The current snapshot; none if nothing was ever written.
    pub snapshot_id: Option<i64>,
    /// The current columns.
    pub schema: TableSchema,
    /// Set if the pin reads chosen files instead of a snapshot. Its `metadata_location` is then
    /// only a unique key, so that another process fails to read it rather than reading everything.
    pub subset: Option<Subset>,
}

/// Files that are read as a table, though no catalog knows them as one. They are held in memory.
#[derive(Clone)]
pub struct Subset {
    pub(crate) table: Arc<Table>,
    pub(crate) files: Arc<[StoredFile]>,
}

impl PartialEq for Subset {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.table, &other.table)
    }
}

impl fmt::Debug for Subset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subset").field("files", &self.files.len()).finish_non_exhaustive()
    }
}

impl Pin {
    /// Where the table's history had got to. Unlike `metadata_location`, a tag does not move it.
    pub fn position(&self) -> Position {
        Position { uuid: self.uuid, snapshot_id: self.snapshot_id }
    }

    /// The position before the table's first row, since which everything is new.
    pub fn origin(&self) -> Position {
        Position { uuid: self.uuid, snapshot_id: None }
    }

    pub(crate) fn new(
        name: TableName,
        metadata_location: String,
        metadata: &TableMetadata,
    ) -> Self {
        let fields = metadata.current_schema().as_struct().fields();
        let columns = fields
            .iter()
            .map(|field| Column { name: field.name.clone(), ty: sql_type(&field.field_type) });
        Self {
            name,
            uuid: metadata.uuid(),
            metadata_location,
            snapshot_id: metadata.current_snapshot_id(),
            schema: TableSchema { columns: columns.collect() },
            subset: None,
        }
    }

    /// A pin that reads just `files`, which are of `table`, this pin's own.
    pub(crate) fn over(&self, table: Table, files: Vec<StoredFile>) -> Self {
        Self {
            metadata_location: format!("subset://{}", Uuid::new_v4()),
            subset: Some(Subset { table: Arc::new(table), files: files.into() }),
            ..self.clone()
        }
    }

    pub(crate) fn snapshot<'a>(&self, table: &'a Table) -> Result<Option<&'a SnapshotRef>> {
        let find = |id| {
            let missing = || Error::NoSuchSnapshot { table: self.name.clone(), id };
            table.metadata().snapshot_by_id(id).ok_or_else(missing)
        };
        self.snapshot_id.map(find).transpose()
    }

    /// The column of exactly this name, else the only one that differs from it only by letter case.
    pub(crate) fn field<'a>(&self, table: &'a Table, column: &str) -> Result<&'a NestedFieldRef> {
        let columns = table.metadata().current_schema().as_struct();
        let (fields, folded) = (columns.fields(), column.to_lowercase());
        let mut alike = fields.iter().filter(|field| field.name.to_lowercase() == folded);
        let only_alike = || alike.next().filter(|_| alike.next().is_none());
        columns.field_by_name(column).or_else(only_alike).ok_or_else(|| {
            let names = fields.iter().map(|field| field.name.as_str());
            Error::NoSuchColumn {
                table: self.name.clone(),
                column: column.to_owned(),
                nearest: noctua_sql::nearest(column, names).map(str::to_owned),
            }
        })
    }
}

pub(crate) fn sql_type(ty: &spec::Type) -> Type {
    let spec::Type::Primitive(primitive) = ty else {
        return Type::Other;
    };
    match *primitive {
        PrimitiveType::Boolean => Type::Boolean,
        PrimitiveType::Int => Type::Integer,
        PrimitiveType::Long => Type::BigInt,
        PrimitiveType::Float => Type::Real,
        PrimitiveType::Double => Type::Double,
        PrimitiveType::Decimal { precision, scale } => {
            match (precision.try_into(), scale.try_into()) {
                (Ok(precision), Ok(scale)) => Type::Decimal { precision, scale },
                _ => Type::Other,
            }
        }
        PrimitiveType::Date => Type::Date,
        PrimitiveType::Time => Type::Time,
        PrimitiveType::Timestamp | PrimitiveType::TimestampNs => Type::Timestamp,
        PrimitiveType::Timestamptz | PrimitiveType::TimestamptzNs => Type::Instant,
        PrimitiveType::String => Type::Text,
        PrimitiveType::Binary | PrimitiveType::Fixed(_) => Type::Binary,
        PrimitiveType::Uuid => Type::Other,
    }
}
