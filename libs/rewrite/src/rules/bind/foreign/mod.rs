//! Says a bound query in the SQL of another engine than DataFusion.
//!
//! ```text
//! SELECT GREATEST(a, b), CAST(day AS INTEGER) ... WHERE name LIKE 'a\_%'
//! ```
//! becomes, for Trino,
//! ```text
//! SELECT GREATEST(COALESCE(a, b), COALESCE(b, a)), date_diff('day', DATE '1970-01-01', day)
//! ... WHERE (name LIKE 'a\_%' ESCAPE '\')
//! ```
//!
//! Each node is first [reshaped](reshape) into others that mean the same. Then, with its operands
//! translated and their [`types`] known, the engine's module may give a form to spell it with. What
//! an engine cannot say is refused, never approximated.

mod duckdb;
mod reshape;
mod spark;
mod trino;
mod types;

use noctua_sql::{
    Dialect, Error, ScalarFunction, Type,
    ast::{BinaryOp, Expr, ExprKind, GroupBy, Item, Literal, Select},
};

use super::{Scope, Ty, ordering};
use crate::Result;

/// An engine's own spelling of a node, with `{0}`, `{1}` and so on for its children. None if the
/// printer's is right.
type Form = Option<&'static str>;

impl Scope<'_, '_> {
    pub(super) fn translate_select(&self, select: &mut Select) -> Result<()> {
        if self.dialect != Dialect::DuckDb {
            check_series(select).map_err(|error| self.named_in(error))?;
        }
        select.exprs_mut().try_for_each(|expr| self.translate(expr, false).map(drop))?;
        if select.qualify.is_some() && self.dialect != Dialect::DuckDb {
            ordering::sort_above(select);
        }
        Ok(())
    }

    /// Translates an expression, which `joins` if it is part of an ON, and gives its type.
    pub(super) fn translate(&self, expr: &mut Expr, joins: bool) -> Result<Ty> {
        let span = expr.span;
        reshape::reshape(expr, self.dialect, self.cx)?;
        let children = expr.children_mut().into_iter();
        let operands: Vec<_> =
            children.map(|child| self.translate(child, joins)).collect::<Result<_>>()?;
        let ty = self.type_of(expr, &operands);
        let is_series = is_series(expr);
        reshape::convert_operands(expr, &operands, self.dialect)
            .and_then(|()| self.form(expr, &operands, joins))
            .map_err(|error| self.named_in(error).at(span))?
            .map(|form| self.spell(expr, form))
            .transpose()?;
        if is_series && self.dialect == Dialect::Trino {
            *expr = Expr::call(ScalarFunction::GenerateSeries, vec![expr.take()]);
        }
        Ok(ty)
    }

    fn form(&self, expr: &mut Expr, operands: &[Ty], joins: bool) -> Result<Form> {
        let own = match self.dialect {
            Dialect::DataFusion => return Ok(None),
            Dialect::Trino => trino::form(expr, operands, joins),
            Dialect::Spark => spark::form(expr, operands),
            Dialect::DuckDb => duckdb::form(expr, operands),
        };
        Ok(own?.or_else(|| shared(expr, operands)))
    }

    fn spell(&self, expr: &mut Expr, form: &'static str) -> Result<()> {
        let parts: Vec<_> = expr.children_mut().into_iter().map(Expr::take).collect();
        for (number, part) in parts.iter().enumerate() {
            let uses = form.matches(&format!("{{{number}}}")).count();
            (1..uses).try_for_each(|_| self.cx.charge_printed(part))?;
        }
        expr.kind = ExprKind::Native(form, parts);
        Ok(())
    }

    fn named_in(&self, error: Error) -> Error {
        Error { message: format!("{error} in the dialect `{}`", self.dialect), ..error }
    }
}

/// Forms that all three engines read alike.
fn shared(expr: &Expr, operands: &[Ty]) -> Form {
    use ScalarFunction::*;
    Some(match (&expr.kind, operands) {
        (ExprKind::Call(Log, _), [_]) => "log10({0})",
        (ExprKind::Call(Lpad, _), [_, _]) => "lpad({0}, CAST({1} AS INTEGER), ' ')",
        (ExprKind::Call(Lpad, _), _) => "lpad({0}, CAST({1} AS INTEGER), {2})",
        (ExprKind::Call(Rpad, _), [_, _]) => "rpad({0}, CAST({1} AS INTEGER), ' ')",
        (ExprKind::Call(Rpad, _), _) => "rpad({0}, CAST({1} AS INTEGER), {2})",
        (ExprKind::Call(Round, _), [_, _]) => "round({0}, CAST({1} AS INTEGER))",
        // They count a start before the first character from the end.
        (ExprKind::Call(Substr, _), [_, _]) => "substr({0}, CASE WHEN {1} < 1 THEN 1 ELSE {1} END)",
        (ExprKind::Call(Substr, _), _) => {
            "substr({0}, CASE WHEN {1} < 1 THEN 1 ELSE {1} END, \
             CASE WHEN {1} + {2} < 1 THEN 0 WHEN {1} < 1 THEN {1} + {2} - 1 ELSE {2} + 0 * {1} END)"
        }
        (ExprKind::Call(Left, _), _) => {
            "substr({0}, 1, CASE WHEN length({0}) + {1} < 0 THEN 0 WHEN {1} < 0 THEN length({0}) + {1} ELSE {1} END)"
        }
        (ExprKind::Call(Right, _), _) => {
            "substr({0}, CASE WHEN {1} < 0 THEN 1 - {1} WHEN {1} > length({0}) THEN 1 ELSE length({0}) - {1} + 1 END)"
        }
        (ExprKind::Call(Trunc, _), [_, _]) => {
            "(sign({0}) * floor(abs({0}) * power(10, {1})) / power(10, {1}))"
        }
        (ExprKind::Binary { op: BinaryOp::Like, .. }, _) => r"({0} LIKE {1} ESCAPE '\')",
        (ExprKind::Binary { op: BinaryOp::ILike, .. }, _) => {
            r"(lower({0}) LIKE lower({1}) ESCAPE '\')"
        }
        _ => return None,
    })
}

fn is_series(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Call(ScalarFunction::GenerateSeries, _))
}

/// These engines make rows of one series, before they group or rank.
fn check_series(select: &Select) -> Result<()> {
    let Some(last) = select.nodes().filter(|node| is_series(node)).enumerate().last() else {
        return Ok(());
    };
    let is_output = select.items.iter().filter_map(Item::expr).any(is_series);
    let is_plain =
        select.group_by == GroupBy::Absent && !select.nodes().any(|node| node.kind.spans_rows());
    match last {
        (0, _) if is_output && is_plain => Ok(()),
        (_, series) => Err(Error::unsupported("GENERATE_SERIES in this place")
            .at(series.span)
            .help("select it alone in a subquery")),
    }
}

fn text_of(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Literal(Literal::Text(text)) => Some(text),
        _ => None,
    }
}

fn is_float(ty: Ty) -> bool {
    matches!(ty, Some(Type::Real | Type::Double))
}
