//! Gives window functions plain columns to be partitioned by.
//!
//! If a filter fixes `a`, DataFusion sees that it need not sort by `f(a)`, and then fails because
//! the rows are not known to be sorted by it. About a column it does not disagree with itself.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Window, ident};

pub(super) fn by_columns(plan: LogicalPlan) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|plan| match &plan {
        LogicalPlan::Window(window) => Ok(match projected(window, &NamePreserver::new(&plan))? {
            Some(projected) => Transformed::yes(projected),
            None => Transformed::no(plan),
        }),
        _ => Ok(Transformed::no(plan)),
    });
    Ok(rewritten?.data)
}

/// `window` between a projection that adds its keys and one that drops them, if it needs that.
fn projected(window: &Window, names: &NamePreserver) -> Result<Option<LogicalPlan>> {
    let name = |index: usize| format!("partition key {index}");
    let mut keys = Vec::new();
    let mut by_column = |mut expr: Expr| {
        let Expr::WindowFunction(function) = &mut expr else { return Ok(Transformed::no(expr)) };
        for key in &mut function.params.partition_by {
            if !matches!(key, Expr::Column(_)) {
                let index = keys.iter().position(|known| known == key).unwrap_or_else(|| {
                    keys.push(key.clone());
                    keys.len() - 1
                });
                *key = ident(name(index));
            }
        }
        Ok(Transformed::yes(expr))
    };
    let functions = window.window_expr.iter().map(|function| {
        Ok(names.save(function).restore(function.clone().transform_up(&mut by_column)?.data))
    });
    let functions = functions.collect::<Result<_>>()?;
    if keys.is_empty() {
        return Ok(None);
    }

    let columns = |schema: &DFSchema| schema.columns().into_iter().map(Expr::Column);
    let keys = keys.into_iter().enumerate().map(|(index, key)| key.alias(name(index)));
    let below = Projection::try_new(
        columns(window.input.schema()).chain(keys).collect(),
        Arc::clone(&window.input),
    )?;
    let windowed = Window::try_new(functions, Arc::new(LogicalPlan::Projection(below)))?;
    let above = Projection::try_new(
        columns(&window.schema).collect(),
        Arc::new(LogicalPlan::Window(windowed)),
    )?;
    Ok(Some(LogicalPlan::Projection(above)))
}
