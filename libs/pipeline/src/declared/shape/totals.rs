//! Recognises a query whose answer on old rows can be added up with its answer on new ones.
//!
//! ```text
//! SELECT user_id, COUNT(*) AS plays, MAX(played_at) AS last FROM playback.plays GROUP BY 1
//! ```
//! is put together from two of its answers by
//! ```text
//! SELECT user_id, SUM(plays), MAX(last) FROM (old UNION ALL new) GROUP BY user_id
//! ```

use noctua_sql::AggregateFunction::{self, BoolAnd, BoolOr, Count, Max, Min, Sum};
use noctua_sql::ast::{
    Aggregate, Body, Expr, ExprKind, GroupBy, Item, Paging, Query, Relation, Select,
};
use noctua_sql::{Column, TableName, Type};

use super::check_rowwise;
use crate::tree;

/// For each column of an answer, what adds it up, or nothing if the query groups by it.
#[derive(Debug, PartialEq)]
pub(in crate::declared) struct Totals(Vec<Option<AggregateFunction>>);

impl Totals {
    /// `is_column` says whether a table that the query reads has a column of that name.
    pub(in crate::declared) fn of(
        query: &Query,
        is_input: &dyn Fn(&TableName) -> bool,
        is_column: &dyn Fn(&str) -> bool,
    ) -> Option<Self> {
        let Body::Select(select) = &query.body else { return None };
        let Select { distinct: false, having: None, qualify: None, .. } = **select else {
            return None;
        };
        let column = |item: &Item| match &item.expr()?.kind {
            ExprKind::Aggregate(aggregate) if !aggregate.distinct => match aggregate.function {
                Count | Sum => Some(Some(Sum)),
                same @ (Min | Max | BoolAnd | BoolOr) => Some(Some(same)),
                _ => None,
            },
            _ => item.expr()?.find(ExprKind::spans_rows).is_none().then_some(None),
        };
        let columns = select.items.iter().map(column).collect::<Option<_>>()?;

        // In GROUP BY, a table's column hides an output of the same name.
        let only_tables = (select.from.clone().iter_mut().flat_map(tree::joined))
            .all(|from| matches!(from, Relation::Table { name, .. } if name.len() > 1));
        let is_output = |key: &Expr| match &key.kind {
            _ if key.as_position().is_some() => true,
            _ if select.items.iter().any(|item| item.expr() == Some(key)) => true,
            ExprKind::Column { table: None, name } if only_tables && !is_column(&name.text) => {
                select.items.iter().any(|item| item.alias() == Some(&name.text))
            }
            _ => false,
        };
        let whole = Paging { order_by: Vec::new(), ..select.paging } == Paging::default();
        let groups = match select.group_by {
            GroupBy::Absent => select.nodes().any(|node| node.kind.aggregates()),
            GroupBy::All | GroupBy::Keys(_) => true,
            // A subtotal's NULL cannot be told from a group's.
            GroupBy::Sets { .. } => false,
        };
        let no_subquery = select
            .items
            .iter()
            .filter_map(Item::expr)
            .all(|expr| expr.find(ExprKind::holds_query).is_none());

        let (from, filter) = (select.from.clone(), select.filter.clone());
        let rows = Query {
            with: query.with.clone(),
            ..Select { from, filter, ..Select::default() }.into()
        };
        (whole && groups && no_subquery && select.group_by.keys().iter().all(is_output))
            .then(|| check_rowwise(&rows, is_input).ok().map(|()| Self(columns)))?
    }

    /// Whether an answer of these `columns` adds up without losing precision, and keeps its `key`.
    pub(in crate::declared) fn suits(&self, columns: &[Column], key: &[Column]) -> bool {
        columns.iter().zip(&self.0).all(|(column, total)| {
            let fits = !matches!(column.ty, Type::Real | Type::Other);
            fits && (total.is_none() || !key.contains(column))
        })
    }

    /// Makes one answer of `rows`, which are those of several.
    pub(in crate::declared) fn add_up(&self, rows: Query, columns: &[Column]) -> Query {
        let (mut items, mut keys) = (Vec::new(), Vec::new());
        for (column, total) in columns.iter().zip(&self.0) {
            let value = Expr::column(&column.name);
            let value = match *total {
                // A sum of sums has more digits than the column.
                Some(Sum) => Expr::from(Aggregate::of(Sum, vec![value])).cast(column.ty),
                Some(function) => Aggregate::of(function, vec![value]).into(),
                None => {
                    keys.push(Expr::number(items.len() + 1));
                    value
                }
            };
            items.push(Item::named(value, &column.name));
        }
        Select { group_by: GroupBy::of(keys), ..Select::of(items, tree::subquery(rows)) }.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn totals(sql: &str) -> Option<Totals> {
        let query = noctua_sql::parse(sql).unwrap().query;
        Totals::of(&query, &|table| table.namespace == "i", &|name| ["k", "v"].contains(&name))
    }

    #[test]
    fn counts_sums_and_extremes_of_the_groups_shown_add_up() {
        for group_by in ["1", "k / 2", "half", "ALL"] {
            let sql = format!(
                "SELECT k / 2 AS half, COUNT(*) FILTER (WHERE v > 0), MIN(v) FROM i.x GROUP BY {group_by}"
            );
            assert_eq!(totals(&sql), Some(Totals(vec![None, Some(Sum), Some(Min)])), "{sql}");
        }
    }

    #[test]
    fn nothing_else_does() {
        for sql in [
            "SELECT k, v FROM i.x",
            "SELECT k, AVG(v) FROM i.x GROUP BY k",
            "SELECT k, COUNT(DISTINCT v) FROM i.x GROUP BY k",
            "SELECT k, SUM(v) + 1 FROM i.x GROUP BY k",
            "SELECT k, SUM(v) FROM i.x GROUP BY k HAVING SUM(v) > 1",
            "SELECT k, SUM(v) FROM i.x GROUP BY k LIMIT 1",
            "SELECT k, COUNT(*) FROM i.x GROUP BY k, v",
            "SELECT k, v, COUNT(*) FROM i.x GROUP BY k, ROLLUP (v)",
            "SELECT k / 2 AS k, COUNT(*) FROM i.x GROUP BY k",
            "SELECT k, COUNT(*) FROM i.x JOIN i.y USING (k) GROUP BY k",
            "SELECT k, COUNT(*) FROM (SELECT DISTINCT k, v FROM i.x) t GROUP BY k",
            "SELECT k, (SELECT MAX(v) FROM i.x), COUNT(*) FROM i.x GROUP BY k",
        ] {
            assert_eq!(totals(sql), None, "{sql}");
        }
    }
}
