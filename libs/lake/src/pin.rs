//! A table at one moment.

use iceberg::spec::{self, PrimitiveType, TableMetadata};
use noctua_sql::{Column, TableName, TableSchema, Type};
use uuid::Uuid;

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
}

impl Pin {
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
        }
    }
}

fn sql_type(ty: &spec::Type) -> Type {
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
