//! A set of one column's values, as disjoint ranges.

use std::cmp::Ordering;

use arrow::array::{Array, make_array};
use arrow::compute::cast;
use iceberg::arrow::{arrow_primitive_to_literal, arrow_type_to_type, type_to_arrow_type};
use iceberg::spec::{Literal, NestedField, PrimitiveLiteral};
use noctua_sql::Type;

use super::value::{End, Value};
use crate::files::Described;

/// The values from one to another, both included. The default is every value but NULL.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ValueRange {
    /// No value is less. None if there is no such bound, or none is known.
    pub low: Option<Value>,
    /// No value is greater. None if there is no such bound, or none is known.
    pub high: Option<Value>,
}

impl ValueRange {
    fn of(
        low: Option<&PrimitiveLiteral>,
        high: Option<&PrimitiveLiteral>,
        ty: &iceberg::spec::Type,
    ) -> Self {
        let value = |literal: Option<_>, end| Value::of(literal?, ty.as_primitive_type()?, end);
        Self { low: value(low, End::Low), high: value(high, End::High) }
    }

    /// Whether every value of this range is known to be less than every value of `other`.
    pub(crate) fn precedes(&self, other: &Self) -> bool {
        matches!((&self.high, &other.low), (Some(high), Some(low)) if high < low)
    }

    pub(crate) fn by_low(&self, other: &Self) -> Ordering {
        self.low.partial_cmp(&other.low).unwrap_or(Ordering::Equal)
    }

    pub(crate) fn by_high(&self, other: &Self) -> Ordering {
        let (this, other) =
            ((self.high.is_none(), &self.high), (other.high.is_none(), &other.high));
        this.partial_cmp(&other).unwrap_or(Ordering::Equal)
    }

    pub(crate) fn retimed(self, to: Type) -> Self {
        Self {
            low: self.low.map(|low| low.retimed(to, End::Low)),
            high: self.high.map(|high| high.retimed(to, End::High)),
        }
    }

    fn ends(&self) -> impl Iterator<Item = &Value> {
        self.low.iter().chain(&self.high)
    }

    fn adjoins(&self, next: &Self) -> bool {
        matches!((&self.high, &next.low), (Some(high), Some(low)) if high.adjoins(low))
    }
}

/// Holds every value that a column has in some rows, and perhaps others: not knowing only widens it.
#[derive(Debug, Clone, PartialEq)]
pub struct Touched {
    ranges: Vec<ValueRange>,
    nulls: bool,
}

impl Touched {
    /// No value at all.
    pub fn nothing() -> Self {
        Self { ranges: Vec::new(), nulls: false }
    }

    /// Every value, and NULL.
    pub fn everything() -> Self {
        Self { ranges: vec![ValueRange::default()], nulls: true }
    }

    /// The values in any of `ranges`, and NULL if `nulls`.
    ///
    /// Dates, timestamps and instants mix as they would in UTC, a date standing for its whole day.
    /// Any other mix of types gives every value.
    pub fn new(ranges: impl IntoIterator<Item = ValueRange>, nulls: bool) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        let any = |test: fn(&Value) -> bool| ranges.iter().flat_map(ValueRange::ends).any(test);
        let finest = if any(|end| matches!(end, Value::Instant(_))) {
            Type::Instant
        } else if any(|end| matches!(end, Value::Timestamp(_))) {
            Type::Timestamp
        } else {
            Type::Date
        };
        ranges = ranges.into_iter().map(|range| range.retimed(finest)).collect();

