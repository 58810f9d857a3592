//! Binary operators and casts.

use noctua_sql::{
    Error, ScalarFunction, Type,
    ast::{BinaryOp, Case, Expr, ExprKind, Literal},
};

use noctua_time::Zone;

use super::{
    Scope, Ty,
    coerce::{NUMBER, TEXT, Typed, unify},
    time, zone,
};
use crate::Result;

impl Scope<'_, '_> {
    pub(super) fn binary(
        &self,
        left: &mut Expr,
        op: BinaryOp,
        right: &mut Expr,
    ) -> Result<(Expr, Ty)> {
        use BinaryOp::*;
        let span = left.span.to(right.span);
        let mut sides = [self.typed(left)?, self.typed(right)?];
        let is_time =
            |side: &Typed<'_>| side.ty.is_some_and(|t| t.is_temporal() || t == Type::Interval);
        let symbol = op.symbol();
        let ty = match op {
            Add | Subtract if sides.iter().any(is_time) => return time::arithmetic(sides, op),
            Add | Subtract | Multiply | Remainder => {
                for side in &mut sides {
                    side.expect(symbol, NUMBER)?;
                }
                unify(&mut sides)?
            }
            Divide => {
                sides.iter_mut().try_for_each(|side| side.as_double(symbol))?;
                Some(Type::Double)
            }
            Concat => {
                for side in sides.iter_mut().filter(|side| side.ty != Some(Type::Text)) {
                    *side.expr = side.expr.take().cast(Type::Text);
                }
                Some(Type::Text)
            }
            Like | NotLike | ILike | NotILike => {
                sides.iter_mut().try_for_each(|side| side.expect(symbol, TEXT).map(drop))?;
                Some(Type::Boolean)
            }
            Eq | NotEq | Lt | LtEq | Gt | GtEq | DistinctFrom | NotDistinctFrom => {
                unify(&mut sides)?;
                Some(Type::Boolean)
            }
        };
        let mut right = right.take();
        if matches!(op, Divide | Remainder) && !is_nonzero(&right) {
            right = Expr::call(ScalarFunction::NullIf, vec![right, Expr::number(0)]);
        }
        Ok((left.take().binary(op, right).kind.at(span), ty))
    }

    pub(super) fn cast(&self, mut value: Typed<'_>, to: Type, lenient: bool) -> Result<Expr> {
        let cast = |expr: Expr| expr.wrap(|expr| ExprKind::Cast { expr, to, lenient });
        let Some(from) = value.firm_type() else {
            if !lenient && (to.is_temporal() || to == Type::Interval) && to != Type::Date {
                return value.convert(to).map(|()| value.expr.take());
            }
            return Ok(cast(value.expr.take()));
        };
        let family = |ty: Type| {
            if ty.is_numeric() {
                Type::Double
            } else if ty.is_temporal() {
                Type::Date
            } else {
                ty
            }
        };
        let possible = family(from) == family(to)
            || [from, to].contains(&Type::Text)
            || ([from, to].contains(&Type::Boolean) && (from.is_integer() || to.is_integer()))
            || (matches!(from, Type::Timestamp | Type::Instant) && to == Type::Time);
        if !possible {
            return Err(Error::invalid(format!("{from} cannot be cast to {to}")));
        }
        if value.zone != Zone::UTC
            && from != to
            && [from, to].contains(&Type::Instant)
            && to != Type::Text
        {
            if lenient && from == Type::Text {
                return Err(Error::unsupported(
                    "TRY_CAST of text to an instant, with a time_zone set",
                ));
            }
            return Ok(zone::cast(value.expr.take(), from, to, value.zone));
        }
        let value = value.expr.take();
        // The engine would cut the fraction off.
        Ok(cast(match from {
            _ if is_whole(&value) => value,
            Type::Decimal { .. } if to.is_integer() => round(value),
            Type::Real | Type::Double if to.is_integer() => self.round_half_to_even(value)?,
            _ => value,
        }))
    }

    fn round_half_to_even(&self, value: Expr) -> Result<Expr> {
        let fraction = self.cx.copy(&value)?.binary(BinaryOp::Remainder, Expr::number(1));
        let is_half = Expr::call(ScalarFunction::Abs, vec![fraction])
            .binary(BinaryOp::Eq, Expr::literal(Literal::Number("0.5".into())));
        let even = round(self.cx.copy(&value)?.binary(BinaryOp::Divide, Expr::number(2)))
            .binary(BinaryOp::Multiply, Expr::number(2));
        let span = value.span;
        let case =
            Case { operand: None, branches: vec![(is_half, even)], otherwise: Some(round(value)) };
        Ok(ExprKind::Case(Box::new(case)).at(span))
    }
}

fn round(value: Expr) -> Expr {
    Expr::call(ScalarFunction::Round, vec![value])
}

fn is_whole(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call(ScalarFunction::Floor | ScalarFunction::Ceil, args) if args.len() == 1)
}

fn is_nonzero(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Literal(Literal::Number(digits)) => digits.parse().is_ok_and(|n: f64| n != 0.0),
        ExprKind::Cast { expr, to: Type::Double, .. } => is_nonzero(expr),
        _ => false,
    }
}
