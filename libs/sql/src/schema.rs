//! Table names, column types and schemas, as the rewriter sees them.

use std::{collections::BTreeMap, fmt, str::FromStr};

use crate::{Error, ast::Ident, parse};

/// The schemas of the tables that a query may read.
pub type Schemas = BTreeMap<TableName, TableSchema>;

/// An Iceberg table's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    /// The namespace, its levels joined by dots.
    pub namespace: String,
    /// The name within the namespace.
    pub name: String,
}

impl TableName {
    /// The table that a dotted name of two or more parts stands for.
    pub fn from_parts(parts: &[Ident]) -> Option<Self> {
        let (name, levels) = parts.split_last().filter(|(_, levels)| !levels.is_empty())?;
        let levels: Vec<_> = levels.iter().map(|level| level.text.as_str()).collect();
        Some(Self { namespace: levels.join("."), name: name.text.clone() })
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.namespace, self.name)
    }
}

/// Reads `namespace.table` as SQL does: unquoted parts are lower-cased.
impl FromStr for TableName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = parse::parse_dotted_name(text).ok();
        parts.as_deref().and_then(Self::from_parts).ok_or_else(|| {
            Error::invalid(format!("`{text}` is not a table name of the form namespace.table"))
                .help("write it as in shop.orders, with double quotes round a part that holds a space or a dash")
        })
    }
}

/// A table's columns, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableSchema {
    /// The top-level columns.
    pub columns: Vec<Column>,
}

/// One column of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The name, as the table spells it.
    pub name: String,
    /// The type of its values.
    pub ty: Type,
}

/// The type of a column or an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// True or false.
    Boolean,
    /// A 32-bit integer.
    Integer,
    /// A 64-bit integer.
    BigInt,
    /// A 32-bit float.
    Real,
    /// A 64-bit float.
    Double,
    /// An exact number.
    Decimal {
        /// Digits in all, at most 38.
        precision: u8,
        /// Digits after the point.
        scale: u8,
    },
    /// UTF-8 text.
    Text,
    /// Bytes.
    Binary,
    /// A calendar day.
    Date,
    /// A time of day.
    Time,
    /// A date and time on a wall clock, in no zone.
    Timestamp,
    /// A point in time: SQL's `TIMESTAMP WITH TIME ZONE`.
    Instant,
    /// A length of time.
    Interval,
    /// Anything else, such as a list, map, struct or UUID. It is passed through as it is.
    Other,
}

impl Type {
    /// Whether this is a whole number.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Integer | Self::BigInt)
    }

    /// Whether this is a number of any kind.
    pub fn is_numeric(self) -> bool {
        self.is_integer() || matches!(self, Self::Real | Self::Double | Self::Decimal { .. })
    }

    /// Whether this has a place on the calendar.
    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::Instant)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "BOOLEAN",
            Self::Integer => "INTEGER",
            Self::BigInt => "BIGINT",
            Self::Real => "REAL",
            Self::Double => "DOUBLE",
            Self::Decimal { precision, scale } => {
                return write!(f, "DECIMAL({precision}, {scale})");
            }
            Self::Text => "TEXT",
            Self::Binary => "BYTEA",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
            Self::Instant => "TIMESTAMPTZ",
            Self::Interval => "INTERVAL",
            Self::Other => "OTHER",
        })
    }
}

/// Reads a SQL type name, or a usual alias of one, in any letter case.
impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse::parse_type(text)
    }
}
