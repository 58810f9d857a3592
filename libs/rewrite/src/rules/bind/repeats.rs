//! `INTERSECT ALL` and `EXCEPT ALL`, which the engine would run without counting repeated rows.
//! Numbering each row among its equals makes them all distinct.

use noctua_sql::{
    RankingFunction,
    ast::{Body, Expr, Ident, Item, Query, Relation, Select, SetOperator, WindowFunction},
};

const SIDE: &str = "side";

pub(super) fn count_repeats(query: &mut Query) {
    let Body::Set(set) = &mut query.body else { return };
    if !set.all || set.operator == SetOperator::Union {
        return;
    }
    let names: Vec<_> = set
        .left
        .first_select_mut()
        .items
        .iter()
        .filter_map(Item::alias)
        .map(str::to_owned)
        .collect();
    let places: Vec<_> = (1..=names.len()).map(|place| format!("column_{place}")).collect();
    let columns = || places.iter().map(|place| Expr::qualified(SIDE, place));
    for side in [&mut set.left, &mut set.right] {
        for (item, place) in side.first_select_mut().items.iter_mut().zip(&places) {
            if let Item::Expr { alias, .. } = item {
                *alias = Some(Ident::new(place));
            }
        }
        let nth = WindowFunction::Ranking(RankingFunction::RowNumber, Vec::new())
            .over(columns().collect(), None);
        let items = columns().zip(&places).map(|(column, place)| Item::named(column, place));
        let items = items.chain([Item::named(nth, "nth")]).collect();
        *side = Select::of(items, Relation::subquery(side.clone(), SIDE)).into();
    }
    set.all = false;
    let paging = std::mem::take(&mut set.paging);
    let numbered = Query { with: Vec::new(), body: query.body.clone() };
    let items = columns().zip(&names).map(|(column, name)| Item::named(column, name)).collect();
    query.body = Body::Select(Box::new(Select {
        paging,
        ..Select::of(items, Relation::subquery(numbered, SIDE))
    }));
}
