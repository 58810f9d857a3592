//! Converts one column's texts to an array of its type, losing nothing.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanBuilder, Decimal128Array, FixedSizeBinaryArray, Float64Array, Int64Array,
    NullBufferBuilder, StringBuilder, new_null_array,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};

use super::{Day, Moment, Number, Spelling, Time, boolean, looks_missing, trimmed};
use crate::columns::{Column, Origin};
use crate::error::{flag, shown, types_flag};
use crate::{Fault, types};

pub(crate) struct Builder<'a> {
    column: Column<'a>,
    spelling: Spelling,
    values: Values,
    /// The rows that are NULL. They are few, so this costs less than a bit for every row.
    nulls: Vec<usize>,
    rows: usize,
    truncated: bool,
}

/// The values so far, with a placeholder for each NULL. Narrower types are cast from these at the end.
enum Values {
    Text(StringBuilder),
    Booleans(BooleanBuilder),
    Integers(Vec<i64>),
    Doubles(Vec<f64>),
    Decimals(Vec<i128>),
    Uuids(Vec<[u8; 16]>),
    /// For a type that text cannot spell.
    Nothing,
}

/// Why a text is not a value of the column.
enum Misfit {
    Type,
    Lossy,
    ZeroPadded,
    NeedsOrder,
    HasOffset,
    LacksOffset,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(column: Column<'a>, spelling: Spelling) -> Self {
        use DataType::*;
        let values = match column.field.data_type() {
            Utf8 | LargeBinary => Values::Text(StringBuilder::new()),
            Boolean => Values::Booleans(BooleanBuilder::new()),
            Int32 | Int64 | Date32 | Time64(_) | Timestamp(TimeUnit::Microsecond, _) => {
                Values::Integers(Vec::new())
            }
            Float32 | Float64 => Values::Doubles(Vec::new()),
            Decimal128(..) => Values::Decimals(Vec::new()),
            ty if *ty == types::UUID => Values::Uuids(Vec::new()),
            _ => Values::Nothing,
        };
        Self { column, spelling, values, nulls: Vec::new(), rows: 0, truncated: false }
    }

