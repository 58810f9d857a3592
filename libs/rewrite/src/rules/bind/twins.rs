//! Tells apart keys, aggregates and window functions that differ only in a cast. The engine names
//! each by its text with the casts left out, and refuses two of one name.

use std::collections::HashMap;

use indexmap::IndexSet;
use noctua_sql::{
    ScalarFunction,
    ast::{Expr, ExprKind, Item, Literal, Select},
};

pub(super) fn tell_apart(select: &mut Select) {
    let item = |position: usize| select.items.get(position.checked_sub(1)?).and_then(Item::expr);
    let keys =
        select.group_by.keys().iter().map(|key| key.as_position().and_then(item).unwrap_or(key));
    let named: IndexSet<_> =
        keys.chain(select.nodes().filter(|node| node.kind.spans_rows())).collect();
    if named.len() < 2 {
        return;
    }
    let mut twins = HashMap::<_, Vec<_>>::new();
    named.into_iter().for_each(|expr| twins.entry(uncast(expr.clone())).or_default().push(expr));
    let twins = twins.into_values().filter(|twins| twins.len() > 1);
    let marks: HashMap<_, _> =
        twins.flat_map(|twins| twins.into_iter().cloned().zip(1..)).collect();
    if !marks.is_empty() {
        select.exprs_mut().for_each(|expr| mark_twins(expr, &marks));
    }
}

fn uncast(mut expr: Expr) -> Expr {
    expr.replace(&mut |node| match &node.kind {
        ExprKind::Cast { expr, .. } => Some(uncast((**expr).clone())),
        _ => None,
    });
    expr
}

/// Gives the first cast in each twin as many NULLs to fall back on as its mark says.
fn mark_twins(expr: &mut Expr, marks: &HashMap<Expr, usize>) {
    let mut mark = marks.get(expr).copied();
    let is_cast = |kind: &ExprKind| matches!(kind, ExprKind::Cast { .. });
    // A key that is a cast stays whole wherever it is used.
    if mark.is_none() || !is_cast(&expr.kind) {
        expr.children_mut().into_iter().for_each(|part| mark_twins(part, marks));
    }
    if mark.is_some() {
        expr.replace(&mut |node| {
            let nulls = std::iter::repeat_n(
                Expr::literal(Literal::Null),
                mark.take_if(|_| is_cast(&node.kind))?,
            );
            Some(Expr::call(
                ScalarFunction::Coalesce,
                [node.clone()].into_iter().chain(nulls).collect(),
            ))
        });
    }
}
