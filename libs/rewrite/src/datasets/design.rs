//! A dataset's identity, and all that its rows depend on.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use noctua_model::Model;
use noctua_selection::Contents;
use noctua_sql::{
    Error, Schemas, TableName,
    ast::{ExprKind, Query},
};
use noctua_time::{TimeSet, Zone};
use sha2::{Digest, Sha256};

use super::{DesignError, Events, events::events_of, filling};
use crate::{Result, context::Context, magic, rules, scan::Joined};

/// The namespace of every dataset's table.
const NAMESPACE: &str = "noctua_datasets";

/// Part of every dataset's name. Raise it if the same SQL comes to mean other stored rows.
const FORMAT: u8 = 1;

/// A dataset, as far as the model and the tables' columns decide it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Design {
    /// Its table, named by a hash of what it means. A changed definition is another table.
    pub table: TableName,
    /// What it holds.
    pub contents: Contents,
    /// Its source's events, in its own zone.
    pub events: Events,
    /// Every table that it is made from.
    pub inputs: Vec<Input>,
    /// Whether something that it holds, besides its buckets, depends on the zone. It then serves
    /// only queries in its own.
    pub is_zone_bound: bool,
}

/// A table that a dataset is made from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The table.
    pub table: TableName,
    /// The columns that are read.
    pub columns: Vec<String>,
}

/// Works out what a dataset with these contents is. Some of `schemas` may be missing at first.
pub fn design(
    model: &Model,
    contents: Contents,
    schemas: &Schemas,
) -> std::result::Result<Design, DesignError> {
    let cx = Context::new(model, schemas).in_zone(contents.zone);
    cx.designing(designed(contents, &cx))
}

pub(crate) fn designed(contents: Contents, cx: &Context<'_>) -> Result<Design> {
    let source = magic::event_source(&contents.event_source, cx.model)?;
    let mut joined = Joined::new();
    let mut query = filling(&contents, &TimeSet::everything(), &mut joined, cx)?;
    let mut meaning = format!("{FORMAT}\n{}\n{query}", contents.zone);
    // Rows that were joined on trust must not serve a model that has the key checked.
    for trusted in joined.values().filter(|s| s.entity().is_some_and(|e| e.assume_unique)) {
        meaning += &format!("\n{} is assumed unique", trusted.name);
    }
    let hash = Sha256::digest(meaning);
    let hash: String = hash[..10].iter().map(|byte| format!("{byte:02x}")).collect();
    let table =
        TableName { namespace: NAMESPACE.to_owned(), name: format!("{}_{hash}", source.name) };
    let inputs = inputs(&mut query, cx)?;

    rules::bind::bind(&mut query, cx)?;
    if cx.volatile.get() {
        return Err(Error::invalid(
            "a dataset cannot hold what depends on the clock or on RANDOM()",
        )
        .help("hold the columns that it is worked out from; queries then work it out afresh"));
    }
    let mut events = events_of(source, cx)?;
    let is_joined =
        |table: &TableName| joined.values().any(|other| other.origin.tables().contains(table));
    if events.table.as_ref().is_some_and(is_joined) {
        (events.table, events.time_column) = (None, None);
    }
    Ok(Design { table, is_zone_bound: is_zone_bound(&contents, cx)?, contents, events, inputs })
}

/// Whether the same values would be worked out differently in another zone.
fn is_zone_bound(contents: &Contents, cx: &Context<'_>) -> Result<bool> {
    let unbucketed = Contents { grain: None, ..contents.clone() };
    let bound_in = |zone: Zone| {
        let cx = Context::new(cx.model, cx.schemas).in_zone(zone);
        let mut query = filling(&unbucketed, &TimeSet::everything(), &mut Joined::new(), &cx)?;
        rules::bind::bind(&mut query, &cx).map(|_| query)
    };
    Ok(bound_in(Zone::UTC)? != bound_in("Asia/Kolkata".parse()?)?)
}

fn inputs(query: &mut Query, cx: &Context<'_>) -> Result<Vec<Input>> {
    let (mut tables, mut read) = (BTreeSet::new(), HashSet::new());
    query.each_select::<Error>(&mut |select| {
        let from = || select.from.iter();
        for (name, alias) in from().flat_map(|from| from.tables()) {
            tables.extend(TableName::from_parts(name).zip(alias.map(|alias| alias.text.clone())));
        }
        for node in
            select.exprs().chain(from().flat_map(|from| from.conditions())).flat_map(|e| e.nodes())
        {
            if let ExprKind::Column { table: Some(alias), name } = &node.kind {
                read.insert((alias.text.clone(), name.text.clone()));
            }
        }
        Ok(())
    })?;
    let mut inputs = BTreeMap::<_, BTreeSet<_>>::new();
    for (table, alias) in tables {
        let names = cx.schema(&table)?.columns.iter().map(|column| column.name.clone());
        let used = names.filter(|name| read.contains(&(alias.clone(), name.clone())));
        inputs.entry(table).or_default().extend(used);
    }
    let input = |(table, columns)| Input { table, columns: Vec::from_iter(columns) };
    Ok(inputs.into_iter().map(input).collect())
}
