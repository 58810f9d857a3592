//! The buckets whose events join to other values than they did.
//!
//! For a dataset that joins `listings`, which has changed, the query is like
//! ```text
//! SELECT DISTINCT DATE_TRUNC('day', bookings.booked_at) FROM bookings JOIN (
//!   SELECT key, room_type FROM (
//!     SELECT key, room_type, 1 AS sign FROM listings UNION ALL SELECT key, room_type, -1 FROM old_listings
//!   ) GROUP BY 1, 2 HAVING SUM(sign) <> 0
//! ) AS listing ON bookings.listing_id = listing.key
//! ```
//!
//! Only what the dataset reads is compared, so a row that was rewritten as it was is no change.
//! The joins that lead up to the changed one use the new rows. That misses no event: at the first
//! join where its row differs, the earlier ones agree, so it meets its old row or its new one.

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;

use noctua_model::Model;
use noctua_selection::Contents;
use noctua_sql::{
    Dialect, Grain, Schemas, TableName,
    ast::{Expr, ExprKind, GroupBy, Ident, Item, JoinCondition, JoinKind, Query, Relation, Select},
};
use noctua_time::{METRIC_TIME, TimeSet};

use super::filling;
use crate::{Result, context::Context, driver::physical, scan::Joined};

const ROWS: &str = "rows";
/// No dimension's name holds `__`.
const SIGN: &str = "__sign";

/// The query for the start of each bucket of `grain`, NULL among them, in which an event joins to
/// something else than it did. `earlier` gives each changed table the name of its earlier rows, and
/// `schemas` has both. There is none if one of them is read other than by a join on a key.
pub fn changed_buckets(
    model: &Model,
    contents: &Contents,
    grain: Grain,
    earlier: &BTreeMap<TableName, TableName>,
    schemas: &Schemas,
    dialect: Dialect,
) -> Result<Option<String>> {
    let cx = Context::new(model, schemas).in_zone(contents.zone);
    let contents = Contents { grain: Some(grain), ..contents.clone() };
    let mut query = filling(&contents, &TimeSet::everything(), &mut Joined::new(), &cx)?;
    let select = query.first_select_mut();
    let (Some(bucket), Some(from)) = (select.items.first().cloned(), select.from.take()) else {
        return Ok(None);
    };
    let (events, lookups) = take_apart(from);

    let conditions = lookups.iter().map(|lookup| Item::named(lookup.on.clone(), ROWS));
    let items = select.items.iter().cloned().chain(conditions).collect();
    if as_it_was(&Select::of(items, events.clone()).into(), earlier).is_some() {
        return Ok(None);
    }

    let parts = lookups.iter().enumerate().filter_map(|(at, lookup)| {
        let changed = difference(lookup.rows.clone(), as_it_was(&lookup.rows, earlier)?);
        let changed = Relation::subquery(changed, &lookup.alias);
        let from = leading_to(lookup, &lookups[..at]).fold(events.clone(), |from, other| {
            let rows = Relation::subquery(other.rows.clone(), &other.alias);
            from.join(JoinKind::Left, rows, Some(other.on.clone()))
        });
        let from = from.join(JoinKind::Inner, changed, Some(lookup.on.clone()));
        Some(Select::of(vec![bucket.clone()], from).into())
    });
    let Some(all) = Query::union_all(parts.collect()) else { return Ok(None) };
    let buckets = Select::of(columns([METRIC_TIME]), Relation::subquery(all, ROWS));
    let buckets = Select { group_by: GroupBy::first(1), ..buckets };
    Ok(Some(physical(buckets.into(), Joined::new(), dialect, &cx)?.sql))
}

/// `LEFT JOIN (rows) AS alias ON on`
struct Lookup {
    rows: Query,
    alias: String,
    on: Expr,
}

/// The events, and what is looked up for them, in order.
fn take_apart(from: Relation) -> (Relation, Vec<Lookup>) {
    if let Relation::Join(join) = &from
        && let Relation::Subquery { query, alias: Some(alias) } = &join.right
        && let JoinCondition::On(on) = &join.condition
    {
        let (events, mut lookups) = take_apart(join.left.clone());
        let (rows, alias) = ((**query).clone(), alias.name.text.clone());
        lookups.push(Lookup { rows, alias, on: on.clone() });
        return (events, lookups);
    }
    (from, Vec::new())
}

/// Those of the lookups `before` one that its key comes from, in order.
fn leading_to<'a>(lookup: &'a Lookup, before: &'a [Lookup]) -> impl Iterator<Item = &'a Lookup> {
    let named = |lookup: &'a Lookup| {
        lookup.on.nodes().filter_map(|node| match &node.kind {
            ExprKind::Column { table, .. } => Some(table.as_ref()?.text.as_str()),
            _ => None,
        })
    };
    let mut needed: HashSet<_> = named(lookup).collect();
    for other in before.iter().rev() {
        if needed.contains(other.alias.as_str()) {
            needed.extend(named(other));
        }
    }
    before.iter().filter(move |other| needed.contains(other.alias.as_str()))
}

/// `query` on the earlier rows of the tables, if it reads any that changed.
fn as_it_was(query: &Query, earlier: &BTreeMap<TableName, TableName>) -> Option<Query> {
    fn rename(from: &mut Relation, earlier: &BTreeMap<TableName, TableName>) {
        match from {
            Relation::Table { name, .. } => {
                if let Some(old) = TableName::from_parts(name).and_then(|new| earlier.get(&new)) {
                    *name = vec![Ident::new(&old.namespace), Ident::new(&old.name)];
                }
            }
            Relation::Join(join) => {
                rename(&mut join.left, earlier);
                rename(&mut join.right, earlier);
            }
            Relation::Subquery { .. } => {}
        }
    }
    let mut old = query.clone();
    let Ok(()) = old.each_select::<Infallible>(&mut |select| {
        select.from.iter_mut().for_each(|from| rename(from, earlier));
        Ok(())
    });
    (old != *query).then_some(old)
}

/// The rows that one query gives more often than the other.
fn difference(mut new: Query, old: Query) -> Select {
    let names = new.first_select_mut().items.iter().filter_map(Item::alias);
    let items = columns(names);
    let signed = [(new, "1"), (old, "-1")].map(|(mut rows, sign)| {
        rows.first_select_mut().items.push(Item::named(Expr::form(sign, []), SIGN));
        rows
    });
    let both = Query::union_all(signed.into()).expect("there are two");
    Select {
        group_by: GroupBy::first(items.len()),
        having: Some(Expr::form("SUM(a) <> 0", [Expr::qualified(ROWS, SIGN)])),
        ..Select::of(items, Relation::subquery(both, ROWS))
    }
}

fn columns<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Item> {
    names.into_iter().map(|name| Item::named(Expr::qualified(ROWS, name), name)).collect()
}
