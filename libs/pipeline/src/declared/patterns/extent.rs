//! A short outline of the values in a key's column, by which files can be skipped.

use arrow::array::Array;
use noctua_lake::{Touched, ValueRange};
use noctua_sql::Type;
use noctua_sql::ast::{BinaryOp, Expr};

use crate::{Spans, tree};

/// The engine skips files by a condition of up to 64 comparisons, which a key's columns share.
const MAX_RANGES: usize = 8;

/// At least the values that were added to it.
pub(super) enum Extent {
    Ordinal(Spans, Type),
    Text(Touched),
    /// For a type whose bounds are not worth following.
    Any,
}

impl Extent {
    pub(super) fn empty(ty: Type) -> Self {
        match ty {
            Type::Text => Self::Text(Touched::nothing()),
            _ if ty.is_integer() || ty.is_temporal() => Self::Ordinal(Spans::default(), ty),
            _ => Self::Any,
        }
    }

    pub(super) fn add(&mut self, values: &dyn Array) {
        match self {
            Self::Ordinal(spans, ty) => {
                let all = std::mem::take(spans).union(Spans::of(&Touched::of_array(values)));
                *spans = if ty.is_temporal() { all.on_calendar() } else { all }.at_most(MAX_RANGES);
            }
            Self::Text(texts) => {
                *texts = texts.union(&Touched::of_array(values));
                if texts.ranges().len() > MAX_RANGES {
                    *texts = Touched::new(texts.bounds(), texts.has_nulls());
                }
            }
            Self::Any => {}
        }
    }

    pub(super) fn to_touched(&self) -> Option<Touched> {
        match self {
            Self::Ordinal(spans, ty) => Some(spans.to_touched(*ty)),
            Self::Text(texts) => Some(texts.clone()),
            Self::Any => None,
        }
    }

    /// A condition that `value` passes if it is in the extent.
    pub(super) fn condition(&self, value: &Expr) -> Option<Expr> {
        match self {
            Self::Ordinal(spans, ty) => Some(spans.condition(value, *ty)),
            Self::Text(texts) => {
                let within = |ValueRange { low, high }: &ValueRange| {
                    let ends = [(low, BinaryOp::GtEq), (high, BinaryOp::LtEq)].into_iter();
                    Expr::all(ends.filter_map(|(end, op)| {
                        Some(value.clone().binary(op, end.as_ref()?.to_expr()))
                    }))
                };
                let ranges: Vec<_> = texts.ranges().iter().map(within).collect::<Option<_>>()?;
                let null = texts.has_nulls().then(|| value.clone().is_null());
                Some(tree::any(ranges.into_iter().chain(null)))
            }
            Self::Any => None,
        }
    }
}
