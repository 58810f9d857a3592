//! Binds expressions.

use std::slice;

use sqlparser::ast::{
    AccessExpr, BinaryOperator, CaseWhen, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, Query, Subscript, TrimWhereField, UnaryOperator, Value,
};

use super::datum::Datum;
use super::scope::{Binder, Scalar, Scope, eval_all, name, qualified};
use super::{casts, functions, lacks, operators};
use crate::failure::{Failure, Result, state};
use crate::values::Type;

impl Binder<'_> {
    pub(super) fn expr(&self, expr: &Expr, scope: &Scope) -> Result<Scalar> {
        match self.deeper(1, || self.supported(expr, scope)) {
            Err(failure) if failure.state == state::NOT_SUPPORTED => Ok(Scalar::failing(failure)),
            bound => bound,
        }
    }

    pub(super) fn exprs<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        scope: &Scope,
    ) -> Result<Vec<Scalar>> {
        exprs.into_iter().map(|expr| self.expr(expr, scope)).collect()
    }

    fn supported(&self, expr: &Expr, scope: &Scope) -> Result<Scalar> {
        let bind = |expr: &Expr| self.expr(expr, scope);
        match expr {
            Expr::Identifier(word)
                if word.quote_style.is_none() && functions::is_bare(&name(word)) =>
            {
                functions::call(&name(word), Vec::new())
            }
            Expr::Identifier(column) => scope.column(slice::from_ref(column)),
            Expr::CompoundIdentifier(path) => scope.column(path),
            Expr::Value(value) => self.literal(&value.value),
            Expr::TypedString(typed) => {
                casts::cast(self.literal(&typed.value.value)?, &typed.data_type)
            }
            Expr::Cast { expr, data_type, .. } => casts::cast(bind(expr)?, data_type),
            Expr::Nested(expr)
            | Expr::Collate { expr, .. }
            | Expr::UnaryOp { op: UnaryOperator::Plus, expr } => bind(expr),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => operators::binary(
                Scalar::constant(Type::Int4, Datum::Int(0)),
                &BinaryOperator::Minus,
                bind(expr)?,
            ),
            Expr::BinaryOp { left, op, right } => operators::binary(bind(left)?, op, bind(right)?),
            Expr::Function(function) => self.function(function, scope),
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref(), scope)
            }
            Expr::Array(array) => Ok(list(self.exprs(&array.elem, scope)?)),
            Expr::CompoundFieldAccess { root, access_chain } => {
                let (index, array) = match (&**root, &access_chain[..]) {
                    (_, [AccessExpr::Subscript(Subscript::Index { index })]) => {
                        (index, bind(root)?)
                    }
                    _ => return Err(lacks(expr)),
                };
                functions::call("[]", vec![array, bind(index)?])
            }
            Expr::Subquery(query) => self.only(query, scope),
            Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                let arguments = [&**expr, &**from].into_iter().chain(substring_for.as_deref());
                functions::call("substr", self.exprs(arguments, scope)?)
            }
            Expr::Position { expr, r#in } => {
                functions::call("strpos", vec![bind(r#in)?, bind(expr)?])
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let function = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    _ => "btrim",
                };
                let letters =
                    trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                functions::call(function, self.exprs([&**expr].into_iter().chain(letters), scope)?)
            }
            _ => {
                let (test, is_negated) = self.test(expr, scope)?;
                Ok(if is_negated { operators::not(test) } else { test })
            }
        }
    }

    /// A condition, and whether its opposite is meant.
    fn test(&self, expr: &Expr, scope: &Scope) -> Result<(Scalar, bool)> {
        use BinaryOperator::{And, Eq, GtEq, LtEq, Or, PGILikeMatch, PGLikeMatch};
        let bind = |expr: &Expr| self.expr(expr, scope);
        let is = |expr, wanted: Datum| {
            Ok::<_, Failure>(bind(expr)?.map(Type::Bool, move |datum| Ok((datum == wanted).into())))
        };
        Ok(match expr {
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => (bind(expr)?, true),
            Expr::IsNull(expr) | Expr::IsUnknown(expr) => (is(expr, Datum::Null)?, false),
            Expr::IsNotNull(expr) | Expr::IsNotUnknown(expr) => (is(expr, Datum::Null)?, true),
            Expr::IsTrue(expr) => (is(expr, true.into())?, false),
            Expr::IsNotTrue(expr) => (is(expr, true.into())?, true),
            Expr::IsFalse(expr) => (is(expr, false.into())?, false),
            Expr::IsNotFalse(expr) => (is(expr, false.into())?, true),
            // sqlparser takes a following AND or OR into the right side, which changes the answer.
            Expr::IsDistinctFrom(left, right) | Expr::IsNotDistinctFrom(left, right)
                if !matches!(**right, Expr::BinaryOp { op: And | Or, .. }) =>
            {
                (
                    operators::same(bind(left)?, bind(right)?),
                    matches!(expr, Expr::IsDistinctFrom(..)),
                )
            }
            Expr::Between { expr, negated, low, high } => {
                let value = bind(expr)?;
                let above = operators::binary(value.clone(), &GtEq, bind(low)?)?;
                (
                    operators::binary(above, &And, operators::binary(value, &LtEq, bind(high)?)?)?,
                    *negated,
                )
            }
            Expr::Like { negated, any: false, expr: text, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr: text, pattern, escape_char } => {
                let operator =
                    if matches!(expr, Expr::Like { .. }) { PGLikeMatch } else { PGILikeMatch };
                let pattern = match escape_char.clone().and_then(|escape| escape.into_string()) {
                    Some(escape) => {
                        operators::with_backslashes(bind(pattern)?, escape.chars().next())
                    }
                    None => bind(pattern)?,
                };
                (operators::binary(bind(text)?, &operator, pattern)?, *negated)
            }
            Expr::InList { expr, list: items, negated } => (
                operators::among(bind(expr)?, &Eq, list(self.exprs(items, scope)?), false)?,
                *negated,
            ),
            Expr::InSubquery { expr, subquery, negated } => (
                operators::among(bind(expr)?, &Eq, self.collected(subquery, scope)?, false)?,
                *negated,
            ),
            Expr::AnyOp { left, compare_op, right, .. }
            | Expr::AllOp { left, compare_op, right } => {
                let items = match &**right {
                    Expr::Subquery(query) => self.collected(query, scope)?,
                    array => bind(array)?,
                };
                (
                    operators::among(
                        bind(left)?,
                        compare_op,
                        items,
                        matches!(expr, Expr::AllOp { .. }),
                    )?,
                    false,
                )
            }
            Expr::Exists { subquery, negated } => {
                let rows = self.query(subquery, scope)?.rows;
                (Scalar::new(Type::Bool, move |env| Ok((!rows(env)?.is_empty()).into())), *negated)
            }
            _ => return Err(lacks(expr)),
        })
    }

    fn literal(&self, value: &Value) -> Result<Scalar> {
        let (ty, datum) = match value {
            Value::Null => (Type::Unknown, Datum::Null),
            Value::Boolean(truth) => (Type::Bool, (*truth).into()),
            Value::Number(digits, _) => {
                let whole: i64 = digits.parse().map_err(|_| lacks(value))?;
                (if i32::try_from(whole).is_ok() { Type::Int4 } else { Type::Int8 }, whole.into())
            }
            Value::Placeholder(written) => {
                let index = written
                    .get(1..)
                    .and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
                let given = index.and_then(|index| self.world.facts.parameters.get(index));
                let missing = || {
                    Failure::new(state::SYNTAX_ERROR, format!("there is no parameter {written}"))
                };
                match Datum::try_from(given.ok_or_else(missing)?)? {
                    datum @ Datum::Int(_) => (Type::Int8, datum),
                    datum @ Datum::Bool(_) => (Type::Bool, datum),
                    datum => (Type::Unknown, datum),
                }
            }
            _ => (Type::Unknown, value.clone().into_string().ok_or_else(|| lacks(value))?.into()),
        };
        Ok(Scalar::constant(ty, datum))
    }

    fn case(
        &self,
        operand: Option<&Expr>,
        arms: &[CaseWhen],
        otherwise: Option<&Expr>,
        scope: &Scope,
    ) -> Result<Scalar> {
        let operand = operand.map(|operand| self.expr(operand, scope)).transpose()?;
        let condition = |arm: &CaseWhen| match (&operand, self.expr(&arm.condition, scope)?) {
            (Some(operand), value) => {
                operators::binary(operand.clone(), &BinaryOperator::Eq, value)
            }
            (None, condition) => Ok(condition),
        };
        let conditions = arms.iter().map(condition).collect::<Result<Vec<_>>>()?;
        let (ty, results) =
            casts::unify(self.exprs(arms.iter().map(|arm| &arm.result).chain(otherwise), scope)?);
        Ok(Scalar::new(ty, move |env| {
            for (condition, result) in conditions.iter().zip(&results) {
                if condition.holds(env)? {
                    return result.eval(env);
                }
            }
            results.get(conditions.len()).map_or(Ok(Datum::Null), |otherwise| otherwise.eval(env))
        }))
    }

    fn function(&self, function: &Function, scope: &Scope) -> Result<Scalar> {
        let (_, name) = qualified(&function.name);
        let arguments = match &function.args {
            FunctionArguments::Subquery(query) if name == "array" => {
                return self.collected(query, scope);
            }
            FunctionArguments::Subquery(_) => return Err(lacks(function)),
            FunctionArguments::None => Vec::new(),
            FunctionArguments::List(list) => self.arguments(&list.args, scope)?,
        };
        match self.summary(&name, function, &arguments, scope)? {
            Some(summary) => Ok(summary),
            None => functions::call(&name, arguments),
        }
    }

    pub(super) fn arguments(
        &self,
        arguments: &[FunctionArg],
        scope: &Scope,
    ) -> Result<Vec<Scalar>> {
        let bind = |argument: &FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => self.expr(expr, scope),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => {
                Ok(Scalar::constant(Type::Bool, true.into()))
            }
            _ => Err(lacks(argument)),
        };
        arguments.iter().map(bind).collect()
    }

    /// A subquery's values as an array.
    fn collected(&self, query: &Query, scope: &Scope) -> Result<Scalar> {
        let rows = self.query(query, scope)?.rows;
        Ok(Scalar::new(Type::TextArray, move |env| {
            Datum::array(rows(env)?.iter().filter_map(|row| row.first().cloned()).collect())
        }))
    }

    /// A subquery's one value.
    fn only(&self, query: &Query, scope: &Scope) -> Result<Scalar> {
        let relation = self.query(query, scope)?;
        let ty = relation.fields.first().map_or(Type::Unknown, |field| field.ty);
        Ok(Scalar::new(ty, move |env| match &(relation.rows)(env)?[..] {
            [] => Ok(Datum::Null),
            [row] => Ok(row.first().cloned().into()),
            _ => Err(Failure::new(state::CARDINALITY_VIOLATION, "a subquery gave several rows")),
        }))
    }
}

fn list(items: Vec<Scalar>) -> Scalar {
    Scalar::new(Type::TextArray, move |env| Datum::array(eval_all(&items, env)?))
}