    pub(crate) fn column(&self) -> &Column<'a> {
        &self.column
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.values, Values::Text(_))
    }

    /// Whether any time had digits finer than a microsecond.
    pub(crate) fn truncated(&self) -> bool {
        self.truncated
    }

    pub(crate) fn push_null(&mut self) -> Result<(), Fault> {
        if !self.column.field.is_nullable() {
            return Err(
                Fault::new("the table requires a value").in_column(self.column.field.name())
            );
        }
        match &mut self.values {
            Values::Text(texts) => texts.append_null(),
            Values::Booleans(booleans) => booleans.append_null(),
            Values::Integers(values) => values.push(0),
            Values::Doubles(values) => values.push(0.0),
            Values::Decimals(values) => values.push(0),
            Values::Uuids(values) => values.push([0; 16]),
            Values::Nothing => {}
        }
        self.nulls.push(self.rows);
        self.rows += 1;
        Ok(())
    }

    /// Text is kept exactly. For any other type, spaces around a value mean nothing, and a blank is NULL.
    pub(crate) fn push(&mut self, text: &str) -> Result<(), Fault> {
        if let Values::Text(texts) = &mut self.values {
            texts.append_value(text);
        } else {
            let text = trimmed(text);
            if text.is_empty() {
                return self.push_null();
            }
            if let Err(misfit) = self.push_parsed(text) {
                return Err(self.explain(&misfit, text));
            }
        }
        self.rows += 1;
        Ok(())
    }

    fn push_parsed(&mut self, text: &str) -> Result<(), Misfit> {
        let parser = Parser {
            text,
            spelling: self.spelling,
            declared: matches!(self.column.origin, Origin::Declared),
        };
        match (&mut self.values, self.column.field.data_type()) {
            (Values::Integers(values), DataType::Int64) => values.push(parser.integer()?),
            (Values::Integers(values), DataType::Int32) => {
                values.push(i32::try_from(parser.integer()?).map_err(|_| Misfit::Lossy)?.into());
            }
            (Values::Integers(values), DataType::Date32) => values.push(parser.date()?.into()),
            (Values::Integers(values), DataType::Timestamp(_, zone)) => {
                let (micros, time) = parser.timestamp(zone.is_some())?;
                self.truncated |= time.is_some_and(|time| time.truncated);
                values.push(micros);
            }
            (Values::Integers(values), DataType::Time64(_)) => {
                let time = Time::parse(text).ok_or(Misfit::Type)?;
                self.truncated |= time.truncated;
                values.push(time.micros);
            }
            (Values::Doubles(values), DataType::Float32) => values.push(parser.real()?),
            (Values::Doubles(values), _) => values.push(parser.double()?),
            (Values::Decimals(values), &DataType::Decimal128(precision, scale)) => {
                let fits = |value: &i128| value.unsigned_abs() < 10_u128.pow(precision.into());
                values.push(parser.number()?.scaled(scale).filter(fits).ok_or(Misfit::Lossy)?);
            }
            (Values::Booleans(values), _) => values.append_value(parser.boolean()?),
            (Values::Uuids(values), _) => values.push(parser.uuid()?),
            _ => return Err(Misfit::Type),
        }
        Ok(())
    }

    fn explain(&self, misfit: &Misfit, text: &str) -> Fault {
        let name = self.column.field.name();
        let (value, ty, retype) =
            (shown(text), types::name(self.column.field.data_type()), self.column.retype_hint());
        let declare = types_flag(name, &ty);
        let message = match misfit {
            Misfit::Type if looks_missing(text) => {
                format!("{value} is not a {ty}; if it means NULL, pass {}", flag("null", text))
            }
            Misfit::Type => format!("{value} is not a {ty}; correct it, or {retype}"),
            Misfit::Lossy => {
                format!("{value} does not fit {ty} without loss; correct it, or {retype}")
            }
            Misfit::ZeroPadded => format!(
                "{value} would lose its leading zeros as {ty}; pass {declare} to allow that, or {retype}"
            ),
            Misfit::NeedsOrder => format!(
                "{value} can be read in more than one order; pass --date-order dmy, mdy or ymd"
            ),
            Misfit::HasOffset => {
                format!("{value} has a time zone, which {ty} would lose; correct it, or {retype}")
            }
            Misfit::LacksOffset => format!(
                "{value} has no time zone, which {ty} needs; pass {declare} to read it as UTC"
            ),
        };
        Fault::new(message).in_column(name)
    }

    /// The rows pushed since the last call.
    pub(crate) fn finish(&mut self) -> Result<ArrayRef, Fault> {
        use std::mem::take;
        let rows = take(&mut self.rows);
        let mut nulls = NullBufferBuilder::new(rows);
        for row in self.nulls.drain(..) {
            nulls.append_n_non_nulls(row - nulls.len());
            nulls.append_null();
        }
        nulls.append_n_non_nulls(rows - nulls.len());
        let nulls = nulls.finish();

        let ty = self.column.field.data_type();
        let array: ArrayRef = match &mut self.values {
            Values::Text(texts) => Arc::new(texts.finish()),
            Values::Booleans(booleans) => Arc::new(booleans.finish()),
            Values::Integers(values) => Arc::new(Int64Array::new(take(values).into(), nulls)),
            Values::Doubles(values) => Arc::new(Float64Array::new(take(values).into(), nulls)),
            Values::Decimals(values) => Arc::new(
                Decimal128Array::new(take(values).into(), nulls).with_data_type(ty.clone()),
            ),
            Values::Uuids(values) => {
                Arc::new(FixedSizeBinaryArray::new(16, take(values).into_flattened().into(), nulls))
            }
            Values::Nothing => new_null_array(ty, rows),
        };
        cast(&array, ty).map_err(Fault::new)
    }
}

