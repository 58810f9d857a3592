//! The pieces that plans build their SQL from.

use std::collections::BTreeSet;
use std::convert::Infallible;

use noctua_sql::TableName;
use noctua_sql::ast::{
    Alias, Body, Expr, Ident, Item, Literal, Paging, Query, Relation, Select, SetOperation,
    SetOperator,
};

/// What a query that is read as a table is called.
pub(crate) const ROWS: &str = "rows";

/// The disjunction of `conditions`, which is FALSE if there are none.
pub(crate) fn any(conditions: impl IntoIterator<Item = Expr>) -> Expr {
    let never = || Expr::literal(Literal::Boolean(false));
    Expr::any(conditions).unwrap_or_else(never)
}

/// Each column under its own name.
pub(crate) fn columns<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<Item> {
    names.into_iter().map(|name| Item::named(Expr::column(name), name)).collect()
}

/// `SELECT rows.* FROM from WHERE filter`
pub(crate) fn rows_of(from: Relation, filter: Option<Expr>) -> Query {
    let star = Item::Star { table: Some(Ident::new(ROWS)), star: Ident::new("*") };
    Select { filter, ..Select::of(vec![star], from) }.into()
}

/// `table AS rows`
pub(crate) fn table(name: &TableName) -> Relation {
    Relation::table(name, ROWS)
}

/// `(query) AS rows`
pub(crate) fn subquery(query: impl Into<Query>) -> Relation {
    Relation::subquery(query, ROWS)
}

pub(crate) fn union_all(left: Query, right: Query) -> Query {
    let (operator, paging) = (SetOperator::Union, Paging::default());
    let set = SetOperation { left, operator, all: true, right, paging };
    Query { with: Vec::new(), body: Body::Set(Box::new(set)) }
}

/// Visits every SELECT, each after those inside it.
pub(crate) fn each_select(query: &mut Query, mut visit: impl FnMut(&mut Select)) {
    let Ok(()) = query.each_select::<Infallible>(&mut |select| {
        visit(select);
        Ok(())
    });
}

/// The tables, CTEs and subqueries that a FROM clause joins.
pub(crate) fn joined(from: &mut Relation) -> Vec<&mut Relation> {
    match from {
        Relation::Join(join) => {
            let mut all = joined(&mut join.left);
            all.extend(joined(&mut join.right));
            all
        }
        single => vec![single],
    }
}

/// Gives `query` with each table for which `stand_in` has a query reading that query instead.
pub(crate) fn substitute(
    query: &Query,
    mut stand_in: impl FnMut(&TableName) -> Option<Query>,
) -> Query {
    let mut query = query.clone();
    each_select(&mut query, |select| {
        for relation in select.from.iter_mut().flat_map(joined) {
            if let Relation::Table { name, alias } = relation
                && let Some(rows) = TableName::from_parts(name).and_then(|table| stand_in(&table))
            {
                let alias = alias.take().or_else(|| name.pop());
                let alias = alias.map(|name| Alias { name, columns: Vec::new() });
                *relation = Relation::Subquery { query: Box::new(rows), alias };
            }
        }
    });
    query
}

/// The lake's tables that `query` reads.
pub(crate) fn tables(query: &Query) -> BTreeSet<TableName> {
    let mut tables = BTreeSet::new();
    substitute(query, |table| {
        tables.insert(table.clone());
        None
    });
    tables
}

/// The catalog finds a table in any letter case.
pub(crate) fn same(a: &TableName, b: &TableName) -> bool {
    a.to_string().to_lowercase() == b.to_string().to_lowercase()
}
