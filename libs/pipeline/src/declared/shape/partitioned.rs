//! Catches a query that plainly combines rows across a column that it is recomputed by.
//!
//! A rank among all users, or a share of a grand total, would be wrong when computed from some
//! users' rows. This goes by names, so it finds the usual mistakes and proves nothing.

use std::collections::HashSet;

use noctua_sql::TableName;
use noctua_sql::ast::{BinaryOp, Expr, ExprKind, GroupBy, Query, Relation, Select};

use crate::tree;

/// Fails with what, in a part of the query that reads an input, is not kept apart by the column
/// that `values` stand for.
pub(in crate::declared) fn check_partitioned(
    query: &Query,
    values: &[Expr],
    is_input: &dyn Fn(&TableName) -> bool,
) -> Result<(), &'static str> {
    let mut selects = Vec::new();
    tree::each_select(&mut query.clone(), |select| selects.push(select.clone()));
    let names = synonyms(&selects, values);
    let holds = |expr: &Expr| columns(expr).any(|name| names.contains(name));

    for select in selects.iter().filter(|select| reads_input(select, query, is_input)) {
        // A subquery may be tied to one key by its WHERE.
        let mut conditions = select.filter.iter().flat_map(Expr::nodes);
        let is_tied = conditions.any(|node| {
            use BinaryOp::{Eq, NotDistinctFrom};
            matches!(node.kind, ExprKind::Binary { op: Eq | NotDistinctFrom, .. }) && holds(node)
        });
        if !is_tied && select.paging.limit.or(select.paging.offset).is_some() {
            return Err("LIMIT or OFFSET");
        }
        if !is_tied && groups(select).is_some_and(|groups| !groups.into_iter().any(holds)) {
            return Err("an aggregate");
        }
        let crosses = |node: &Expr| match &node.kind {
            ExprKind::Window(window) => !window.partition_by.iter().any(holds),
            _ => false,
        };
        if select.nodes().any(crosses) {
            return Err("a window function");
        }
    }
    Ok(())
}

fn columns(expr: &Expr) -> impl Iterator<Item = &str> {
    expr.nodes().filter_map(|node| match &node.kind {
        ExprKind::Column { name, .. } => Some(name.text.as_str()),
        _ => None,
    })
}

/// The columns of `values`, and every name that they have or come from in any SELECT.
fn synonyms<'a>(selects: &'a [Select], values: &'a [Expr]) -> HashSet<&'a str> {
    let items = selects.iter().flat_map(|select| &select.items);
    let renames = items.filter_map(|item| item.expr().zip(item.alias()));
    let renames: Vec<Vec<_>> = renames
        .filter(|(expr, _)| expr.find(ExprKind::spans_rows).is_none())
        .map(|(expr, alias)| columns(expr).chain([alias]).collect())
        .collect();
    let mut names: HashSet<_> = values.iter().flat_map(columns).collect();
    while let Some(linked) = renames.iter().find(|linked| {
        (1..linked.len()).contains(&linked.iter().filter(|name| names.contains(*name)).count())
    }) {
        names.extend(linked);
    }
    names
}

/// What a SELECT always groups by, if it aggregates.
fn groups(select: &Select) -> Option<Vec<&Expr>> {
    let item = |position: usize| select.items.get(position.checked_sub(1)?)?.expr();
    let meant = |key| Expr::as_position(key).and_then(item).unwrap_or(key);
    match &select.group_by {
        GroupBy::Keys(keys) => Some(keys.iter().map(meant).collect()),
        GroupBy::Sets { keys, sets } => {
            let in_all = (0..keys.len()).filter(|at| sets.iter().all(|set| set.contains(at)));
            Some(in_all.map(|at| meant(&keys[at])).collect())
        }
        GroupBy::Absent if !select.nodes().any(|node| node.kind.aggregates()) => None,
        GroupBy::Absent | GroupBy::All => {
            let items = select.items.iter().filter_map(|item| item.expr());
            Some(items.filter(|expr| expr.find(ExprKind::spans_rows).is_none()).collect())
        }
    }
}

/// A CTE that is not one of the whole query's is taken to read an input.
fn reads_input(select: &Select, whole: &Query, is_input: &dyn Fn(&TableName) -> bool) -> bool {
    let mut reading = Vec::<(&str, bool)>::new();
    let reads = |mut query: Query, reading: &[(&str, bool)]| {
        let mut found = false;
        tree::each_select(&mut query, |select| {
            for relation in select.from.iter_mut().flat_map(tree::joined) {
                let Relation::Table { name, .. } = relation else { continue };
                found |= match TableName::from_parts(name) {
                    Some(table) => is_input(&table),
                    None => !reading.contains(&(&name[0].text, false)),
                };
            }
        });
        found
    };
    for cte in &whole.with {
        reading.push((&cte.alias.name.text, reads(cte.query.clone(), &reading)));
    }
    reads(Select { from: select.from.clone(), ..Select::default() }.into(), &reading)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_one_key_may_be_combined_and_those_of_several_may_not() {
        let (aggregate, window) = (Some("an aggregate"), Some("a window function"));
        for (sql, expected) in [
            ("SELECT k, MEDIAN(v) FROM i.x GROUP BY 1", None),
            ("SELECT id AS k, COUNT(*) FROM i.x GROUP BY ALL", None),
            ("SELECT k, LAG(v) OVER (PARTITION BY k, w ORDER BY v) FROM i.x", None),
            ("SELECT k, (SELECT MAX(v) FROM i.x AS b WHERE b.k = a.k) FROM i.x AS a", None),
            ("WITH t AS (SELECT v FROM d.y) SELECT k, v / (SELECT SUM(v) FROM t) FROM i.x", None),
            ("WITH t AS (SELECT k AS u, v FROM i.x) SELECT u AS k, SUM(v) FROM t GROUP BY u", None),
            ("SELECT k, RANK() OVER (ORDER BY SUM(v)) FROM i.x GROUP BY k", window),
            ("SELECT k, SUM(v) OVER (PARTITION BY w ORDER BY k) FROM i.x", window),
            ("SELECT k, v / (SELECT SUM(v) FROM i.x WHERE k > 0) FROM i.x", aggregate),
            ("SELECT k, w, SUM(v) FROM i.x GROUP BY k, ROLLUP (w)", None),
            ("SELECT k, w, SUM(v) FROM i.x GROUP BY ROLLUP (k, w)", aggregate),
            ("SELECT w, MAX(k) AS k FROM i.x GROUP BY w", aggregate),
            (
                "WITH t AS (SELECT w, AVG(v) AS a FROM i.x GROUP BY 1)
                 SELECT k, a FROM i.x JOIN t USING (w)",
                aggregate,
            ),
            ("SELECT k FROM (SELECT k FROM i.x ORDER BY v LIMIT 3) t", Some("LIMIT or OFFSET")),
        ] {
            let query = noctua_sql::parse(sql).unwrap().query;
            let verdict = check_partitioned(&query, &[Expr::column("k")], &|t| t.namespace == "i");
            assert_eq!(verdict.err(), expected, "{sql}");
        }
    }
}
