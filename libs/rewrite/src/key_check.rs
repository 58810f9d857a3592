//! Queries that look for a duplicate key, which would make a join count events twice.

use noctua_model::{Member, Model, Source};
use noctua_sql::{
    Dialect, Schemas, TableName,
    ast::{
        BinaryOp, Expr, ExprKind, GroupBy, Item, OrderBy, Paging, Query, Relation, Select, Truth,
    },
};

use crate::{Result, context::Context, joins::Binder, rules};

/// Enough duplicates to show a pattern.
const EXAMPLES: u64 = 5;

/// A query that finds duplicate keys in a dimension source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyCheck {
    /// The dimension source's name.
    pub dimension_source: String,
    /// The one table that the query reads.
    pub table: TableName,
    /// The parts of the key, as the model writes them.
    pub key: Vec<String>,
    /// Gives no row if the key is unique, and else a few duplicates: each one's parts, then the
    /// number of rows that have it. A key with a NULL part matches no event, and is passed over.
    pub sql: String,
}

/// The check of every dimension source whose key can be worked out, assumed unique or not.
pub fn key_checks(model: &Model, schemas: &Schemas, dialect: Dialect) -> Vec<KeyCheck> {
    let check = |source| key_check(source, &Context::new(model, schemas), dialect).ok().flatten();
    model.sources().filter_map(check).collect()
}

pub(crate) fn key_check<'m>(
    source: &'m Source,
    cx: &Context<'m>,
    dialect: Dialect,
) -> Result<Option<KeyCheck>> {
    let Some(entity) = source.entity() else { return Ok(None) };
    let parts = Binder::new(cx, source).values(Member::Key(entity))?;
    let is_present = |part: &Expr| {
        part.clone().wrap(|expr| ExprKind::Is { expr, negated: true, truth: Truth::Null })
    };
    let positions: Vec<_> = (1..=parts.len()).map(Expr::number).collect();
    let order = |expr: &Expr| OrderBy { expr: expr.clone(), descending: false, nulls_first: false };
    let order_by = positions.iter().map(order).collect();
    let filter = Expr::all(parts.iter().map(is_present));
    let mut items: Vec<_> = parts.into_iter().map(|part| Item::named(part, "key")).collect();
    items.push(Item::named(Expr::count_rows(), "rows"));

    let mut query = Query::from(Select {
        items,
        from: Some(Relation::table(&source.table, &source.name)),
        filter,
        group_by: GroupBy::Keys(positions),
        having: Some(Expr::count_rows().binary(BinaryOp::Gt, Expr::number(1))),
        paging: Paging { order_by, limit: Some(EXAMPLES), offset: None },
        ..Select::default()
    });
    rules::bind::bind(&mut query, cx)?;
    Ok(Some(KeyCheck {
        dimension_source: source.name.clone(),
        table: source.table.clone(),
        key: entity.key.iter().map(|part| part.expr.to_string()).collect(),
        sql: dialect.print(&query),
    }))
}
