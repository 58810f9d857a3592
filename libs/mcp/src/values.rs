//! The tool that lists a dimension's values.

use noctua_api::Error;
use noctua_sql::ast::{Expr, Ident, Item, OrderBy, Paging, Query, Relation, Select};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    caller::Caller,
    catalogue,
    failure::{bounded, invalid},
    query::{self, MAX_ROWS},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Values {
    /// The dimension's name, such as `guest__country`.
    dimension: String,
    /// Keeps only the values that hold this text, in any letter case.
    contains: Option<String>,
    /// The most to give: 50 by default, and 1,000 at most.
    limit: Option<usize>,
}

pub(crate) async fn list(asked: Values, caller: &Caller) -> Result<Value, Error> {
    let limit = bounded("limit", asked.limit, 50, MAX_ROWS)?;
    let name = asked.dimension.trim_start_matches('@').replace('.', "__").to_lowercase();
    if name.is_empty() {
        return Err(invalid("`dimension` is empty").with_help("find one with the `search` tool"));
    }
    // Each event source has values of its own for a dimension that no join leads to.
    let dimensions = catalogue::fetch(caller, false).await?.dimensions;
    let named = |name: &str| dimensions.iter().find(|dimension| dimension.name == name);
    // Its name may end in a grain.
    let dimension = named(&name).or_else(|| named(name.rsplit_once("__")?.0));
    let tables = match dimension {
        Some(own) if own.event_sources.len() > 1 && !own.name.contains("__") => {
            own.event_sources.clone()
        }
        _ => vec!["all".to_owned()],
    };

    let filter = asked.contains.as_deref().map(|text| {
        let form = "STRPOS(LOWER(CAST(a AS TEXT)), LOWER(b)) > 0";
        Expr::form(form, [Expr::column(&name), Expr::text(text)])
    });
    let each = tables.iter().map(|table| {
        let name_parts = vec![Ident::new("magic"), Ident::new(table)];
        let from = Relation::Table { name: name_parts, alias: None };
        let select = Select::of(vec![Item::named(Expr::column(&name), "value")], from);
        Select { distinct: true, filter: filter.clone(), ..select }.into()
    });
    let all = Query::union_all(each.collect()).map(|all| Relation::subquery(all, "found"));
    let order = OrderBy { expr: Expr::number(1), descending: false, nulls_first: false };
    let select = Select {
        distinct: true,
        items: vec![Item::named(Expr::column("value"), "value")],
        from: all,
        // One more shows whether there are more.
        paging: Paging { order_by: vec![order], limit: Some(limit as u64 + 1), offset: None },
        ..Select::default()
    };

    let answer = query::fetch(Query::from(select).to_string(), Vec::new(), limit, caller).await?;
    let is_cut = answer.is_cut();
    let values: Vec<_> = answer.rows.into_iter().flatten().collect();
    let mut found = json!({"dimension": name, "values": values, "truncated": is_cut});
    if is_cut {
        found["help"] = "narrow them with `contains`".into();
    }
    Ok(found)
}
