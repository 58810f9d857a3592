//! Iceberg's values as DataFusion's.

use datafusion::common::ScalarValue;
use iceberg::arrow::UTC_TIME_ZONE;
use iceberg::spec::{NestedField, PrimitiveLiteral, PrimitiveType};
use noctua_lake::files::StoredFile;

/// The value of `field` in every row of the file, if the file is partitioned by it.
pub(super) fn constant(file: &StoredFile, field: &NestedField) -> Option<ScalarValue> {
    scalar(file.constant(field)?, field)
}

/// `literal` in the present type of `field`, which may have been promoted since it was written.
pub(super) fn scalar(literal: &PrimitiveLiteral, field: &NestedField) -> Option<ScalarValue> {
    use {PrimitiveLiteral as Literal, PrimitiveType as Type};
    let utc = || Some(UTC_TIME_ZONE.into());
    Some(match (field.field_type.as_primitive_type()?, literal) {
        (Type::Boolean, Literal::Boolean(value)) => (*value).into(),
        (Type::Int, Literal::Int(value)) => (*value).into(),
        (Type::Long, Literal::Int(value)) => i64::from(*value).into(),
        (Type::Long, Literal::Long(value)) => (*value).into(),
        // Queries see no negative zero.
        (Type::Float, Literal::Float(value)) => (value.0 + 0.0).into(),
        (Type::Double, Literal::Float(value)) => (f64::from(value.0) + 0.0).into(),
        (Type::Double, Literal::Double(value)) => (value.0 + 0.0).into(),
        (Type::Decimal { precision, scale }, Literal::Int128(value)) => ScalarValue::Decimal128(
            Some(*value),
            (*precision).try_into().ok()?,
            (*scale).try_into().ok()?,
        ),
        (Type::Date, Literal::Int(days)) => ScalarValue::Date32(Some(*days)),
        (Type::Time, Literal::Long(time)) => ScalarValue::Time64Microsecond(Some(*time)),
        (Type::Timestamp, Literal::Long(time)) => {
            ScalarValue::TimestampMicrosecond(Some(*time), None)
        }
        (Type::Timestamptz, Literal::Long(time)) => {
            ScalarValue::TimestampMicrosecond(Some(*time), utc())
        }
        (Type::TimestampNs, Literal::Long(time)) => {
            ScalarValue::TimestampNanosecond(Some(*time), None)
        }
        (Type::TimestamptzNs, Literal::Long(time)) => {
            ScalarValue::TimestampNanosecond(Some(*time), utc())
        }
        (Type::String, Literal::String(text)) => ScalarValue::Utf8(Some(text.clone())),
        (Type::Uuid, Literal::UInt128(uuid)) => {
            ScalarValue::FixedSizeBinary(16, Some(uuid.to_be_bytes().into()))
        }
        (Type::Fixed(length), Literal::Binary(bytes)) => {
            ScalarValue::FixedSizeBinary((*length).try_into().ok()?, Some(bytes.clone()))
        }
        (Type::Binary, Literal::Binary(bytes)) => ScalarValue::LargeBinary(Some(bytes.clone())),
        _ => return None,
    })
}
