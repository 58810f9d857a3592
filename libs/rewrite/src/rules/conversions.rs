//! Finds the events that another follows, and joins them back on. An event is found once, however
//! many follow it.
//!
//! ```text
//! SELECT COUNT(*) FILTER (WHERE FOLLOWED_BY(bookings ON guest WITHIN INTERVAL '7' DAY))
//! FROM magic.searches
//! ```
//! becomes
//! ```text
//! SELECT COUNT(*) FILTER (WHERE followed_1.time IS NOT NULL)
//! FROM (SELECT guest, metric_time FROM magic.searches) AS events
//! LEFT JOIN (
//!   SELECT DISTINCT earlier.key_1, earlier.time
//!   FROM (SELECT DISTINCT guest AS key_1, metric_time AS time FROM magic.searches) AS earlier
//!   JOIN (SELECT DISTINCT guest AS key_1, metric_time AS time FROM magic.bookings) AS later
//!     ON earlier.key_1 = later.key_1
//!    AND later.time >= earlier.time AND later.time < earlier.time + INTERVAL '7' DAY
//! ) AS followed_1 ON events.guest = followed_1.key_1 AND events.metric_time = followed_1.time
//! ```

use indexmap::IndexSet;
use noctua_model::Source;
use noctua_sql::{
    Error,
    ast::{BinaryOp, Expr, ExprKind, Followed, Item, JoinKind, Query, Relation, Select},
};
use noctua_time::{TimeRange, TimeSet, metric_time};

use super::{normalise::clauses::check_row_wise, time::check_length};
use crate::{
    Result,
    context::Context,
    lift::Lifted,
    magic::{self, Magic, Reader},
    names::Lookup,
};

const EVENTS: &str = "events";
const TIME: &str = "time";

pub(super) fn conversions(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    query.each_select(&mut |select| match Magic::of(select, cx.model)? {
        Some(Magic::Source(source)) if select.nodes().any(|node| is_followed(&node.kind)) => {
            convert(select, source, cx)
        }
        _ => Ok(()),
    })
}

fn is_followed(kind: &ExprKind) -> bool {
    matches!(kind, ExprKind::Followed(_))
}

fn convert<'m>(select: &mut Select, source: &'m Source, cx: &Context<'m>) -> Result<()> {
    let conditions = select.filter.take().map(Expr::into_conjuncts).unwrap_or_default();
    let (later, first): (Vec<_>, Vec<_>) =
        conditions.into_iter().partition(|c| c.find(is_followed).is_some());
    let filter = Expr::all(first);
    select.filter = Expr::all(later);

    let alias = |index: usize| format!("followed_{}", index + 1);
    let (mut lifted, mut asked) = (Lifted::new(EVENTS), IndexSet::new());
    for expr in select.exprs_mut() {
        lifted.lift(expr, is_followed);
        expr.replace(&mut |node| {
            let (index, _) = is_followed(&node.kind).then(|| asked.insert_full(node.clone()))?;
            Some(Expr::qualified(&alias(index), TIME).is_not_null().placed_at(node.span))
        });
    }

    let mut joins = Vec::new();
    for (index, node) in asked.iter().enumerate() {
        let ExprKind::Followed(followed) = &node.kind else { continue };
        let placed = |error: Error| error.at(node.span);
        let earlier = occasions(source, followed, filter.clone(), cx).map_err(placed)?;
        let same = earlier.items.iter().filter_map(|item| {
            let theirs = Expr::qualified(&alias(index), item.alias()?);
            Some(lifted.column(item.expr()?).binary(BinaryOp::Eq, theirs))
        });
        let same = Expr::all(same);
        let found = found(earlier, source, followed, cx).map_err(placed)?;
        joins.push((Relation::subquery(cx.admit_select(found)?, &alias(index)), same));
    }
    let events = Select { filter, ..Select::of(lifted.items(), Magic::Source(source).relation()) };
    let join = |from: Relation, (found, same)| from.join(JoinKind::Left, found, same);
    select.from = Some(joins.into_iter().fold(Relation::subquery(events, EVENTS), join));
    Ok(())
}

/// Each time that events of `source` happened at, with what `followed` matches them on.
fn occasions<'m>(
    source: &'m Source,
    followed: &Followed,
    filter: Option<Expr>,
    cx: &Context<'m>,
) -> Result<Select> {
    let key = |(name, number)| Ok(Item::named(cx.spelt(name, source)?, &format!("key_{number}")));
    let mut items = followed.on.iter().zip(1..).map(key).collect::<Result<Vec<_>>>()?;
    items.push(Item::named(metric_time(), TIME));
    Ok(Select { distinct: true, filter, ..Select::of(items, Magic::Source(source).relation()) })
}

/// Those of the `earlier` occasions that are followed.
fn found<'m>(
    earlier: Select,
    source: &'m Source,
    followed: &Followed,
    cx: &Context<'m>,
) -> Result<Select> {
    let target = magic::event_source(&followed.source.text, cx.model)?;
    followed.within.iter().try_for_each(|within| check_length(*within, "FOLLOWED_BY"))?;
    let mut condition = followed.condition.clone();
    if let Some(condition) = &mut condition {
        check_row_wise(condition, "FOLLOWED_BY")?;
        if condition.find(|kind| kind.holds_query() || is_followed(kind)).is_some() {
            return Err(Error::unsupported("a subquery or FOLLOWED_BY inside FOLLOWED_BY"));
        }
        cx.spell_out(condition, Reader { source: target, metric: None }, Lookup::Source)?;
    }
    let (_, axis) = cx.time(source)?;
    let times = earlier.filter.as_ref().and_then(|filter| axis.passing(filter).possibly.hull());
    let TimeRange { start, end } = times.unwrap_or(TimeRange::ALL);
    let end = followed.within.map_or(TimeRange::ALL.end, |within| end.plus(within.longest()));
    let in_reach = axis.condition(&metric_time(), &TimeSet::between(start, end));
    let later = occasions(target, followed, Expr::all(condition.into_iter().chain(in_reach)), cx)?;

    let names: Vec<_> = earlier.items.iter().filter_map(Item::alias).map(str::to_owned).collect();
    let pair = |name: &str| [Expr::qualified("earlier", name), Expr::qualified("later", name)];
    let keys = &names[..followed.on.len()];
    let mut follows: Vec<_> = keys.iter().map(|name| Expr::form("a = b", pair(name))).collect();
    // An event does not follow itself.
    follows
        .push(Expr::form(if target.name == source.name { "b > a" } else { "b >= a" }, pair(TIME)));
    if let Some(within) = followed.within {
        let [earlier, later] = pair(TIME);
        follows.push(Expr::form("b < a + c", [earlier, later, Expr::interval(within)]));
    }
    let pairs = Relation::subquery(earlier, "earlier").join(
        JoinKind::Inner,
        Relation::subquery(later, "later"),
        Expr::all(follows),
    );
    let items = names.iter().map(|name| Item::named(Expr::qualified("earlier", name), name));
    Ok(Select { distinct: true, ..Select::of(items.collect(), pairs) })
}
