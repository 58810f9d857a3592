//! Converts a Parquet column to the table's type, losing nothing.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, Int64Type, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::array_value_to_string;

use crate::columns::{Column, Origin};
use crate::error::{shown, types_flag};
use crate::value::{Builder, Spelling};
use crate::{Fault, types};

/// The type in which a table stores values of this one, if it can.
pub(super) fn storable(ty: &DataType) -> Option<DataType> {
    use DataType::*;
    let member = |field: &FieldRef, nullable| {
        Some(Arc::new(Field::new(field.name(), storable(field.data_type())?, nullable)))
    };
    Some(match ty {
        Boolean | Int32 | Int64 | Float32 | Float64 | Date32 | FixedSizeBinary(_) => ty.clone(),
        Int8 | Int16 | UInt8 | UInt16 => Int32,
        UInt32 => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        &(Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale)) => {
            let precision = precision.min(DECIMAL128_MAX_PRECISION);
            (0..=precision.cast_signed())
                .contains(&scale)
                .then_some(Decimal128(precision, scale))?
        }
        Null | Utf8 | LargeUtf8 | Utf8View => Utf8,
        Binary | LargeBinary | BinaryView => LargeBinary,
        Date64 => Date32,
        Time32(_) | Time64(_) => types::TIME,
        Timestamp(_, None) => types::TIMESTAMP,
        Timestamp(_, Some(_)) => types::instant(),
        Dictionary(_, values) => storable(values)?,
        List(item)
        | LargeList(item)
        | FixedSizeList(item, _)
        | ListView(item)
        | LargeListView(item) => {
            List(Arc::new(Field::new("element", storable(item.data_type())?, true)))
        }
        Struct(members) => {
            Struct(members.iter().map(|field| member(field, true)).collect::<Option<_>>()?)
        }
        Map(entries, _) => {
            let Struct(pair) = entries.data_type() else { return None };
            let pair = Struct([member(pair.first()?, false)?, member(pair.get(1)?, true)?].into());
            Map(Arc::new(Field::new(entries.name(), pair, false)), false)
        }
        Duration(_) | Interval(_) | Union(..) | RunEndEncoded(..) => return None,
    })
}

pub(super) struct Converter<'a> {
    column: Column<'a>,
    /// Parses the values if they are text.
    builder: Builder<'a>,
    truncated: bool,
}

impl<'a> Converter<'a> {
    pub(super) fn new(column: Column<'a>, spelling: Spelling) -> Self {
        Self { column, builder: Builder::new(column, spelling), truncated: false }
    }

    /// Whether any time had digits finer than a microsecond.
    pub(super) fn truncated(&self) -> bool {
        self.truncated || self.builder.truncated()
    }

    /// Converts the values that follow the first `rows_before` of the file.
    pub(super) fn convert(
        &mut self,
        array: &ArrayRef,
        rows_before: u64,
    ) -> Result<ArrayRef, Fault> {
        let field = self.column.field;
        let at = |row: usize, fault: Fault| fault.in_row(rows_before + row as u64 + 1);
        let converted = self.converted(array).map_err(|(row, fault)| match row {
            Some(row) => at(row, fault),
            None => fault,
        });
        let converted = converted.map_err(|fault| fault.in_column(field.name()))?;
        if !field.is_nullable()
            && let Some(row) = (0..converted.len()).find(|&row| converted.is_null(row))
        {
            return Err(at(row, Fault::new("the table requires a value").in_column(field.name())));
        }
        Ok(converted)
    }

