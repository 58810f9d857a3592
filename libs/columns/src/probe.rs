//! Answers the queries by which tools learn a table's columns, such as `SELECT * ... LIMIT 0`.
//!
//! No one SELECT can hold the columns of unrelated event sources. So each source's are selected
//! apart, with no rows, and joined.

use std::collections::{BTreeMap, BTreeSet};

use noctua_sql::{
    Error, ErrorKind,
    ast::{BinaryOp, Expr, ExprKind, GroupBy, Ident, Item, JoinKind, Literal, Relation, Select},
};

use crate::{Result, names, table::Table};

/// The columns in one subquery, which keeps it within the limits on joins and windows.
const COLUMNS_AT_ONCE: usize = 20;

/// Whether the answer is the same whatever rows the FROM clause has.
pub(crate) fn reads_nothing(select: &Select) -> bool {
    select.paging.limit == Some(0) || select.filter.as_ref().is_some_and(is_false)
}

fn is_false(condition: &Expr) -> bool {
    match &condition.kind {
        ExprKind::Literal(literal) => *literal == Literal::Boolean(false),
        ExprKind::And(all) => all.iter().any(is_false),
        ExprKind::Binary { left, op, right } => match (left.as_position(), right.as_position()) {
            (Some(left), Some(right)) => {
                (*op == BinaryOp::Eq && left != right) || (*op == BinaryOp::NotEq && left == right)
            }
            _ => false,
        },
        _ => false,
    }
}

/// Spells out `*` on `magic.all`. Where its rows are read, one event source must have them all.
pub(crate) fn expand_stars(
    select: &mut Select,
    alias: &str,
    is_probe: bool,
    table: &Table<'_>,
) -> Result<()> {
    for item in std::mem::take(&mut select.items) {
        match item {
            Item::Star { table: of, star } if of.as_ref().is_none_or(|of| of.text == alias) => {
                if !is_probe && !table.has_one_source() {
                    let message = "`*` on magic.all would mix the rows of several event sources";
                    return Err(Error::new(ErrorKind::Ambiguous, message).at(star.span).help(
                        "name the dimensions and metrics that you want, or select from \
                         magic.<source>",
                    ));
                }
                let column = |name: String| Item::Expr {
                    expr: Expr::column(&name).placed_at(star.span),
                    alias: None,
                };
                select.items.extend(table.columns().into_iter().map(column));
                if select.items.len() > noctua_sql::MAX_SQL_BYTES {
                    return Err(Error::new(ErrorKind::Limit, "the stars have too many columns"));
                }
            }
            other => select.items.push(other),
        }
    }
    Ok(())
}

/// A SELECT with the columns of `select` and no rows, if those are just the table's or constants.
pub(crate) fn empty(select: &Select, alias: &str, table: &Table<'_>) -> Option<Select> {
    if names::groups(select) {
        return None;
    }
    let dimensions = table.dimensions();
    let mut by_source = BTreeMap::<_, BTreeSet<_>>::new();
    let mut by_sources = BTreeMap::<_, BTreeSet<_>>::new();
    let mut items = Vec::new();
    for item in &select.items {
        let expr = item.expr()?;
        if matches!(expr.kind, ExprKind::Literal(_)) {
            items.push(item.clone());
            continue;
        }
        let name = names::column_of(expr, alias)?.text.as_str();
        match table.metric_column(expr, alias) {
            Some(metric) => by_sources.entry(&metric.event_sources).or_default().insert(name),
            None => by_source.entry(*dimensions.get(name)?).or_default().insert(name),
        };
        items.push(Item::named(Expr::column(name), item.alias().unwrap_or(name)));
    }

    let mut parts = Vec::new();
    for (source, names) in by_source {
        for names in Vec::from_iter(names).chunks(COLUMNS_AT_ONCE) {
            let items = names.iter().map(|name| Item::named(Expr::column(name), name));
            parts.push(Select::of(items.collect(), names::magic(source)));
        }
    }
    for names in by_sources.into_values() {
        for names in Vec::from_iter(names).chunks(COLUMNS_AT_ONCE) {
            let metric = |name| ExprKind::Metric(Ident::new(name)).at(Default::default());
            let items = names.iter().map(|&name| Item::named(metric(name), name));
            // Windows need a time to end at.
            let group_by = GroupBy::Keys(vec![Expr::column("metric_time__day")]);
            parts.push(Select { group_by, ..Select::of(items.collect(), names::magic("all")) });
        }
    }
    let parts = parts.into_iter().enumerate();
    let parts = parts.map(|(at, part)| Relation::subquery(no_rows(part), &format!("part_{at}")));
    Some(no_rows(Select { items, from: joined(parts.collect()), ..Select::default() }))
}

fn no_rows(mut select: Select) -> Select {
    select.paging.limit = Some(0);
    select
}

/// The cross join of `parts`, as a tree of the least height.
fn joined(mut parts: Vec<Relation>) -> Option<Relation> {
    if parts.len() < 2 {
        return parts.pop();
    }
    let right = joined(parts.split_off(parts.len().div_ceil(2)))?;
    Some(joined(parts)?.join(JoinKind::Inner, right, None))
}
