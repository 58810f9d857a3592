//! How a SELECT names its table and its columns.

use noctua_sql::{
    ScalarFunction,
    ast::{Expr, ExprKind, GroupBy, Ident, Item, Query, Relation, Select},
};

use crate::Result;

/// What tools are told holds the schema `magic`.
const CATALOG: &str = "noctua";

/// The name of `magic.all` within a query that gives it no other.
pub(crate) const ALL: &str = "all";

/// `magic.<name>`
pub(crate) fn magic(name: &str) -> Relation {
    Relation::Table { name: vec![Ident::new("magic"), Ident::new(name)], alias: None }
}

/// Reads `noctua.magic.x` as `magic.x`.
pub(crate) fn drop_catalog(query: &mut Query) -> Result<()> {
    fn drop_from(relation: &mut Relation) {
        match relation {
            Relation::Table { name, .. } => {
                if matches!(name.as_slice(), [a, b, _] if a.text == CATALOG && b.text == "magic") {
                    name.remove(0);
                }
            }
            Relation::Join(join) => {
                [&mut join.left, &mut join.right].into_iter().for_each(drop_from)
            }
            Relation::Subquery { .. } => {}
        }
    }
    query.each_select(&mut |select| {
        select.from.iter_mut().for_each(drop_from);
        Ok(())
    })
}

/// The name that qualifies the columns of `relation`, if it is `magic.all`.
pub(crate) fn all_as(relation: &Relation) -> Option<&str> {
    let Relation::Table { name, alias } = relation else { return None };
    matches!(name.as_slice(), [magic, all] if magic.text == "magic" && all.text == ALL)
        .then(|| alias.as_ref().map_or(ALL, |alias| &alias.text))
}

/// The name that qualifies the columns of `relation`.
pub(crate) fn qualifier(relation: &Relation) -> Option<&str> {
    match relation {
        Relation::Table { name, alias } => alias.as_ref().or(name.last()).map(|name| &*name.text),
        Relation::Subquery { alias, .. } => {
            Some(alias.as_ref().map_or("subquery", |alias| &alias.name.text))
        }
        Relation::Join(_) => None,
    }
}

/// The name of the column that `node` is, if that may be one of the table called `of`.
pub(crate) fn column_of<'e>(node: &'e Expr, of: &str) -> Option<&'e Ident> {
    match &node.kind {
        ExprKind::Column { table, name } if table.as_ref().is_none_or(|t| t.text == of) => {
            Some(name)
        }
        _ => None,
    }
}

/// What the rewriter will call an output, in the cases that people refer to.
pub(crate) fn output_name(item: &Item) -> Option<String> {
    item.alias().map(str::to_owned).or_else(|| default_name(item.expr()?))
}

fn default_name(expr: &Expr) -> Option<String> {
    let mut metrics = expr.nodes().filter_map(|node| match &node.kind {
        ExprKind::Metric(name) => Some(&name.text),
        _ => None,
    });
    if let Some(first) = metrics.next()
        && metrics.all(|other| other == first)
    {
        return Some(first.clone());
    }
    match &expr.kind {
        ExprKind::Column { name, .. } | ExprKind::TableColumn(name) => Some(name.text.clone()),
        ExprKind::Path(parts) => {
            Some(parts.iter().map(|part| &*part.text).collect::<Vec<_>>().join("__"))
        }
        ExprKind::Cast { expr, .. } if expr.kind.is_name() => default_name(expr),
        ExprKind::DateTrunc(grain, time) if time.kind.is_name() => {
            Some(format!("{}__{}", default_name(time)?, grain.name()))
        }
        ExprKind::Aggregate(aggregate) => Some(aggregate.function.name().to_owned()),
        ExprKind::Call(function, _) => Some(function.name().to_owned()),
        _ => None,
    }
}

/// The expression of the output that `key` gives the position of, or else `key`.
pub(crate) fn positioned<'e>(key: &'e Expr, items: &'e [Item]) -> &'e Expr {
    let index = key.as_position().and_then(|position| position.checked_sub(1));
    // A star before it moves every position.
    let before = index.and_then(|index| items.get(..=index));
    let counted = before.filter(|items| items.iter().all(|item| item.expr().is_some()));
    counted.and_then(|items| items.last()?.expr()).unwrap_or(key)
}

/// Whether a SELECT makes groups of its rows.
pub(crate) fn groups(select: &Select) -> bool {
    select.group_by != GroupBy::Absent
        || select.having.is_some()
        || select.nodes().any(|node| node.kind.aggregates())
}

/// The expressions whose values tell apart the groups of a SELECT that [`groups`], if any do.
pub(crate) fn group_keys(select: &Select) -> Option<Vec<&Expr>> {
    let has_metrics = || select.nodes().any(|node| matches!(node.kind, ExprKind::Metric(_)));
    match &select.group_by {
        GroupBy::Sets { .. } => None,
        GroupBy::Keys(keys) => {
            Some(keys.iter().map(|key| positioned(key, &select.items)).collect())
        }
        GroupBy::Absent if !has_metrics() => Some(Vec::new()),
        GroupBy::Absent | GroupBy::All => {
            let exprs: Option<Vec<_>> = select.items.iter().map(Item::expr).collect();
            let is_key = |expr: &&Expr| {
                expr.find(ExprKind::spans_rows).is_none()
                    && expr.find(ExprKind::reads_row).is_some()
            };
            Some(exprs?.into_iter().filter(is_key).collect())
        }
    }
}

/// Whether this makes several rows of one.
pub(crate) fn is_series(kind: &ExprKind) -> bool {
    matches!(kind, ExprKind::Call(ScalarFunction::GenerateSeries, _))
}
