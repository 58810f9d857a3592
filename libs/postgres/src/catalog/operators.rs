//! Operators, with SQL's three truth values.

use std::cmp::Ordering;

use sqlparser::ast::BinaryOperator as Op;

use super::datum::Datum;
use super::scope::{Env, Scalar};
use super::world::World;
use super::{casts, lacks};
use crate::failure::{Failure, Result, state};
use crate::values::Type;

/// An operator that gives a truth value.
#[derive(Clone, Copy)]
enum Test {
    Order(fn(Ordering) -> bool),
    Match { is_like: bool, ignores_case: bool, is_negated: bool },
}

impl Test {
    fn of(operator: &Op) -> Option<Self> {
        let symbol = match operator {
            Op::PGCustomBinaryOperator(path) => path.last()?.clone(),
            _ => operator.to_string(),
        };
        Some(match symbol.as_str() {
            "=" => Self::Order(Ordering::is_eq),
            "<>" | "!=" => Self::Order(Ordering::is_ne),
            "<" => Self::Order(Ordering::is_lt),
            "<=" => Self::Order(Ordering::is_le),
            ">" => Self::Order(Ordering::is_gt),
            ">=" => Self::Order(Ordering::is_ge),
            "~" | "~*" | "!~" | "!~*" | "~~" | "~~*" | "!~~" | "!~~*" => Self::Match {
                is_like: symbol.contains("~~"),
                ignores_case: symbol.ends_with('*'),
                is_negated: symbol.starts_with('!'),
            },
            _ => return None,
        })
    }

    fn apply(self, left: &Datum, right: &Datum, world: &World) -> Result<Option<bool>> {
        match self {
            Self::Order(accepts) => Ok(left.compare(right)?.map(accepts)),
            Self::Match { is_like, ignores_case, is_negated } => {
                let Some((text, pattern)) = left.text().zip(right.text()) else { return Ok(None) };
                let pattern = if is_like { like(&pattern) } else { pattern.to_string() };
                let flags = if ignores_case { "(?i)" } else { "" };
                Ok(Some(world.regex(&format!("{flags}{pattern}"))?.is_match(&text) != is_negated))
            }
        }
    }
}

/// LIKE's pattern as a regular expression.
fn like(pattern: &str) -> String {
    let (mut regex, mut letters) = ("^".to_owned(), pattern.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '\\' => regex.push_str(&regex::escape(&String::from_iter(letters.next()))),
            _ => regex.push_str(&regex::escape(&letter.to_string())),
        }
    }
    regex + "$"
}

/// A pattern of LIKE that has another escape, or none, with the usual one.
pub(super) fn with_backslashes(pattern: Scalar, escape: Option<char>) -> Scalar {
    pattern.map(Type::Text, move |pattern| {
        let Some(pattern) = pattern.text() else { return Ok(Datum::Null) };
        let (mut usual, mut letters) = (String::new(), pattern.chars());
        while let Some(letter) = letters.next() {
            match letter {
                _ if Some(letter) == escape => {
                    usual.extend(['\\'].into_iter().chain(letters.next()))
                }
                '\\' => usual.push_str(r"\\"),
                _ => usual.push(letter),
            }
        }
        Ok(usual.into())
    })
}

