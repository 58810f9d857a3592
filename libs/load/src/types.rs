//! The Arrow types in which a table stores its columns.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};
use noctua_sql::Type;

pub(crate) const TIME: DataType = DataType::Time64(TimeUnit::Microsecond);
pub(crate) const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
pub(crate) const UUID: DataType = DataType::FixedSizeBinary(16);

pub(crate) fn instant() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))
}

/// The widest decimal with this many digits after the point.
pub(crate) const fn decimal(scale: i8) -> DataType {
    DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale)
}

pub(crate) fn of_sql(ty: Type) -> Option<DataType> {
    Some(match ty {
        Type::Boolean => DataType::Boolean,
        Type::Integer => DataType::Int32,
        Type::BigInt => DataType::Int64,
        Type::Real => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Decimal { precision, scale } => {
            DataType::Decimal128(precision, scale.try_into().ok()?)
        }
        Type::Text => DataType::Utf8,
        Type::Binary => DataType::LargeBinary,
        Type::Date => DataType::Date32,
        Type::Time => TIME,
        Type::Timestamp => TIMESTAMP,
        Type::Instant => instant(),
        Type::Interval | Type::Other => return None,
    })
}

/// The type's name in SQL, or Arrow's if it has none.
pub(crate) fn name(ty: &DataType) -> String {
    let sql = match *ty {
        DataType::Boolean => Type::Boolean,
        DataType::Int32 => Type::Integer,
        DataType::Int64 => Type::BigInt,
        DataType::Float32 => Type::Real,
        DataType::Float64 => Type::Double,
        DataType::Decimal128(precision, scale @ 0..) => {
            Type::Decimal { precision, scale: scale.unsigned_abs() }
        }
        DataType::Utf8 => Type::Text,
        DataType::LargeBinary => Type::Binary,
        DataType::Date32 => Type::Date,
        DataType::Time64(_) => Type::Time,
        DataType::Timestamp(_, None) => Type::Timestamp,
        DataType::Timestamp(_, Some(_)) => Type::Instant,
        _ => return ty.to_string(),
    };
    sql.to_string()
}

/// A type for a column that has these two in different files. Each value is still checked as it is converted.
pub(crate) fn common(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Date32, Decimal128, Float32, Float64, Int32, Int64, Timestamp, Utf8};
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Int32 | Int64, Int32 | Int64) => Int64,
        (Decimal128(_, a), Decimal128(_, b)) => decimal(*a.max(b)),
        (Decimal128(_, scale), Int32 | Int64) | (Int32 | Int64, Decimal128(_, scale)) => {
            decimal(*scale)
        }
        (Float32 | Float64, other) | (other, Float32 | Float64) if other.is_numeric() => Float64,
        (Date32, Timestamp(_, None)) | (Timestamp(_, None), Date32) => TIMESTAMP,
        (Utf8, other) | (other, Utf8) if !other.is_nested() => Utf8,
        _ => return None,
    })
}