struct Parser<'a> {
    text: &'a str,
    spelling: Spelling,
    /// Whether the user asked for the type, and so accepts `007` as 7 and a time with no zone as UTC.
    declared: bool,
}

impl Parser<'_> {
    fn number(&self) -> Result<Number, Misfit> {
        match Number::parse(self.text, self.spelling.mark) {
            Some(number) if number.zero_padded && !self.declared => Err(Misfit::ZeroPadded),
            Some(number) => Ok(number),
            None => Err(Misfit::Type),
        }
    }

    fn integer(&self) -> Result<i64, Misfit> {
        match Number::small_integer(self.text) {
            Some(value) => Ok(value),
            None => self
                .number()?
                .scaled(0)
                .and_then(|value| value.try_into().ok())
                .ok_or(Misfit::Lossy),
        }
    }

    /// A fraction is rounded, as any is in binary. An integer may be an id, and must keep its digits.
    fn double(&self) -> Result<f64, Misfit> {
        if let Some(value) = Number::small_integer(self.text) {
            return Ok(value as f64);
        }
        match self.number() {
            Ok(number) if number.is_integer() && !number.fits_double() && !self.declared => {
                Err(Misfit::Lossy)
            }
            Ok(number) => number.double().ok_or(Misfit::Lossy),
            // Infinity and NaN.
            Err(misfit) => match self.text.parse::<f64>() {
                Ok(value) if value.is_infinite() || (value.is_nan() && self.declared) => Ok(value),
                _ => Err(misfit),
            },
        }
    }

    fn real(&self) -> Result<f64, Misfit> {
        let value = self.double()?;
        let narrow = value as f32;
        let kept = f64::from(narrow) == value || narrow.to_string().parse() == Ok(value);
        let in_range = narrow.is_finite() || !value.is_finite();
        if kept || (self.declared && in_range) { Ok(value) } else { Err(Misfit::Lossy) }
    }

    fn boolean(&self) -> Result<bool, Misfit> {
        boolean(self.text).map(Ok).unwrap_or_else(|| match self.text.to_lowercase().as_str() {
            "t" | "yes" | "y" | "1" => Ok(true),
            "f" | "no" | "n" | "0" => Ok(false),
            _ => Err(Misfit::Type),
        })
    }

    fn uuid(&self) -> Result<[u8; 16], Misfit> {
        let digits = self.text.replace('-', "");
        let is_uuid = digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        u128::from_str_radix(&digits, 16)
            .ok()
            .filter(|_| is_uuid)
            .map(u128::to_be_bytes)
            .ok_or(Misfit::Type)
    }

    fn date(&self) -> Result<i32, Misfit> {
        let moment = self.moment()?;
        let is_midnight = moment.time.is_none_or(|time| time.micros == 0 && !time.truncated);
        if !is_midnight || moment.offset.is_some_and(|offset| offset != 0) {
            return Err(Misfit::Lossy);
        }
        moment.day.number(self.spelling.order).ok_or_else(|| self.not_a_day(moment.day))
    }

    fn timestamp(&self, zoned: bool) -> Result<(i64, Option<Time>), Misfit> {
        let moment = self.moment()?;
        let micros =
            moment.micros(self.spelling.order).ok_or_else(|| self.not_a_day(moment.day))?;
        match (moment.offset, zoned) {
            (Some(_), false) => Err(Misfit::HasOffset),
            (None, true) if !self.declared => Err(Misfit::LacksOffset),
            _ => Ok((micros, moment.time)),
        }
    }

    fn moment(&self) -> Result<Moment, Misfit> {
        Moment::parse(self.text).or_else(|| Moment::compact(self.text)).ok_or(Misfit::Type)
    }

    fn not_a_day(&self, day: Day) -> Misfit {
        match (day, self.spelling.order) {
            (Day::YearLast(..) | Day::Short(..), None) => Misfit::NeedsOrder,
            _ => Misfit::Type,
        }
    }
}
