//! The names of a SELECT's columns, and references to them.

use noctua_sql::{
    Error, ErrorKind,
    ast::{Expr, ExprKind, Item, WindowFunction},
};

use crate::Result;

/// An expression longer than this is named by its position rather than its text.
const LONGEST_NAME: usize = 60;

/// The expression of an item, once stars are gone.
pub(super) fn expr(item: &Item) -> &Expr {
    item.expr().expect("stars are expanded first")
}

/// The name of the column at `index` if it has no alias.
pub(super) fn default_name(expr: &Expr, index: usize) -> String {
    let mut metrics = expr.nodes().filter_map(|node| match &node.kind {
        ExprKind::Metric(name) => Some(&name.text),
        _ => None,
    });
    if let Some(first) = metrics.next()
        && metrics.all(|other| other == first)
    {
        return first.clone();
    }
    let name = match &expr.kind {
        ExprKind::Column { name, .. } | ExprKind::TableColumn(name) => &name.text,
        ExprKind::Cast { expr, .. } if expr.kind.is_name() => return default_name(expr, index),
        ExprKind::DateTrunc(grain, time) if time.kind.is_name() => {
            return format!("{}__{}", default_name(time, index), grain.name());
        }
        ExprKind::Period(grain, time) if time.kind.is_name() => {
            return format!("{}__{}", default_name(time, index), grain.text);
        }
        ExprKind::Aggregate(aggregate) => aggregate.function.name(),
        ExprKind::Call(function, _) => function.name(),
        ExprKind::Window(window) => match &window.function {
            WindowFunction::Aggregate(aggregate) => aggregate.function.name(),
            WindowFunction::Ranking(function, _) => function.name(),
        },
        _ => {
            let text = expr.to_string();
            let fits = text.len() <= LONGEST_NAME && !text.contains('\n');
            return if fits { text } else { format!("column_{}", index + 1) };
        }
    };
    name.to_owned()
}

/// The index of the item that `reference` stands for, if it is a position or an item's name.
pub(super) fn referred_to(reference: &Expr, items: &[Item]) -> Result<Option<usize>> {
    if let Some(position) = reference.as_position() {
        if !(1..=items.len()).contains(&position) {
            return Err(Error::invalid(format!("there is no column {position}"))
                .at(reference.span)
                .help(format!("columns are numbered from 1 to {}", items.len())));
        }
        return Ok(Some(position - 1));
    }
    let ExprKind::Column { table: None, name } = &reference.kind else { return Ok(None) };
    let named = name.find_in(items.iter(), |item| item.alias().unwrap_or_default());
    let Some(first) = named.first() else { return Ok(None) };
    if named.iter().any(|other| other.expr() != first.expr()) {
        let message = format!("several columns are called `{}`", name.text);
        return Err(Error::new(ErrorKind::Ambiguous, message)
            .at(reference.span)
            .help("give them different names with AS"));
    }
    Ok(items.iter().position(|item| std::ptr::eq(item, *first)))
}
