//! Queries that look for a duplicate key, which would make a join count events twice.

use noctua_model::{Definition, Entity, Member, Model, Source};
use noctua_sql::{
    Dialect, RankingFunction, Schemas, TableName,
    ast::{Expr, GroupBy, Item, OrderBy, Paging, Query, Relation, Select, WindowFunction},
};

use crate::{Result, context::Context, joins::Binder, rules};

/// Enough duplicates to show a pattern.
const EXAMPLES: u64 = 5;

const ROWS: &str = "keyed";
const OVERLAPS: &str = "overlaps";

/// A query that finds duplicate keys in a dimension source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyCheck {
    /// The dimension source's name.
    pub dimension_source: String,
    /// The tables that the query reads.
    pub tables: Vec<TableName>,
    /// Whether the source has versions, so that a key is a duplicate if two are in force at once.
    pub versioned: bool,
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
    let filter = Expr::all(parts.iter().cloned().map(Expr::is_not_null));
    let names: Vec<_> = (1..=parts.len()).map(|part| format!("key_{part}")).collect();
    let items = parts.iter().zip(&names).map(|(part, name)| Item::named(part.clone(), name));
    let mut rows = Select { filter, ..Select::of(items.collect(), cx.rows(source)?) };
    let mut repeats = Expr::form("COUNT(*) > 1", []);
    if entity.is_versioned() {
        mark_overlaps(&mut rows, parts, entity, &mut Binder::new(cx, source))?;
        repeats = Expr::form("BOOL_OR(a)", [Expr::qualified(ROWS, OVERLAPS)]);
    }

    let group_by = GroupBy::first(names.len());
    let order = |expr: &Expr| OrderBy { expr: expr.clone(), descending: false, nulls_first: false };
    let order_by = group_by.keys().iter().map(order).collect();
    let mut items: Vec<_> =
        names.iter().map(|name| Item::named(Expr::qualified(ROWS, name), name)).collect();
    items.push(Item::named(Expr::count_rows(), "rows"));
    let mut query = Query::from(Select {
        group_by,
        having: Some(repeats),
        paging: Paging { order_by, limit: Some(EXAMPLES), offset: None },
        ..Select::of(items, Relation::subquery(rows, ROWS))
    });
    rules::bind::bind_in(dialect, &mut query, cx)?;
    Ok(Some(KeyCheck {
        dimension_source: source.name.clone(),
        tables: source.origin.tables().to_vec(),
        versioned: entity.is_versioned(),
        key: entity.key.iter().map(|part| part.expr.to_string()).collect(),
        sql: dialect.print(&query),
    }))
}

/// Marks each version that is still in force when the next of its key begins. If any two overlap,
/// two neighbours do. A version that ends as it begins is never in force.
fn mark_overlaps<'m>(
    rows: &mut Select,
    key: Vec<Expr>,
    entity: &'m Entity,
    binder: &mut Binder<'_, 'm>,
) -> Result<()> {
    let mut bound = |bound: &'m Option<Definition>| {
        bound.as_ref().map(|bound| binder.value(Member::Validity(bound), bound)).transpose()
    };
    let (from, to) = (bound(&entity.valid_from)?, bound(&entity.valid_to)?);
    let next = |value| {
        WindowFunction::Ranking(RankingFunction::Lead, vec![value]).over(key.clone(), from.clone())
    };
    let mut overlaps = next(Expr::number(1)).is_not_null();
    if let (Some(from), Some(to)) = (from.clone(), to) {
        overlaps =
            overlaps.and(Expr::form("(a >= b) IS NOT TRUE", [next(from.clone()), to.clone()]));
        rows.filter = rows
            .filter
            .take()
            .map(|present| present.and(Expr::form("(a >= b) IS NOT TRUE", [from, to])));
    }
    rows.items.push(Item::named(overlaps, OVERLAPS));
    Ok(())
}
