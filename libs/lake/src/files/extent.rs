//! What Iceberg's metadata says of a column's values in a file or a manifest.

use chrono::{DateTime, Months};
use iceberg::spec::{
    Datum, FieldSummary, Literal, NestedField, PartitionSpec, PrimitiveLiteral, PrimitiveType,
    Transform,
};

use super::{Described, Listed, StoredFile, widened};

const SECONDS_PER_HOUR: i64 = 3600;
const SECONDS_PER_DAY: i64 = 24 * SECONDS_PER_HOUR;

/// What is known of a column's values in some rows. Bounds have the column's present type.
#[derive(Debug, Default)]
pub struct Extent {
    /// No value is less.
    pub min: Option<PrimitiveLiteral>,
    /// No value is greater, not even NaN.
    pub max: Option<PrimitiveLiteral>,
    /// How many are NULL.
    pub nulls: Option<u64>,
}

/// From the file's column bounds and its partition values.
impl Described for StoredFile {
    fn rows(&self) -> Option<u64> {
        Some(self.entry.record_count())
    }

    fn extent(&self, field: &NestedField) -> Extent {
        let file = self.entry.data_file();
        let nulls = file.null_value_counts().get(&field.id).copied();
        let mut extent = Extent { nulls, ..Extent::default() };
        // Bounds leave NaNs out.
        if !is_float(field) || file.nan_value_counts().get(&field.id) == Some(&0) {
            let bound = |bound: Option<&Datum>| {
                typed(bound.filter(|bound| !bound.is_nan())?.literal().clone(), field)
            };
            extent.min = bound(file.lower_bounds().get(&field.id));
            extent.max = bound(file.upper_bounds().get(&field.id));
        }
        extent.intersect(self.partition().extent(field))
    }
}

impl StoredFile {
    /// The file as its partition values alone describe it, and so any file of its partition.
    pub(crate) fn partition(&self) -> impl Described {
        PartitionOf(self)
    }
}

struct PartitionOf<'a>(&'a StoredFile);

impl Described for PartitionOf<'_> {
    fn rows(&self) -> Option<u64> {
        self.0.rows()
    }

    fn extent(&self, field: &NestedField) -> Extent {
        partitioned_by(&self.0.spec, field, self.0.entry.data_file().partition().iter())
            .map(|(transform, value)| match value {
                Some(Literal::Primitive(value)) => {
                    Extent { nulls: Some(0), ..Extent::behind(transform, value, value, field) }
                }
                Some(_) => Extent::default(),
                None => Extent { nulls: self.rows(), ..Extent::default() },
            })
            .fold(Extent::default(), Extent::intersect)
    }
}

/// From the manifest's summary of its files' partition values.
impl Described for Listed {
    fn rows(&self) -> Option<u64> {
        None
    }

    fn extent(&self, field: &NestedField) -> Extent {
        partitioned_by(&self.spec, field, self.file.partitions.iter().flatten())
            .map(|(transform, summary)| Extent {
                nulls: (!summary.contains_null).then_some(0),
                ..Extent::summarised(transform, summary, field).unwrap_or_default()
            })
            .fold(Extent::default(), Extent::intersect)
    }
}

impl Extent {
    fn summarised(
        transform: Transform,
        summary: &FieldSummary,
        field: &NestedField,
    ) -> Option<Self> {
        if is_float(field) && summary.contains_nan != Some(false) {
            return None;
        }
        let ty = transform.result_type(&field.field_type).ok()?;
        let decode =
            |bytes: &[u8]| Datum::try_from_bytes(bytes, ty.as_primitive_type()?.clone()).ok();
        let (low, high) =
            (decode(summary.lower_bound.as_ref()?)?, decode(summary.upper_bound.as_ref()?)?);
        Some(Self::behind(transform, low.literal(), high.literal(), field))
    }

    /// The values that `transform` takes to the partitions from `low` to `high`.
    fn behind(
        transform: Transform,
        low: &PrimitiveLiteral,
        high: &PrimitiveLiteral,
        field: &NestedField,
    ) -> Self {
        let bounds = match (transform, low, high) {
            _ if low.is_nan() || high.is_nan() => None,
            (Transform::Identity, ..) => Some((low.clone(), high.clone())),
            (Transform::Truncate(width), ..) => {
                past_truncation(high, width).map(|high| (low.clone(), high))
            }
            (_, PrimitiveLiteral::Int(low), PrimitiveLiteral::Int(high)) => {
                periods(transform, *low, *high, field)
            }
            _ => None,
        };
        let (min, max) =
            bounds.map_or((None, None), |(min, max)| (typed(min, field), typed(max, field)));
        Self { min, max, nulls: None }
    }

