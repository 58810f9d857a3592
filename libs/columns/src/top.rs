//! Turns the join by which tools keep their top series into a condition, since `magic.all` has no
//! rows to join.
//!
//! ```text
//! FROM magic.all JOIN (SELECT host AS h ... GROUP BY host ORDER BY ... LIMIT 5) AS top ON host = h
//! ```
//! becomes
//! ```text
//! FROM magic.all WHERE host IN (SELECT h FROM (SELECT host AS h ... LIMIT 5) AS top)
//! ```

use noctua_sql::ast::{
    BinaryOp, Body, Expr, ExprKind, GroupBy, Item, JoinCondition, JoinKind, Relation, Select,
};

use crate::names;

/// `select` without its join, if that adds no column and matches each row once at most.
pub(crate) fn as_condition(select: &Select) -> Option<Select> {
    let Some(Relation::Join(join)) = &select.from else { return None };
    let (JoinKind::Inner, JoinCondition::On(on)) = (join.kind, &join.condition) else {
        return None;
    };
    let Relation::Subquery { query, alias: Some(alias) } = &join.right else { return None };
    let Body::Select(top) = &query.body else { return None };
    let is_grouped = matches!(top.group_by, GroupBy::Keys(_))
        && !top.nodes().any(|node| names::is_series(&node.kind));
    let names: Option<Vec<_>> = top.items.iter().map(names::output_name).collect();
    let names = names.filter(|_| is_grouped && alias.columns.is_empty())?;
    let item_of = |node: &Expr| {
        let name = names::column_of(node, &alias.name.text)?;
        let found = *name.find_in(names.iter(), String::as_str).first()?;
        top.items.get(names.iter().position(|name| name == found)?)?.expr()
    };
    let reads_top = |expr: &Expr| expr.nodes().any(|node| item_of(node).is_some());
    if select.exprs().any(reads_top) || select.items.iter().any(|item| item.expr().is_none()) {
        return None;
    }

    let mut pairs = Vec::new();
    for condition in on.clone().into_conjuncts() {
        let ExprKind::Binary { left, op: op @ (BinaryOp::Eq | BinaryOp::NotDistinctFrom), right } =
            condition.kind
        else {
            return None;
        };
        let (ours, theirs) = if reads_top(&left) { (*right, *left) } else { (*left, *right) };
        let key = item_of(&theirs).filter(|_| !reads_top(&ours))?;
        pairs.push(Pair { ours, theirs, key, matches_null: op == BinaryOp::NotDistinctFrom });
    }
    if !names::group_keys(top)?.iter().all(|key| pairs.iter().any(|pair| pair.key == *key)) {
        return None;
    }

    let (ours, theirs) = match pairs.as_slice() {
        [only] if !only.matches_null => (only.ours.clone(), only.theirs.clone()),
        _ => {
            // Equal values are equal texts only if they are of one type.
            let from = top.from.as_ref()?;
            let same_table =
                *from == join.left || names::all_as(from).and(names::all_as(&join.left)).is_some();
            if !same_table || pairs.iter().any(|p| unqualified(&p.ours) != unqualified(p.key)) {
                return None;
            }
            (text(&pairs, |pair| &pair.ours)?, text(&pairs, |pair| &pair.theirs)?)
        }
    };
    let query = Box::new(Select::of(vec![Item::named(theirs, "key")], join.right.clone()).into());
    let is_top = ours.wrap(|expr| ExprKind::InQuery { expr, negated: false, query });
    let filter = Expr::all(select.filter.clone().into_iter().chain([is_top]));
    Some(Select { from: Some(join.left.clone()), filter, ..select.clone() })
}

/// One equality of the join.
struct Pair<'a> {
    ours: Expr,
    theirs: Expr,
    /// What the subquery selects as `theirs`.
    key: &'a Expr,
    matches_null: bool,
}

/// One side's values as a single text, as there are no row values. Lengths keep the parts apart.
fn text<'a>(pairs: &'a [Pair<'a>], side: impl Fn(&'a Pair<'a>) -> &'a Expr) -> Option<Expr> {
    let parts = pairs.iter().map(|pair| {
        let form = "CAST(LENGTH(CAST(a AS TEXT)) AS TEXT) || ':' || CAST(a AS TEXT)";
        let part = Expr::form(form, [side(pair).clone()]);
        if pair.matches_null { Expr::form("COALESCE(a, '-')", [part]) } else { part }
    });
    parts.reduce(|left, right| left.binary(BinaryOp::Concat, right))
}

fn unqualified(expr: &Expr) -> Expr {
    let mut expr = expr.clone();
    expr.replace(&mut |node| match &node.kind {
        ExprKind::Column { name, .. } => Some(Expr::column(&name.text)),
        _ => None,
    });
    expr
}