    fn converted(&mut self, array: &ArrayRef) -> Result<ArrayRef, (Option<usize>, Fault)> {
        use DataType::{Date32, Timestamp, Utf8};
        let whole = |error: ArrowError| (None, Fault::new(error));
        let (to, origin) = (self.column.field.data_type(), self.column.origin);
        if array.data_type() == to {
            return Ok(array.clone());
        }
        if array.logical_null_count() == array.len() {
            return Ok(new_null_array(to, array.len()));
        }

        let array = self.stored(array).map_err(whole)?;
        let from = array.data_type();
        let declared = origin == Origin::Declared;
        let can_be_declared = match (from, to) {
            _ if from == to => return Ok(array),
            _ if from.is_numeric() && to.is_numeric() => return self.without_loss(&array),
            (Date32, Timestamp(_, None)) | (Timestamp(_, None), Date32) => {
                return self.without_loss(&array);
            }
            (_, Utf8) if from.is_integer() || origin != Origin::Table => {
                return strict_cast(&array, to).map_err(whole);
            }
            (Timestamp(_, None) | Date32, Timestamp(_, Some(_))) if declared => {
                return strict_cast(&array, to).map_err(whole);
            }
            (Utf8, _) if declared => return self.parsed(&array),
            (Utf8, _) | (_, Utf8) | (Timestamp(_, None) | Date32, Timestamp(_, Some(_))) => true,
            _ => false,
        };
        let (from, to) = (types::name(from), types::name(to));
        let fix = if can_be_declared {
            format!("pass {} to convert it", types_flag(self.column.field.name(), &to))
        } else {
            format!("convert it first, or {}", self.column.retype_hint())
        };
        Err((None, Fault::new(format!("it is {from} in the file, not {to}; {fix}"))))
    }

    /// The same values in the type that a table would store them in, if there is one.
    fn stored(&mut self, array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        let Some(ty) = storable(array.data_type()) else {
            return Ok(array.clone());
        };
        if !matches!(
            array.data_type(),
            DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Time64(TimeUnit::Nanosecond)
        ) {
            return strict_cast(array, &ty);
        }
        // Arrow's cast rounds towards 1970, which can move an earlier time into the next day.
        let nanos = cast(array, &DataType::Int64)?;
        let nanos = nanos.as_primitive::<Int64Type>();
        self.truncated = self.truncated || nanos.iter().flatten().any(|nanos| nanos % 1000 != 0);
        cast(&nanos.unary::<_, Int64Type>(|nanos| nanos.div_euclid(1000)), &ty)
    }

    /// Casts, and checks that casting back gives every value again.
    fn without_loss(&self, array: &ArrayRef) -> Result<ArrayRef, (Option<usize>, Fault)> {
        let whole = |error: ArrowError| (None, Fault::new(error));
        let to = self.column.field.data_type();
        let converted = cast(array, to).map_err(whole)?;
        let back = cast(&converted, array.data_type()).map_err(whole)?;
        let changed = distinct(array, &back).map_err(whole)?;
        // Whoever asks for floating point accepts rounding, and minus zero is zero.
        let may_round = self.column.origin == Origin::Declared && to.is_floating();
        let value = |array: &ArrayRef, row| array_value_to_string(array, row).unwrap_or_default();
        let is_lost = |&row: &usize| {
            if may_round {
                value(&converted, row).ends_with("inf")
            } else {
                value(array, row) != "-0.0"
            }
        };
        match changed.values().set_indices().find(is_lost) {
            None => Ok(converted),
            Some(row) => {
                let (value, ty, retype) =
                    (shown(&value(array, row)), types::name(to), self.column.retype_hint());
                Err((
                    Some(row),
                    Fault::new(format!(
                        "{value} does not fit {ty} without loss; correct it, or {retype}"
                    )),
                ))
            }
        }
    }

    fn parsed(&mut self, texts: &ArrayRef) -> Result<ArrayRef, (Option<usize>, Fault)> {
        for (row, text) in texts.as_string::<i32>().iter().enumerate() {
            let pushed = match text {
                Some(text) => self.builder.push(text),
                None => self.builder.push_null(),
            };
            pushed.map_err(|fault| (Some(row), fault))?;
        }
        self.builder.finish().map_err(|fault| (None, fault))
    }
}

/// A cast that fails rather than turn a value into NULL.
fn strict_cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}