    fn intersect(self, other: Self) -> Self {
        Self {
            min: self.min.into_iter().chain(other.min).reduce(|a, b| if a < b { b } else { a }),
            max: self.max.into_iter().chain(other.max).reduce(|a, b| if a < b { a } else { b }),
            nulls: self.nulls.or(other.nulls),
        }
    }
}

/// `value` in the present type of `field`, which may have been promoted since it was written.
fn typed(value: PrimitiveLiteral, field: &NestedField) -> Option<PrimitiveLiteral> {
    let ty = field.field_type.as_primitive_type()?;
    let promoted = matches!(ty, PrimitiveType::Long | PrimitiveType::Double);
    Some(if promoted { widened(value) } else { value }).filter(|value| ty.compatible(value))
}

fn is_float(field: &NestedField) -> bool {
    field.field_type.is_floating_type()
}

/// Of `values`, one for each field of `spec`, those that say something of `field`.
pub(super) fn partitioned_by<T>(
    spec: &PartitionSpec,
    field: &NestedField,
    values: impl Iterator<Item = T>,
) -> impl Iterator<Item = (Transform, T)> {
    (spec.fields().iter().zip(values))
        .filter(|(part, _)| {
            part.source_id == field.id
                && !matches!(part.transform, Transform::Void | Transform::Unknown)
        })
        .map(|(part, value)| (part.transform, value))
}

/// A value no less than any that truncates to `value`. Near the least integer truncation wraps
/// around, and then this overflows and gives nothing.
fn past_truncation(value: &PrimitiveLiteral, width: u32) -> Option<PrimitiveLiteral> {
    use PrimitiveLiteral::{Int, Int128, Long, String};
    let rest = width.checked_sub(1)?;
    Some(match value {
        Int(value) => Int(value.checked_add_unsigned(rest)?),
        Long(value) => Long(value.checked_add(rest.into())?),
        Int128(value) => Int128(value.checked_add(rest.into())?),
        String(prefix) => {
            let mut next = prefix.clone();
            let last = next.pop()?;
            next.push((last..=char::MAX).nth(1)?);
            String(next)
        }
        _ => return None,
    })
}

/// The first and last value of `field` in the years, months, days or hours from `low` to `high`.
fn periods(
    transform: Transform,
    low: i32,
    high: i32,
    field: &NestedField,
) -> Option<(PrimitiveLiteral, PrimitiveLiteral)> {
    // Old writers put times before 1970 in the period after their own.
    let low = i64::from(low) - i64::from(low <= 0);
    let (start, end) =
        (period_start(transform, low)?, period_start(transform, i64::from(high) + 1)?);
    let per_second: i64 = match field.field_type.as_primitive_type()? {
        PrimitiveType::Date => {
            let day = |second: i64| {
                second.div_euclid(SECONDS_PER_DAY).try_into().ok().map(PrimitiveLiteral::Int)
            };
            return day(start).zip(day(end - 1));
        }
        PrimitiveType::Timestamp | PrimitiveType::Timestamptz => 1_000_000,
        PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs => 1_000_000_000,
        _ => return None,
    };
    Some((
        PrimitiveLiteral::Long(start.checked_mul(per_second)?),
        PrimitiveLiteral::Long(end.checked_mul(per_second)? - 1),
    ))
}

/// Seconds from 1970 to the start of a period, if `transform` counts periods.
fn period_start(transform: Transform, period: i64) -> Option<i64> {
    let months = match transform {
        Transform::Hour => return Some(period * SECONDS_PER_HOUR),
        Transform::Day => return Some(period * SECONDS_PER_DAY),
        Transform::Month => period,
        Transform::Year => period * 12,
        _ => return None,
    };
    let distance = Months::new(months.unsigned_abs().try_into().ok()?);
    let start = match months {
        ..0 => DateTime::UNIX_EPOCH.checked_sub_months(distance),
        0.. => DateTime::UNIX_EPOCH.checked_add_months(distance),
    };
    Some(start?.timestamp())
}
