//! Values and rows, as the tables hold them and as answers give them.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{NaiveDate, NaiveDateTime};
use ordered_float::OrderedFloat;

/// A table's row, by column name.
pub(crate) type Row = BTreeMap<&'static str, Value>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(OrderedFloat<f64>),
    Text(String),
    Date(NaiveDate),
    Timestamp(NaiveDateTime),
    /// In UTC.
    Instant(NaiveDateTime),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeType {
    Date,
    Timestamp,
    Instant,
}

impl Value {
    pub(crate) fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    pub(crate) fn float(number: f64) -> Self {
        Self::Float(number.into())
    }

    pub(crate) fn is_null(&self) -> bool {
        *self == Self::Null
    }

    pub(crate) fn integer(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            _ => None,
        }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(*number as f64),
            Self::Float(number) => Some(number.0),
            _ => None,
        }
    }

    /// A time as it is stored, with no regard to any zone.
    pub(crate) fn stored_time(&self) -> Option<NaiveDateTime> {
        match self {
            Self::Date(day) => Some((*day).into()),
            Self::Timestamp(time) | Self::Instant(time) => Some(*time),
            _ => None,
        }
    }

    /// Equal, but that a float may be off by one part in a billion.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let has_float = matches!((self, other), (Self::Float(_), _) | (_, Self::Float(_)));
        match self.number().zip(other.number()) {
            Some((a, b)) if has_float => (a - b).abs() <= 1e-9 * a.abs().max(b.abs()),
            _ => self == other,
        }
    }
}

/// As a SQL literal.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{:?}", number.0),
            Self::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Self::Date(day) => write!(f, "DATE '{day}'"),
            Self::Timestamp(time) => write!(f, "TIMESTAMP '{time}'"),
            Self::Instant(time) => write!(f, "TIMESTAMPTZ '{time}+00:00'"),
        }
    }
}

/// The items, with commas between them.
pub(crate) fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
