//! One bound of a column.

use std::cmp::Ordering;
use std::fmt;

use arrow::datatypes::{Decimal128Type, DecimalType};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use iceberg::spec::{PrimitiveLiteral, PrimitiveType};
use noctua_sql::Type;
use noctua_sql::ast::{Expr, ExprKind, Literal};

const MICROSECOND: TimeDelta = TimeDelta::microseconds(1);
const MAX_DIGITS: u8 = 38;

/// A value of a type that has a useful order. Values of different types do not compare.
///
/// Times are whole microseconds in the years 1 to 9999, and floats are finite. A bound that is
/// anything else counts as unknown.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    /// True or false.
    Boolean(bool),
    /// An integer of either width.
    Integer(i64),
    /// A float of either width.
    Float(f64),
    /// An exact number.
    Decimal {
        /// The digits, without the point.
        unscaled: i128,
        /// How many of them follow the point.
        scale: u8,
    },
    /// A calendar day.
    Date(NaiveDate),
    /// A time of day.
    Time(NaiveTime),
    /// A date and time in no zone.
    Timestamp(NaiveDateTime),
    /// A point in time.
    Instant(DateTime<Utc>),
    /// Text, ordered by its bytes.
    Text(String),
}

/// Which end of a range a value is, and so which way it may be rounded.
#[derive(Clone, Copy)]
pub(super) enum End {
    Low,
    High,
}

impl Value {
    /// The value as an SQL constant.
    pub fn to_expr(&self) -> Expr {
        let typed = |ty, text| Expr::literal(Literal::Typed(ty, text));
        let text = || Expr::literal(Literal::Text(self.to_string()));
        match self {
            Self::Boolean(value) => Expr::literal(Literal::Boolean(*value)),
            // Its digits alone are too large for the type.
            Self::Integer(i64::MIN) => text().cast(Type::BigInt),
            Self::Integer(value) => {
                let digits = Expr::literal(Literal::Number(value.unsigned_abs().to_string()));
                if *value < 0 { digits.wrap(ExprKind::Negate) } else { digits }
            }
            Self::Float(_) => text().cast(Type::Double),
            Self::Decimal { scale, .. } => {
                text().cast(Type::Decimal { precision: MAX_DIGITS, scale: *scale })
            }
            Self::Date(date) => typed(Type::Date, date.to_string()),
            Self::Time(time) => typed(Type::Time, time.to_string()),
            Self::Timestamp(time) => typed(Type::Timestamp, time.to_string()),
            Self::Instant(time) => typed(Type::Instant, format!("{}+00:00", time.naive_utc())),
            Self::Text(_) => text(),
        }
    }

    pub(super) fn of(literal: &PrimitiveLiteral, ty: &PrimitiveType, end: End) -> Option<Self> {
        use {PrimitiveLiteral as Stored, PrimitiveType as Ty};
        let float = |value: f64| value.is_finite().then_some(Self::Float(value + 0.0));
        let in_calendar = |time: &DateTime<Utc>| (1..=9999).contains(&time.year());
        let time = |micros| DateTime::from_timestamp_micros(micros).filter(in_calendar);
        let rounded = |nanos: i64| {
            let up = matches!(end, End::High) && nanos % 1000 != 0;
            nanos.div_euclid(1000) + i64::from(up)
        };
        Some(match (ty, literal) {
            (Ty::Boolean, Stored::Boolean(value)) => Self::Boolean(*value),
            (Ty::Int, Stored::Int(value)) => Self::Integer((*value).into()),
            (Ty::Long, Stored::Long(value)) => Self::Integer(*value),
            (Ty::Float, Stored::Float(value)) => float(value.0.into())?,
            (Ty::Double, Stored::Double(value)) => float(value.0)?,
            (Ty::Decimal { scale, .. }, Stored::Int128(value)) => {
                Self::Decimal { unscaled: *value, scale: (*scale).try_into().ok()? }
            }
            (Ty::Date, Stored::Int(days)) => {
                let midnight = DateTime::from_timestamp(i64::from(*days) * 86_400, 0);
                Self::Date(midnight.filter(in_calendar)?.date_naive())
            }
            (Ty::Time, Stored::Long(micros)) => Self::Time(time(*micros)?.time()),
            (Ty::Timestamp, Stored::Long(micros)) => Self::Timestamp(time(*micros)?.naive_utc()),
            (Ty::Timestamptz, Stored::Long(micros)) => Self::Instant(time(*micros)?),
            (Ty::TimestampNs, Stored::Long(nanos)) => {
                Self::Timestamp(time(rounded(*nanos))?.naive_utc())
            }
            (Ty::TimestamptzNs, Stored::Long(nanos)) => Self::Instant(time(rounded(*nanos))?),
            (Ty::String, Stored::String(text)) => Self::Text(text.clone()),
            _ => return None,
        })
    }

    /// A date, timestamp or instant as another of the three, in UTC. A date stands for its whole day.
    pub(super) fn retimed(self, to: Type, end: End) -> Self {
        let time = match (&self, end) {
            (Self::Date(date), End::Low) => date.and_time(NaiveTime::MIN),
            (Self::Date(date), End::High) => date.and_time(NaiveTime::MIN - MICROSECOND),
            (Self::Timestamp(time), _) => *time,
            (Self::Instant(time), _) => time.naive_utc(),
            _ => return self,
        };
        match to {
            Type::Date => Self::Date(time.date()),
            Type::Timestamp => Self::Timestamp(time),
            Type::Instant => Self::Instant(time.and_utc()),
            _ => self,
        }
    }

    /// Whether `next` follows this value with none between them.
    pub(super) fn adjoins(&self, next: &Self) -> bool {
        match (self, next) {
            (Self::Integer(this), Self::Integer(next)) => this.checked_add(1) == Some(*next),
            (Self::Date(this), Self::Date(next)) => this.succ_opt() == Some(*next),
            (Self::Timestamp(this), Self::Timestamp(next)) => *next - *this == MICROSECOND,
            (Self::Instant(this), Self::Instant(next)) => *next - *this == MICROSECOND,
            _ => false,
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => a.partial_cmp(b),
            (Self::Integer(a), Self::Integer(b)) => a.partial_cmp(b),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b),
            (Self::Decimal { unscaled: a, scale }, Self::Decimal { unscaled: b, scale: other }) => {
                (scale == other).then(|| a.cmp(b))
            }
            (Self::Date(a), Self::Date(b)) => a.partial_cmp(b),
            (Self::Time(a), Self::Time(b)) => a.partial_cmp(b),
            (Self::Timestamp(a), Self::Timestamp(b)) => a.partial_cmp(b),
            (Self::Instant(a), Self::Instant(b)) => a.partial_cmp(b),
            (Self::Text(a), Self::Text(b)) => a.partial_cmp(b),
            _ => None,
        }
    }
}

/// Times are as in ISO 8601, and text is as it is.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Decimal { unscaled, scale } => {
                Decimal128Type::format_decimal(*unscaled, MAX_DIGITS, scale.cast_signed()).fmt(f)
            }
            Self::Date(date) => date.fmt(f),
            Self::Time(time) => time.fmt(f),
            Self::Timestamp(time) => write!(f, "{}T{}", time.date(), time.time()),
            Self::Instant(time) => write!(f, "{}T{}Z", time.date_naive(), time.time()),
            Self::Text(text) => text.fmt(f),
        }
    }
}
