//! Normalises the clauses of one SELECT.

use noctua_sql::{
    Error, ErrorKind, Type,
    ast::{Expr, ExprKind, GroupBy, Item, Relation, Select},
};

use super::{Env, inputs::Inputs, outputs};
use crate::{Result, context::check_height, magic::Magic};

/// The most entries in a select list, a GROUP BY or an ORDER BY.
const MAX_COLUMNS: usize = 4096;

impl<'m> Env<'_, 'm> {
    pub(super) fn select(self, select: &mut Select) -> Result<Vec<String>> {
        let scope;
        let inputs = match Magic::of(select, self.cx.model)? {
            Some(magic) => self.magic_inputs(magic, select)?,
            None => {
                scope = self.scope(select.from.as_mut())?;
                Inputs::Plain(&scope)
            }
        };
        check_count(select.group_by.keys().len().max(select.paging.order_by.len()))?;
        select.items = self.items(std::mem::take(&mut select.items), &inputs)?;
        let items = &select.items;

        if let Some(filter) = &mut select.filter {
            check_row_wise(filter, "WHERE")?;
            self.expr(filter, &inputs, &[])?;
        }
        for key in select.group_by.keys_mut() {
            self.group_key(key, &inputs, items)?;
        }
        for condition in select.having.iter_mut().chain(&mut select.qualify) {
            self.expr(condition, &inputs, items)?;
        }
        for order in &mut select.paging.order_by {
            let mut index = outputs::referred_to(&order.expr, items)?;
            if index.is_none() {
                self.expr(&mut order.expr, &inputs, items)?;
                index = items.iter().position(|item| item.expr() == Some(&order.expr));
            }
            if let Some(index) = index {
                order.expr = Expr::number(index + 1);
            }
        }
        group_implicitly(select);
        select
            .exprs()
            .try_for_each(|expr| check_height(expr).and_then(|()| check_nesting(expr)))?;
        Ok(select.items.iter().filter_map(Item::alias).map(str::to_owned).collect())
    }

    fn magic_inputs<'a>(self, magic: Magic<'m>, select: &mut Select) -> Result<Inputs<'a, 'm>> {
        let alias = match &mut select.from {
            Some(Relation::Table { alias, .. }) => alias.take(),
            _ => None,
        };
        let alias = alias.map_or_else(|| magic.name().to_owned(), |alias| alias.text);
        let readers = magic.readers(select.nodes(), self.cx.model)?;
        Ok(Inputs::Magic { magic, alias, sources: readers.iter().map(|r| r.source).collect() })
    }

    fn items(self, written: Vec<Item>, inputs: &Inputs<'_, 'm>) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for item in written {
            match item {
                Item::Star { table, star } => {
                    let columns =
                        inputs.star(table.as_ref(), self.cx).map_err(|e| e.at(star.span))?;
                    for (value, name) in columns {
                        items.push(Item::named(self.cx.copy(&value)?.placed_at(star.span), &name));
                    }
                }
                Item::Expr { mut expr, alias } => {
                    // A column that USING merges is about to lose its name.
                    let merged = match &expr.kind {
                        ExprKind::Column { name, .. } => Some(name.text.clone()),
                        _ => None,
                    };
                    self.expr(&mut expr, inputs, &[])?;
                    let name = (alias.map(|alias| alias.text))
                        .or(merged.filter(|name| !is_column_called(&expr, name)))
                        .unwrap_or_else(|| outputs::default_name(&expr, items.len()));
                    items.push(Item::named(expr, &name));
                }
            }
            check_count(items.len())?;
        }
        Ok(items)
    }

    fn group_key(self, key: &mut Expr, inputs: &Inputs<'_, 'm>, items: &[Item]) -> Result<()> {
        match key.as_position().map(|_| outputs::referred_to(key, items)).transpose()?.flatten() {
            Some(index) => *key = self.cx.copy(outputs::expr(&items[index]))?,
            None => self.expr(key, inputs, items)?,
        }
        if key.as_position().is_some() {
            *key = key.take().cast(Type::BigInt);
        }
        check_row_wise(key, "GROUP BY")
    }
}

fn is_column_called(expr: &Expr, written: &str) -> bool {
    matches!(&expr.kind, ExprKind::Column { name, .. } if name.text.to_lowercase() == written)
}

/// GROUP BY ALL, and a SELECT of metrics with no GROUP BY, group by the other columns.
fn group_implicitly(select: &mut Select) {
    let is_metric = |node: &Expr| matches!(node.kind, ExprKind::Metric(_) | ExprKind::Sourced(..));
    match select.group_by {
        GroupBy::All => {}
        GroupBy::Absent if select.nodes().any(is_metric) => {}
        _ => return,
    }
    let is_key = |expr: &&Expr| {
        let is_of_event = |kind: &ExprKind| kind.is_name() || matches!(kind, ExprKind::Followed(_));
        expr.find(ExprKind::spans_rows).is_none() && expr.find(is_of_event).is_some()
    };
    select.group_by =
        GroupBy::of(select.items.iter().map(outputs::expr).filter(is_key).cloned().collect());
}

/// Refuses an aggregate or a window function in a `clause` that sees one row at a time.
pub(in crate::rules) fn check_row_wise(expr: &Expr, clause: &str) -> Result<()> {
    let Some(found) = expr.find(ExprKind::spans_rows) else { return Ok(()) };
    let error = Error::invalid(format!("`{found}` cannot stand in {clause}")).at(found.span);
    Err(match (clause, &found.kind) {
        ("WHERE", ExprKind::Window(_)) => error.help("filter by a window function with QUALIFY"),
        ("WHERE", _) => error.help("filter by a metric or an aggregate with HAVING"),
        (_, _) => error.help("work it out in a subquery first"),
    })
}

fn check_nesting(expr: &Expr) -> Result<()> {
    expr.nodes().try_for_each(|node| match &node.kind {
        ExprKind::Aggregate(_) => {
            node.children().into_iter().try_for_each(|part| check_row_wise(part, "an aggregate"))
        }
        ExprKind::Filter { condition, .. } => check_row_wise(condition, "FILTER"),
        ExprKind::Time(function, inner) if inner.find(ExprKind::aggregates).is_none() => {
            let message = format!("{} works on metrics, and `{inner}` holds none", function.name());
            Err(Error::invalid(message).at(inner.span).help("put AGG(metric) inside it"))
        }
        ExprKind::Sourced(_, inner) if !matches!(inner.kind, ExprKind::Aggregate(_)) => {
            Err(Error::invalid("SOURCED takes one aggregate").at(inner.span))
        }
        _ => Ok(()),
    })
}

fn check_count(count: usize) -> Result<()> {
    if count > MAX_COLUMNS {
        let message = format!("a clause has more than {MAX_COLUMNS} columns, which is the limit");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}
