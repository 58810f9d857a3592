//! Names, types and places.

use noctua_sql::{Column, Dialect, Span, TableName, TableSchema, Type};

use super::{all, malformed, place, required, try_all};
use crate::Error;
use crate::v1::{self, TypeKind};

impl From<TableName> for v1::TableName {
    fn from(TableName { namespace, name }: TableName) -> Self {
        Self { namespace, name }
    }
}

impl From<v1::TableName> for TableName {
    fn from(v1::TableName { namespace, name }: v1::TableName) -> Self {
        Self { namespace, name }
    }
}

impl From<Span> for v1::Span {
    fn from(span: Span) -> Self {
        Self { start: place(span.start), end: place(span.end) }
    }
}

impl From<v1::Span> for Span {
    fn from(span: v1::Span) -> Self {
        Self { start: span.start as usize, end: span.end as usize }
    }
}

impl From<Type> for v1::Type {
    fn from(ty: Type) -> Self {
        let kind = match ty {
            Type::Decimal { precision, scale } => {
                let kind = TypeKind::Decimal.into();
                return Self { kind, precision: precision.into(), scale: scale.into() };
            }
            Type::Boolean => TypeKind::Boolean,
            Type::Integer => TypeKind::Integer,
            Type::BigInt => TypeKind::Bigint,
            Type::Real => TypeKind::Real,
            Type::Double => TypeKind::Double,
            Type::Text => TypeKind::Text,
            Type::Binary => TypeKind::Binary,
            Type::Date => TypeKind::Date,
            Type::Time => TypeKind::Time,
            Type::Timestamp => TypeKind::Timestamp,
            Type::Instant => TypeKind::Instant,
            Type::Interval => TypeKind::Interval,
            Type::Other => TypeKind::Other,
        };
        Self { kind: kind.into(), ..Self::default() }
    }
}

impl TryFrom<v1::Type> for Type {
    type Error = Error;

    fn try_from(ty: v1::Type) -> Result<Self, Error> {
        Ok(match ty.kind() {
            TypeKind::Unspecified => return Err(malformed("kind")),
            TypeKind::Boolean => Self::Boolean,
            TypeKind::Integer => Self::Integer,
            TypeKind::Bigint => Self::BigInt,
            TypeKind::Real => Self::Real,
            TypeKind::Double => Self::Double,
            TypeKind::Decimal => Self::Decimal {
                precision: required(ty.precision.try_into().ok(), "precision")?,
                scale: required(ty.scale.try_into().ok(), "scale")?,
            },
            TypeKind::Text => Self::Text,
            TypeKind::Binary => Self::Binary,
            TypeKind::Date => Self::Date,
            TypeKind::Time => Self::Time,
            TypeKind::Timestamp => Self::Timestamp,
            TypeKind::Instant => Self::Instant,
            TypeKind::Interval => Self::Interval,
            TypeKind::Other => Self::Other,
        })
    }
}

impl From<Column> for v1::Column {
    fn from(column: Column) -> Self {
        Self { name: column.name, r#type: Some(column.ty.into()) }
    }
}

impl TryFrom<v1::Column> for Column {
    type Error = Error;

    fn try_from(column: v1::Column) -> Result<Self, Error> {
        Ok(Self { name: column.name, ty: required(column.r#type, "type")?.try_into()? })
    }
}

impl From<(TableName, TableSchema)> for v1::TableSchema {
    fn from((table, schema): (TableName, TableSchema)) -> Self {
        Self { table: Some(table.into()), columns: all(schema.columns) }
    }
}

impl TryFrom<v1::TableSchema> for (TableName, TableSchema) {
    type Error = Error;

    fn try_from(schema: v1::TableSchema) -> Result<Self, Error> {
        let columns = try_all(schema.columns)?;
        Ok((required(schema.table, "table")?.into(), TableSchema { columns }))
    }
}

impl From<Dialect> for v1::Dialect {
    fn from(dialect: Dialect) -> Self {
        match dialect {
            Dialect::DataFusion => Self::Datafusion,
            Dialect::Trino => Self::Trino,
            Dialect::Spark => Self::Spark,
            Dialect::DuckDb => Self::Duckdb,
        }
    }
}

impl TryFrom<v1::Dialect> for Dialect {
    type Error = Error;

    fn try_from(dialect: v1::Dialect) -> Result<Self, Error> {
        match dialect {
            v1::Dialect::Unspecified => Err(malformed("dialect")),
            v1::Dialect::Datafusion => Ok(Self::DataFusion),
            v1::Dialect::Trino => Ok(Self::Trino),
            v1::Dialect::Spark => Ok(Self::Spark),
            v1::Dialect::Duckdb => Ok(Self::DuckDb),
        }
    }
}
