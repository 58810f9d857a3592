//! Names the outputs of a SELECT that generates rows in a SELECT above it. While it generates
//! them, the engine confuses an output with an input of the same name.

use noctua_sql::{
    ScalarFunction,
    ast::{Expr, ExprKind, Ident, Item, Relation, Select},
};

const ROWS: &str = "generated";

pub(super) fn name_apart(select: &mut Select) {
    let generates =
        |node: &Expr| matches!(node.kind, ExprKind::Call(ScalarFunction::GenerateSeries, _));
    let by_position = select.paging.order_by.iter().all(|order| order.expr.as_position().is_some());
    if select.from.is_none() || !by_position || !select.nodes().any(generates) {
        return;
    }
    let mut items = Vec::new();
    for (item, place) in select.items.iter_mut().zip(1..) {
        if let Item::Expr { alias, .. } = item {
            let inner = format!("{ROWS} {place}");
            let expr = Expr::qualified(ROWS, &inner);
            items.push(Item::Expr { expr, alias: alias.replace(Ident::new(inner)) });
        }
    }
    let paging = std::mem::take(&mut select.paging);
    *select =
        Select { paging, ..Select::of(items, Relation::subquery(std::mem::take(select), ROWS)) };
}