pub(super) fn binary(left: Scalar, operator: &Op, right: Scalar) -> Result<Scalar> {
    if let Some(test) = Test::of(operator) {
        let (left, right) = (casts::like(left.clone(), right.ty), casts::like(right, left.ty));
        return Ok(Scalar::new(Type::Bool, move |env| {
            Ok(test.apply(&left.eval(env)?, &right.eval(env)?, env.world)?.into())
        }));
    }
    let calculate: fn(i64, i64) -> Option<i64> = match operator {
        Op::And | Op::Or => return Ok(logic(left, right, *operator == Op::Or)),
        Op::StringConcat => return Ok(concatenate(left, right)),
        Op::Plus => i64::checked_add,
        Op::Minus => i64::checked_sub,
        Op::Multiply => i64::checked_mul,
        Op::Divide => i64::checked_div,
        Op::Modulo => i64::checked_rem,
        Op::BitwiseAnd => |left, right| Some(left & right),
        Op::BitwiseOr => |left, right| Some(left | right),
        Op::PGBitwiseShiftLeft => |left, right| left.checked_shl(right.try_into().ok()?),
        Op::PGBitwiseShiftRight => |left, right| left.checked_shr(right.try_into().ok()?),
        _ => return Err(lacks(operator)),
    };
    let is_small = [left.ty, right.ty].iter().all(|ty| matches!(ty, Type::Int2 | Type::Int4));
    Ok(Scalar::new(if is_small { Type::Int4 } else { Type::Int8 }, move |env| {
        let Some((left, right)) = left.eval(env)?.int()?.zip(right.eval(env)?.int()?) else {
            return Ok(Datum::Null);
        };
        let undefined =
            || Failure::new(state::OUT_OF_RANGE, "integer out of range, or division by zero");
        calculate(left, right).map(Datum::Int).ok_or_else(undefined)
    }))
}

/// AND or OR. The right side is not evaluated if the left has the value that `decides`.
fn logic(left: Scalar, right: Scalar, decides: bool) -> Scalar {
    Scalar::new(Type::Bool, move |env| {
        let left = left.eval(env)?.truth()?;
        if left == Some(decides) {
            return Ok(decides.into());
        }
        Ok(right.eval(env)?.truth()?.filter(|right| *right == decides || left.is_some()).into())
    })
}

fn concatenate(left: Scalar, right: Scalar) -> Scalar {
    if [left.ty, right.ty].contains(&Type::TextArray) {
        let items = |side: &Scalar, env: &Env| match side.eval(env)? {
            item if ![Type::TextArray, Type::Unknown].contains(&side.ty) => Ok(Some([item].into())),
            array => array.items(),
        };
        return Scalar::new(Type::TextArray, move |env| {
            match (items(&left, env)?, items(&right, env)?) {
                (Some(left), Some(right)) => Datum::array([&left[..], &right[..]].concat()),
                (left, right) => Ok(left.or(right).map_or(Datum::Null, Datum::Array)),
            }
        });
    }
    let (left, right) = (casts::to(left, Type::Text), casts::to(right, Type::Text));
    Scalar::new(Type::Text, move |env| {
        let both = left.eval(env)?.text().zip(right.eval(env)?.text());
        Ok(both.map(|(left, right)| format!("{left}{right}")).into())
    })
}

pub(super) fn not(condition: Scalar) -> Scalar {
    condition.map(Type::Bool, |datum| Ok(datum.truth()?.map(|truth| !truth).into()))
}

/// IS NOT DISTINCT FROM.
pub(super) fn same(left: Scalar, right: Scalar) -> Scalar {
    Scalar::new(Type::Bool, move |env| {
        let (left, right) = (left.eval(env)?, right.eval(env)?);
        Ok(left.compare(&right)?.map_or(left == right, Ordering::is_eq).into())
    })
}

/// ANY, or ALL.
pub(super) fn among(
    value: Scalar,
    operator: &Op,
    array: Scalar,
    needs_all: bool,
) -> Result<Scalar> {
    let test = Test::of(operator).ok_or_else(|| lacks(operator))?;
    Ok(Scalar::new(Type::Bool, move |env| {
        let Some(items) = array.eval(env)?.items()? else { return Ok(Datum::Null) };
        let (value, mut verdict) = (value.eval(env)?, Some(needs_all));
        for item in items.iter() {
            env.world.spend(value.weight())?;
            match test.apply(&value, item, env.world)? {
                Some(truth) if truth != needs_all => return Ok(truth.into()),
                Some(_) => {}
                None => verdict = None,
            }
        }
        Ok(verdict.into())
    }))
}
