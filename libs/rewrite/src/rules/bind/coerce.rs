//! Brings values to one type, where that changes none of them.

use noctua_sql::{
    Error, Type,
    ast::{Expr, ExprKind, Literal},
};

use noctua_time::Zone;

use super::{Scope, Ty, literal, zone};
use crate::Result;

/// An expression that has been bound, and its type.
pub(super) struct Typed<'e> {
    pub(super) expr: &'e mut Expr,
    pub(super) ty: Ty,
    pub(super) zone: Zone,
}

impl Typed<'_> {
    /// The type that it insists on. Text in quotes, like NULL, takes that of what it meets.
    pub(super) fn firm_type(&self) -> Ty {
        self.ty.filter(|_| !matches!(self.expr.kind, ExprKind::Literal(Literal::Text(_))))
    }

    /// Converts to a type that [`common`] gave, or that [`Self::expect`] allows.
    pub(super) fn convert(&mut self, to: Type) -> Result<()> {
        let span = self.expr.span;
        match (&mut self.expr.kind, self.ty) {
            (ExprKind::Literal(Literal::Text(text)), _) if to != Type::Text => {
                *self.expr = literal::read(text, to, self.zone)
                    .map_err(|error| error.at(span))?
                    .placed_at(span);
            }
            (_, Some(from)) if from == to => {}
            (ExprKind::Literal(Literal::Typed(Type::Decimal { .. }, digits)), _)
                if to == Type::Double =>
            {
                let point = if digits.contains('.') { "" } else { ".0" };
                self.expr.kind = ExprKind::Literal(Literal::Number(format!("{digits}{point}")));
            }
            (ExprKind::Literal(Literal::Typed(from, text)), _) if from.is_temporal() => {
                *self.expr = literal::read(text, to, self.zone)?.placed_at(span);
            }
            // The engine widens these by itself, to whatever precision they need.
            (_, Some(from)) if is_exact(from) && is_exact(to) => {}
            (_, None) if to == Type::Other => {}
            (_, Some(from)) => *self.expr = zone::cast(self.expr.take(), from, to, self.zone),
            (_, None) => *self.expr = self.expr.take().cast(to),
        }
        self.ty = Some(to);
        Ok(())
    }

    /// Checks that it is of a `kind` that `user` can take, and returns its type. A value with no
    /// firm type is given `usual`.
    pub(super) fn expect(&mut self, user: &str, kind: Kind) -> Result<Type> {
        match self.firm_type() {
            Some(ty) if (kind.allows)(ty) => Ok(ty),
            Some(ty) => {
                Err(Error::invalid(format!("{user} needs {}, and this is {ty}", kind.noun))
                    .at(self.expr.span)
                    .help("convert it with CAST, or load the column with another type"))
            }
            None => self.convert(kind.usual).map(|()| kind.usual),
        }
    }

    /// Checks that it is a number, and makes it a float.
    pub(super) fn as_double(&mut self, user: &str) -> Result<()> {
        self.expect(user, NUMBER)?;
        self.convert(Type::Double)
    }
}

/// The types that some operand may have.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    noun: &'static str,
    allows: fn(Type) -> bool,
    usual: Type,
}

pub(super) const NUMBER: Kind =
    Kind { noun: "a number", allows: Type::is_numeric, usual: Type::Double };
pub(super) const INTEGER: Kind =
    Kind { noun: "a whole number", allows: Type::is_integer, usual: Type::BigInt };
pub(super) const TEXT: Kind =
    Kind { noun: "text", allows: |ty| ty == Type::Text, usual: Type::Text };
pub(super) const BOOLEAN: Kind =
    Kind { noun: "true or false", allows: |ty| ty == Type::Boolean, usual: Type::Boolean };
pub(super) const TIME: Kind =
    Kind { noun: "a date or a timestamp", allows: Type::is_temporal, usual: Type::Timestamp };

fn is_exact(ty: Type) -> bool {
    ty.is_integer() || matches!(ty, Type::Decimal { .. })
}

/// The type that holds the values of both. A decimal's digits are left to the engine.
pub(crate) fn common(a: Ty, b: Ty) -> Result<Ty> {
    let (Some(a), Some(b)) = (a, b) else { return Ok(a.or(b)) };
    let rank = |ty| match ty {
        Type::Integer | Type::Date => 0,
        Type::BigInt | Type::Timestamp => 1,
        _ => 2,
    };
    if a == b || (is_exact(a) && is_exact(b)) || (a.is_temporal() && b.is_temporal()) {
        Ok(Some(if rank(a) >= rank(b) { a } else { b }))
    } else if a.is_numeric() && b.is_numeric() {
        Ok(Some(Type::Double))
    } else {
        Err(Error::invalid(format!("{a} and {b} values cannot be compared or combined"))
            .help("convert one of them with CAST"))
    }
}

pub(super) fn unify(operands: &mut [Typed<'_>]) -> Result<Ty> {
    let mut ty = None;
    for operand in operands.iter() {
        ty = common(ty, operand.firm_type()).map_err(|error| error.at(operand.expr.span))?;
    }
    let Some(ty) = ty else { return Ok(operands.iter().find_map(|operand| operand.ty)) };
    let is_null = |operand: &&mut Typed<'_>| operand.ty.is_none();
    operands.iter_mut().filter(|o| !is_null(o)).try_for_each(|operand| operand.convert(ty))?;
    Ok(Some(ty))
}

impl Scope<'_, '_> {
    pub(super) fn typed<'e>(&self, expr: &'e mut Expr) -> Result<Typed<'e>> {
        Ok(Typed { ty: self.expr(expr)?, expr, zone: self.cx.zone })
    }

    pub(super) fn all_typed<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<Vec<Typed<'e>>> {
        exprs.into_iter().map(|expr| self.typed(expr)).collect()
    }

    /// Binds `exprs`, and brings them to one type.
    pub(super) fn unified<'e>(&self, exprs: impl IntoIterator<Item = &'e mut Expr>) -> Result<Ty> {
        unify(&mut self.all_typed(exprs)?)
    }

    pub(super) fn condition(&self, expr: &mut Expr) -> Result<()> {
        self.typed(expr)?.expect("a condition", BOOLEAN).map(drop)
    }
}
