//! Gives `IN (SELECT ...)` its NULL.
//!
//! With no match, the answer is NULL if the value is NULL or the subquery holds one. The engine
//! says FALSE, which only a condition that is never negated cannot tell from NULL.

use noctua_sql::{
    AggregateFunction, Type,
    ast::{
        Aggregate, BinaryOp, Body, Case, Expr, ExprKind, GroupBy, Item, Literal, Paging, Query,
        Relation, Select, Truth,
    },
};

use crate::{Result, context::Context};

/// Rewrites each `IN (SELECT ...)` in `expr`. If `expr` `filters` rows, only TRUE matters.
pub(super) fn add_nulls(expr: &mut Expr, filters: bool, cx: &Context<'_>) -> Result<()> {
    let passes_on = filters && matches!(expr.kind, ExprKind::And(_) | ExprKind::Or(_));
    expr.children_mut().into_iter().try_for_each(|child| add_nulls(child, passes_on, cx))?;
    match &mut expr.kind {
        ExprKind::InQuery { negated, .. } if *negated || !filters => {
            let negated = std::mem::take(negated);
            let unknown = is_unknown(cx.copy(expr)?);
            let truth = |value| Expr::literal(Literal::Boolean(value));
            let span = expr.span;
            let null = Expr::literal(Literal::Null);
            let branches = [(Some(expr.take()), truth(!negated)), (unknown, null)];
            let branches = branches.into_iter().filter_map(|(when, then)| Some((when?, then)));
            let otherwise = Some(truth(negated));
            let case = Case { operand: None, branches: branches.collect(), otherwise };
            *expr = ExprKind::Case(Box::new(case)).at(span);
        }
        _ => {}
    }
    Ok(())
}

/// The condition that the subquery has rows, and that one of them or the value is NULL.
fn is_unknown(membership: Expr) -> Option<Expr> {
    let ExprKind::InQuery { expr: value, mut query, .. } = membership.kind else { return None };
    let first = query.first_select_mut().items.first()?.clone();
    // The engine cannot see the outer row from a subquery in FROM, so a plain SELECT is reused.
    let (member, rows) = match query.body {
        Body::Select(select) if query.with.is_empty() && is_plain(&select) => {
            (first.expr()?.clone(), Select { distinct: false, ..*select })
        }
        _ => {
            let from = Some(Relation::subquery(*query, "members"));
            (Expr::qualified("members", first.alias()?), Select { from, ..Select::default() })
        }
    };
    let function = AggregateFunction::Max;
    let any = Aggregate { function, args: vec![is_null(member)], distinct: false, filter: None };
    let items = vec![Item::named(ExprKind::Aggregate(Box::new(any)).at(value.span), "holds_null")];
    let holds_null = Query::from(Select { items, ..rows });
    let holds_null = ExprKind::Subquery(Box::new(holds_null)).at(value.span);
    Some(holds_null.binary(BinaryOp::Add, is_null(*value)).binary(BinaryOp::Gt, Expr::number(0)))
}

/// Whether `select` gives a row for each that passes its WHERE.
fn is_plain(select: &Select) -> bool {
    select.group_by == GroupBy::Absent
        && select.having.is_none()
        && select.paging == Paging::default()
        && !select.nodes().any(|node| node.kind.spans_rows())
}

/// 1 for NULL, and 0 for any other value.
fn is_null(value: Expr) -> Expr {
    value.wrap(|expr| ExprKind::Is { expr, negated: false, truth: Truth::Null }).cast(Type::Integer)
}
