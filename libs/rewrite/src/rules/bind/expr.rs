//! Binds an expression, by its kind.

use noctua_sql::{
    AggregateFunction, Dialect, Error, Type,
    ast::{Case, Expr, ExprKind, Query, Truth},
};
use noctua_time::Zone;

use super::{
    Scope, Ty,
    coerce::{self, NUMBER},
    literal, time, zone,
};
use crate::Result;

impl Scope<'_, '_> {
    pub(super) fn expr(&self, expr: &mut Expr) -> Result<Ty> {
        let span = expr.span;
        self.node(expr).map_err(|error| if error.span.is_some() { error } else { error.at(span) })
    }

    fn node(&self, expr: &mut Expr) -> Result<Ty> {
        match &mut expr.kind {
            ExprKind::Literal(value) => literal::bind(value, self.cx.zone),
            ExprKind::Column { table, name } => Ok(self.column(table.as_ref(), name)),
            ExprKind::Negate(operand) => match self.typed(operand)? {
                interval if interval.ty == Some(Type::Interval) => Ok(interval.ty),
                mut operand => operand.expect("-", NUMBER).map(Some),
            },
            ExprKind::Is { expr, truth: Truth::Null, .. } => self.expr(expr).and(BOOLEAN),
            ExprKind::Not(_) | ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Is { .. } => expr
                .children_mut()
                .into_iter()
                .try_for_each(|part| self.condition(part))
                .and(BOOLEAN),
            ExprKind::Between { .. } | ExprKind::InList { .. } => {
                self.unified(expr.children_mut()).and(BOOLEAN)
            }
            ExprKind::InQuery { expr, query, .. } => {
                let (mut value, member) = (self.typed(expr)?, self.only_column(query)?);
                let ty = coerce::common(value.firm_type(), member)?;
                zone::check_alike(ty, member, self.cx.zone)?;
                ty.into_iter().try_for_each(|ty| value.convert(ty)).and(BOOLEAN)
            }
            ExprKind::Exists(query) => self.query(query).and(BOOLEAN),
            ExprKind::Subquery(query) => match self.only_column(query)? {
                // What is translated for another engine shows its type.
                Some(ty) if ty.is_temporal() && self.dialect != Dialect::DataFusion => {
                    *expr = expr.take().cast(ty);
                    Ok(Some(ty))
                }
                ty => Ok(ty),
            },
            ExprKind::Case(case) => self.case(case),
            ExprKind::Binary { left, op, right } => {
                let (replacement, ty) = self.binary(left, *op, right)?;
                *expr = replacement;
                Ok(ty)
            }
            ExprKind::Cast { expr: value, to, lenient } => {
                let to = *to;
                *expr = self.cast(self.typed(value)?, to, *lenient)?;
                self.charge_in_zone(expr).map(|()| Some(to))
            }
            ExprKind::DateTrunc(grain, value) => {
                let (replacement, ty) = time::truncate(*grain, self.typed(value)?)?;
                *expr = replacement;
                self.charge_in_zone(expr).map(|()| Some(ty))
            }
            ExprKind::Extract(part, value) => {
                let (replacement, ty) = time::extract(*part, self.typed(value)?)?;
                *expr = replacement;
                Ok(Some(ty))
            }
            ExprKind::Call(function, args) => {
                let (replacement, ty) = self.call(*function, std::mem::take(args))?;
                expr.kind = replacement.kind;
                Ok(ty)
            }
            ExprKind::Aggregate(aggregate) => {
                let (function, ty) = (aggregate.function, self.aggregate(aggregate)?);
                if function == AggregateFunction::ApproxCountDistinct {
                    *expr = expr.take().cast(Type::BigInt);
                }
                Ok(ty)
            }
            ExprKind::Window(window) => self.window(window),
            ExprKind::Path(_)
            | ExprKind::TableColumn(_)
            | ExprKind::Metric(_)
            | ExprKind::Sourced(..)
            | ExprKind::Filter { .. }
            | ExprKind::Period(..)
            | ExprKind::Followed(_)
            | ExprKind::Native(..)
            | ExprKind::Time(..) => Err(Error::invalid(format!("`{expr}` cannot stand here"))),
        }
    }

    /// In a zone, an hour or a cast names its operand several times, so a nest of them multiplies.
    fn charge_in_zone(&self, expr: &Expr) -> Result<()> {
        if self.cx.zone == Zone::UTC { Ok(()) } else { self.cx.charge(expr) }
    }

    fn only_column(&self, query: &mut Query) -> Result<Ty> {
        match self.query(query)?[..] {
            [(_, ty)] => Ok(ty),
            _ => Err(Error::invalid("this subquery must have one column")),
        }
    }

    fn case(&self, case: &mut Case) -> Result<Ty> {
        let mut whens = case.branches.iter_mut().map(|(when, _)| when);
        match &mut case.operand {
            Some(operand) => self.unified(std::iter::once(operand).chain(whens)).map(drop)?,
            None => whens.try_for_each(|when| self.condition(when))?,
        }
        self.unified(case.branches.iter_mut().map(|(_, then)| then).chain(&mut case.otherwise))
    }
}

const BOOLEAN: Result<Ty> = Ok(Some(Type::Boolean));
