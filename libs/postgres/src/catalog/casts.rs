//! Casts. A `regclass` and its kin are an OID that is written and shown as a name.

use sqlparser::ast::DataType;

use super::datum::Datum;
use super::scope::Scalar;
use super::tables::{ALL, NAMESPACES, SYSTEM_TABLES};
use crate::failure::{Failure, Result, state};
use crate::values::Type;

pub(super) fn cast(value: Scalar, target: &DataType) -> Result<Scalar> {
    let ty = match target {
        DataType::Array(_) => Some(Type::TextArray),
        _ => Type::named(&target.to_string()),
    };
    let is_held = |ty: &Type| {
        ty.is_text()
            || ty.is_integer()
            || is_alias(*ty)
            || matches!(ty, Type::Bool | Type::Regproc | Type::TextArray)
    };
    Ok(match ty.filter(is_held) {
        Some(ty) => to(value, ty),
        None => {
            let failure = super::lacks(format!("a cast to {target}"));
            value.map(
                Type::Unknown,
                move |datum| if datum.is_null() { Ok(datum) } else { Err(failure.clone()) },
            )
        }
    })
}

pub(super) fn to(value: Scalar, ty: Type) -> Scalar {
    let from = value.ty;
    if from == ty { value } else { value.map(ty, move |datum| convert(datum, from, ty)) }
}

/// A quoted literal becomes the alias that it is compared with.
pub(super) fn like(value: Scalar, other: Type) -> Scalar {
    let is_named = is_alias(other) || other == Type::Regproc;
    if value.ty == Type::Unknown && is_named { to(value, other) } else { value }
}

/// The one type of some alternatives.
pub(super) fn common(types: impl IntoIterator<Item = Type>) -> Type {
    let wider = |left: Type, right: Type| match (left, right) {
        _ if left == right => left,
        _ if left.is_integer() && right.is_integer() => Type::Int8,
        _ if left.is_text() && right.is_text() => Type::Text,
        _ => left,
    };
    types.into_iter().filter(|ty| *ty != Type::Unknown).reduce(wider).unwrap_or(Type::Unknown)
}

pub(super) fn unify(values: Vec<Scalar>) -> (Type, Vec<Scalar>) {
    let ty = common(values.iter().map(|value| value.ty));
    (ty, values.into_iter().map(|value| to(value, ty)).collect())
}

pub(super) fn convert(datum: Datum, from: Type, to: Type) -> Result<Datum> {
    Ok(match (to, &datum) {
        (_, Datum::Null) | (Type::Unknown, _) => datum,
        (Type::Bool, _) => datum.truth()?.into(),
        (Type::TextArray, _) => datum.items()?.map_or(Datum::Null, Datum::Array),
        (Type::Regproc, Datum::Text(name)) => name.trim_start_matches("pg_catalog.").into(),
        (_, Datum::Text(name)) if is_alias(to) => {
            oid_of(name, to).map(Datum::from).ok_or_else(|| match to {
                Type::Regclass => Failure::new(
                    state::UNDEFINED_TABLE,
                    format!("relation \"{name:.80}\" does not exist"),
                ),
                _ => {
                    Failure::new(state::UNDEFINED_OBJECT, format!("\"{name:.80}\" does not exist"))
                }
            })?
        }
        _ if to.is_text() => shown(&datum, from).text().map_or(Datum::Null, Datum::Text),
        _ => datum.int()?.into(),
    })
}

fn is_alias(ty: Type) -> bool {
    matches!(ty, Type::Regclass | Type::Regtype | Type::Regnamespace)
}

fn names(alias: Type) -> Vec<(u32, &'static str)> {
    match alias {
        Type::Regtype => Type::ALL.iter().map(|ty| (ty.oid(), ty.about().sql)).collect(),
        Type::Regnamespace => NAMESPACES.into(),
        _ => SYSTEM_TABLES.iter().copied().chain([(ALL, "magic.\"all\"")]).collect(),
    }
}

pub(super) fn oid_of(written: &str, alias: Type) -> Option<u32> {
    let plain = written.to_lowercase().replace('"', "");
    match (alias, plain.trim_start_matches("pg_catalog.")) {
        (_, digits) if digits.starts_with(|first: char| first.is_ascii_digit()) => {
            digits.parse().ok()
        }
        (Type::Regtype, _) => Type::named(written).map(Type::oid),
        (Type::Regclass, "all" | "magic.all") => Some(ALL),
        (_, wanted) => {
            names(alias).into_iter().find(|(_, name)| *name == wanted).map(|(oid, _)| oid)
        }
    }
}

/// A value of this type as a client sees it.
pub(super) fn shown(datum: &Datum, ty: Type) -> Datum {
    match datum {
        Datum::Int(oid) if is_alias(ty) => {
            let known = names(ty).into_iter().find(|(known, _)| i64::from(*known) == *oid);
            known.map_or_else(|| oid.to_string().into(), |(_, name)| name.into())
        }
        _ => datum.clone(),
    }
}
