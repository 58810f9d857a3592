//! The gateway's rows as PostgreSQL's messages.

use std::fmt::{Display, LowerExp, Write};

use bytes::{BufMut, BytesMut};
use noctua_api::v1::{self, value::Kind};
use noctua_time::Zone;
use pgwire::messages::data::{DataRow, FieldDescription, RowDescription};

use super::{Column, Type, array, numeric, time};
use crate::failure::{Failure, Result};

/// Which values are binary: none, all or none by one code, or each by its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Formats(Vec<i16>);

impl Formats {
    pub(crate) fn new(codes: Vec<i16>) -> Result<Self> {
        match codes.iter().find(|code| !(0..=1).contains(*code)) {
            Some(code) => Err(Failure::protocol(format!("unsupported format code: {code}"))),
            None => Ok(Self(codes)),
        }
    }

    pub(crate) fn cover(&self, values: usize) -> Result<()> {
        match self.0.len() {
            codes if codes <= 1 || codes == values => Ok(()),
            codes => {
                Err(Failure::protocol(format!("{codes} formats were given for {values} values")))
            }
        }
    }

    pub(crate) fn is_binary(&self, index: usize) -> bool {
        self.0.get(index).or(self.0.first()) == Some(&1)
    }
}

pub(crate) fn row_description(columns: &[Column], formats: &Formats) -> Result<RowDescription> {
    formats.cover(columns.len())?;
    width(columns)?;
    let field = |(index, column): (usize, &Column)| {
        let (name, ty) = (column.name.replace('\0', " "), column.ty.about());
        let format = formats.is_binary(index).into();
        FieldDescription::new(name, 0, 0, ty.oid, ty.size, column.modifier(), format)
    };
    Ok(RowDescription::new(columns.iter().enumerate().map(field).collect()))
}

