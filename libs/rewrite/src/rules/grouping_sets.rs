//! Aggregates each grouping set apart. So a subtotal is of events, never of other totals, and
//! sources are joined within one set.
//!
//! ```text
//! SELECT origin, GROUPING(origin), AGG(flights) FROM magic.all GROUP BY ROLLUP (origin)
//! ```
//! becomes
//! ```text
//! SELECT sets.origin, sets.value, sets.value_2 FROM (
//!   SELECT origin, 0 AS value, AGG(flights) AS value_2 FROM magic.all GROUP BY origin
//!   UNION ALL
//!   SELECT NULL, 1, AGG(flights) FROM magic.all
//! ) AS sets
//! ```

use noctua_sql::{
    Error, ScalarFunction,
    ast::{Expr, ExprKind, GroupBy, Item, Literal, Query, Relation, Select},
};

use super::split::ungrouped;
use crate::{Result, context::Context, lift::Lifted};

const SETS: &str = "sets";

pub(super) fn grouping_sets(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    query.each_select(&mut |select| {
        let sets: Vec<Vec<_>> = match &select.group_by {
            GroupBy::Sets { keys, sets } => {
                sets.iter().map(|set| set.iter().map(|&key| keys[key].clone()).collect()).collect()
            }
            GroupBy::Keys(keys) if select.nodes().any(|node| is_grouping(&node.kind)) => {
                vec![keys.clone()]
            }
            _ => return Ok(()),
        };
        unite(select, &sets, cx)
    })
}

fn is_grouping(kind: &ExprKind) -> bool {
    matches!(kind, ExprKind::Call(ScalarFunction::Grouping, _))
}

fn unite(select: &mut Select, sets: &[Vec<Expr>], cx: &Context<'_>) -> Result<()> {
    let (from, filter) = (select.from.take(), select.filter.take());
    let group_by = std::mem::take(&mut select.group_by);
    let keys = group_by.keys();
    let mut lifted = Lifted::new(SETS);
    let mut lift = |node: &Expr| match &node.kind {
        ExprKind::Literal(_) => Ok(None),
        kind if keys.contains(node) || kind.aggregates() || matches!(kind, ExprKind::Time(..)) => {
            Ok(Some(lifted.column(node)))
        }
        kind if is_grouping(kind) => {
            match node.children().into_iter().find(|a| !keys.contains(a)) {
                Some(other) => {
                    Err(Error::invalid(format!("GROUPING needs keys, and `{other}` is not one"))
                        .at(other.span))
                }
                None => Ok(Some(lifted.column(node))),
            }
        }
        kind if kind.is_name() => Err(ungrouped(node)),
        _ => Ok(None),
    };
    select.exprs_mut().try_for_each(|expr| expr.substitute(&mut lift))?;
    let mut columns = lifted.items();
    if columns.iter().filter_map(Item::expr).all(|expr| expr.find(ExprKind::aggregates).is_none()) {
        // The empty set is one row only if something is aggregated.
        columns.push(Item::named(Expr::count_rows(), &lifted.reserve("count")));
    }

    let branch = |set: &Vec<Expr>| {
        let item = |column: &Item| {
            let value = column.expr().expect("columns have no star");
            let value = if is_grouping(&value.kind) {
                let absent = |key: &Expr| usize::from(!set.contains(key));
                Expr::number(
                    value.children().into_iter().fold(0, |bits, key| bits << 1 | absent(key)),
                )
            } else if keys.contains(value) && !set.contains(value) {
                Expr::literal(Literal::Null)
            } else {
                value.clone()
            };
            Item::named(value, column.alias().unwrap_or_default())
        };
        cx.admit_select(Select {
            items: columns.iter().map(item).collect(),
            from: from.clone(),
            filter: filter.clone(),
            group_by: GroupBy::of(set.clone()),
            ..Select::default()
        })
    };
    let all = Query::union_all(sets.iter().map(branch).collect::<Result<_>>()?);
    select.from = all.map(|all| Relation::subquery(all, SETS));
    select.filter = select.having.take();
    Ok(())
}