        let ends = || ranges.iter().flat_map(ValueRange::ends);
        if ends().next().is_some_and(|first| ends().any(|end| end.partial_cmp(first).is_none())) {
            return Self { nulls, ..Self::everything() };
        }
        ranges.retain(|range| !range.precedes(range));
        ranges.sort_by(ValueRange::by_low);
        ranges.dedup_by(|next, kept| {
            let joins = !kept.precedes(next) || kept.adjoins(next);
            if joins && kept.by_high(next).is_lt() {
                kept.high = next.high.take();
            }
            joins
        });
        Self { ranges, nulls }
    }

    /// The values in an array. Every value, if their type has no [`Value`].
    pub fn of_array(array: &dyn Array) -> Self {
        let points = || {
            let ty = arrow_type_to_type(array.data_type()).ok()?;
            let stored = cast(&make_array(array.to_data()), &type_to_arrow_type(&ty).ok()?).ok()?;
            let literals = arrow_primitive_to_literal(&stored, &ty).ok()?;
            let point = |literal: Literal| {
                let literal = literal.as_primitive_literal();
                ValueRange::of(literal.as_ref(), literal.as_ref(), &ty)
            };
            Some(literals.into_iter().flatten().map(point).collect::<Vec<_>>())
        };
        Self::new(
            points().unwrap_or_else(|| vec![ValueRange::default()]),
            array.logical_null_count() > 0,
        )
    }

    /// The values that `field` may have in a file or a manifest.
    pub(crate) fn of(item: &impl Described, field: &NestedField) -> Self {
        let extent = item.extent(field);
        let range = ValueRange::of(extent.min.as_ref(), extent.max.as_ref(), &field.field_type);
        let only_nulls = extent.nulls.is_some() && extent.nulls == item.rows();
        let ranges = match range {
            _ if only_nulls => Vec::new(),
            // The metadata contradicts itself.
            _ if range.precedes(&range) => vec![ValueRange::default()],
            _ => vec![range],
        };
        Self { ranges, nulls: extent.nulls.map_or(!field.required, |nulls| nulls > 0) }
    }

    /// The ranges, in order. No two overlap or adjoin.
    pub fn ranges(&self) -> &[ValueRange] {
        &self.ranges
    }

    /// Whether NULL is among the values.
    pub fn has_nulls(&self) -> bool {
        self.nulls
    }

    /// Whether there is no value, not even NULL.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && !self.nulls
    }

    /// Whether no value is left out, not even NULL.
    pub fn is_everything(&self) -> bool {
        *self == Self::everything()
    }

    /// The one range that spans all the others. None if there is no value but NULL.
    pub fn bounds(&self) -> Option<ValueRange> {
        let (first, last) = (self.ranges.first()?, self.ranges.last()?);
        Some(ValueRange { low: first.low.clone(), high: last.high.clone() })
    }

    /// The values in either. Types mix as in [`new`](Self::new).
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        [self.clone(), other.clone()].into_iter().collect()
    }

    /// The values in both, which must be of one type.
    pub(crate) fn intersection(&self, other: &Self) -> Self {
        let shared = self.ranges.iter().flat_map(|a| {
            other.overlapping(a).map(move |b| ValueRange {
                low: if a.by_low(b).is_lt() { &b.low } else { &a.low }.clone(),
                high: if a.by_high(b).is_lt() { &a.high } else { &b.high }.clone(),
            })
        });
        Self::new(shared, self.nulls && other.nulls)
    }

    /// Whether a value may be in both. It is quickest if `other` has the fewer ranges.
    pub(crate) fn meets(&self, other: &Self) -> bool {
        (self.nulls && other.nulls)
            || other.ranges.iter().any(|range| self.overlapping(range).next().is_some())
    }

    pub(crate) fn retimed(&self, to: Type) -> Self {
        Self::new(self.ranges.iter().map(|range| range.clone().retimed(to)), self.nulls)
    }

    fn overlapping<'a>(&'a self, range: &'a ValueRange) -> impl Iterator<Item = &'a ValueRange> {
        let first = self.ranges.partition_point(|own| own.precedes(range));
        self.ranges[first..].iter().take_while(|own| !range.precedes(own))
    }
}

/// The union of several.
impl FromIterator<Self> for Touched {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let (mut ranges, mut nulls) = (Vec::new(), false);
        for part in parts {
            ranges.extend(part.ranges);
            nulls |= part.nulls;
        }
        Self::new(ranges, nulls)
    }
}
