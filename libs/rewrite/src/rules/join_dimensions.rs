//! Replaces each `magic.<source>` by its table and the joins that the SELECT needs.
//!
//! ```text
//! SELECT origin__name, is_cancelled FROM magic.flights
//! ```
//! becomes
//! ```text
//! SELECT origin.name, flights.dep_time IS NULL
//! FROM air.flights AS flights
//! LEFT JOIN (SELECT airports.faa AS __key, airports.name AS name FROM air.airports AS airports)
//!   AS origin ON flights.origin = origin.__key
//! ```
//!
//! A dimension is worked out before its join, so that an event with no match has NULL there even
//! if the dimension's SQL can never be NULL.

use indexmap::IndexMap;
use noctua_model::{Member, Source};
use noctua_sql::ast::{BinaryOp, Expr, Item, JoinKind, Query, Relation, Select};

use crate::{
    Result,
    context::Context,
    joins::{Binder, Join, column_name},
    magic::Magic,
};

/// Returns the dimension sources that it joined.
pub(crate) fn join_dimensions<'m>(query: &mut Query, cx: &Context<'m>) -> Result<Vec<&'m Source>> {
    let mut joined = IndexMap::new();
    query.each_select(&mut |select| {
        let Some(Magic::Source(source)) = Magic::of(select, cx.model)? else { return Ok(()) };
        let mut from = Relation::table(&source.table, &source.name);
        for join in Binder::new(cx, source).select(select)? {
            joined.insert(&join.source().name, join.source());
            from = add(from, join, cx)?;
        }
        select.from = Some(from);
        Ok(())
    })?;
    Ok(joined.into_values().collect())
}

fn add<'m>(from: Relation, join: Join<'m>, cx: &Context<'m>) -> Result<Relation> {
    let source = join.source();
    let key = Member::Key(source.entity().expect("only dimension sources are joined"));
    let mut binder = Binder::new(cx, source);
    let (mut items, mut matches) = (Vec::new(), Vec::new());
    for (part, (theirs, ours)) in binder.values(key)?.into_iter().zip(join.key).enumerate() {
        let name = column_name(key, part);
        items.push(Item::named(theirs, &name));
        matches.push(ours.binary(BinaryOp::Eq, Expr::qualified(&join.alias, &name)));
    }
    for (name, (member, definition)) in join.values {
        items.push(Item::named(binder.value(member, definition)?, &name));
    }
    let rows = Select {
        items,
        from: Some(Relation::table(&source.table, &source.name)),
        ..Select::default()
    };
    Ok(from.join(JoinKind::Left, Relation::subquery(rows, &join.alias), Expr::all(matches)))
}