/// `columns` are as the client was told, which may have been for other parameters or another model.
pub(crate) fn data_row(
    row: v1::Row,
    columns: &[Column],
    formats: &Formats,
    zone: Zone,
) -> Result<DataRow> {
    let mut out = BytesMut::with_capacity(16 * columns.len());
    for (index, (value, column)) in row.values.iter().zip(columns).enumerate() {
        let start = out.len();
        out.put_i32(-1);
        let kind = match &value.kind {
            None | Some(Kind::Null(_)) => continue,
            Some(kind) if fits(kind, column.ty) => kind,
            Some(_) => return Err(Failure::stale_plan()),
        };
        let written = if formats.is_binary(index) && !column.ty.is_text() {
            binary(kind, column.ty, &mut out)
        } else {
            text(kind, column.ty, zone, &mut out)
        };
        written.ok_or_else(|| {
            let (name, ty) = (&column.name, column.ty.about().sql);
            Failure::unsupported(format!("a value of `{name}` is out of range for type {ty}"))
        })?;
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
    Ok(DataRow::new(out, width(columns)?))
}

fn width(columns: &[Column]) -> Result<i16> {
    let too_wide = |_| Failure::limit(format!("an answer may have {} columns at most", i16::MAX));
    i16::try_from(columns.len()).map_err(too_wide)
}

fn fits(kind: &Kind, ty: Type) -> bool {
    let is_fractional = matches!(ty, Type::Float4 | Type::Float8 | Type::Numeric);
    ty.is_text()
        || match kind {
            Kind::Null(_) => true,
            Kind::Boolean(_) => ty == Type::Bool,
            Kind::Integer(_) => ty.is_integer() || is_fractional,
            Kind::Real(_) | Kind::Decimal(_) => is_fractional,
            Kind::Text(_) | Kind::Other(_) => ty == Type::TextArray,
            Kind::Binary(_) => ty == Type::Bytea,
            Kind::Date(_) => ty == Type::Date,
            Kind::Time(_) => ty == Type::Time,
            Kind::Timestamp(_) => ty == Type::Timestamp,
            Kind::Instant(_) => ty == Type::Timestamptz,
            Kind::Interval(_) => ty == Type::Interval,
        }
}

fn text(kind: &Kind, ty: Type, zone: Zone, out: &mut BytesMut) -> Option<()> {
    match kind {
        Kind::Null(_) => Ok(()),
        Kind::Boolean(truth) => out.write_str(if *truth { "t" } else { "f" }),
        Kind::Integer(whole) => write!(out, "{whole}"),
        Kind::Real(real) if ty == Type::Float4 => out.write_str(&float(*real as f32, 6)),
        Kind::Real(real) => out.write_str(&float(*real, 15)),
        Kind::Decimal(text) | Kind::Text(text) | Kind::Other(text) | Kind::Date(text) => {
            out.write_str(text)
        }
        Kind::Binary(bytes) => {
            out.put_slice(b"\\x");
            bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
        }
        Kind::Time(iso) => out.write_str(&time::clock(time::read_time(iso)?.unsigned_abs())),
        Kind::Timestamp(iso) => out.write_str(&time::timestamp_text(iso.parse().ok()?)),
        Kind::Instant(iso) => out.write_str(&time::instant_text(time::read_instant(iso)?, zone)?),
        Kind::Interval(iso) => out.write_str(&time::interval_text(time::read_interval(iso)?)),
    }
    .ok()
}

/// The shortest digits that read back, with an exponent from `digits` before the point.
fn float(real: impl Display + LowerExp, digits: i32) -> String {
    let scientific = format!("{real:e}");
    match scientific.split_once('e').and_then(|(head, tail)| Some((head, tail.parse().ok()?))) {
        None => scientific.replace("inf", "Infinity"),
        Some((_, exponent)) if (-4..digits).contains(&exponent) => real.to_string(),
        Some((mantissa, exponent)) => format!("{mantissa}e{exponent:+03}"),
    }
}

fn binary(kind: &Kind, ty: Type, out: &mut BytesMut) -> Option<()> {
    let real = || match kind {
        Kind::Integer(whole) => Some(*whole as f64),
        Kind::Real(real) => Some(*real),
        Kind::Decimal(decimal) => decimal.parse().ok(),
        _ => None,
    };
    match (kind, ty) {
        (_, Type::Float4) => out.put_f32(real()? as f32),
        (_, Type::Float8) => out.put_f64(real()?),
        (Kind::Integer(whole), Type::Int2) => out.put_i16((*whole).try_into().ok()?),
        (Kind::Integer(whole), Type::Int4) => out.put_i32((*whole).try_into().ok()?),
        (Kind::Integer(whole), Type::Oid) => out.put_u32((*whole).try_into().ok()?),
        (Kind::Integer(whole), Type::Int8) => out.put_i64(*whole),
        (Kind::Integer(whole), _) => numeric::write(&whole.to_string(), out)?,
        (Kind::Real(real), _) => numeric::write(&real.to_string(), out)?,
        (Kind::Decimal(decimal), _) => numeric::write(decimal, out)?,
        (Kind::Null(_), _) => {}
        (Kind::Boolean(truth), _) => out.put_u8((*truth).into()),
        (Kind::Binary(bytes), _) => out.put_slice(bytes),
        (Kind::Date(iso), _) => out.put_i32(time::read_date(iso)?),
        (Kind::Time(iso), _) => out.put_i64(time::read_time(iso)?),
        (Kind::Timestamp(iso), _) => out.put_i64(time::count(iso.parse().ok()?)),
        (Kind::Instant(iso), _) => out.put_i64(time::count(time::read_instant(iso)?)),
        (Kind::Interval(iso), _) => {
            let interval = time::read_interval(iso)?;
            out.put_i64(interval.micros);
            out.put_i32(interval.days);
            out.put_i32(interval.months);
        }
        (Kind::Text(text) | Kind::Other(text), _) => text_array(&array::read(text)?, out)?,
    }
    Some(())
}

fn text_array(items: &[Option<String>], out: &mut BytesMut) -> Option<()> {
    out.put_i32((!items.is_empty()).into());
    out.put_i32(items.contains(&None).into());
    out.put_u32(Type::Text.oid());
    if !items.is_empty() {
        out.put_i32(items.len().try_into().ok()?);
        out.put_i32(1);
    }
    for item in items {
        out.put_i32(item.as_ref().map_or(Some(-1), |text| text.len().try_into().ok())?);
        out.put_slice(item.as_deref().unwrap_or_default().as_bytes());
    }
    Some(())
}
