//! The tools that find names.

use std::{cmp::Reverse, collections::BTreeSet};

use noctua_api::{Error, v1};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    caller::Caller,
    failure::{bounded, invalid},
    query::{MAX_BYTES, shortened, type_name},
    search::Wanted,
};

const MAX_ENTRIES: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Search {
    /// A few words, such as `cancelled bookings`.
    #[serde(default)]
    query: String,
    /// Finds only metrics, or only dimensions.
    kind: Option<Kind>,
    /// The most to give: 20 by default, and 200 at most.
    limit: Option<usize>,
    /// The `next_offset` of an earlier call, to go on from there.
    #[serde(default)]
    offset: usize,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Kind {
    Metric,
    Dimension,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Groupings {
    /// The names of one or more metrics.
    metrics: Vec<String>,
    /// Keeps only the dimensions that match these words.
    #[serde(default)]
    query: String,
    /// The most to give: 100 by default, and 200 at most.
    limit: Option<usize>,
    /// The `next_offset` of an earlier call, to go on from there.
    #[serde(default)]
    offset: usize,
}

/// What the caller may see of the model.
pub(crate) async fn fetch(caller: &Caller, types: bool) -> Result<v1::GetCatalogueResponse, Error> {
    let request = caller.request(v1::GetCatalogueRequest { types });
    Ok(caller.gateway().get_catalogue(request).await?.into_inner())
}

pub(crate) async fn search(asked: Search, caller: &Caller) -> Result<Value, Error> {
    let limit = bounded("limit", asked.limit, 20, MAX_ENTRIES)?;
    let catalogue = fetch(caller, true).await?;
    let metrics = catalogue.metrics.iter().filter(|_| asked.kind != Some(Kind::Dimension));
    let dimensions = catalogue.dimensions.iter().filter(|_| asked.kind != Some(Kind::Metric));
    let entries = metrics.map(Entry::Metric).chain(dimensions.map(Entry::Dimension));
    let mut found = page("matches", entries, &asked.query, asked.offset, limit);
    if found["total"] == 0 {
        found["help"] = "try other words, or leave out `query` to list everything".into();
    }
    Ok(found)
}

pub(crate) async fn groupings(asked: Groupings, caller: &Caller) -> Result<Value, Error> {
    let limit = bounded("limit", asked.limit, 100, MAX_ENTRIES)?;
    if asked.metrics.is_empty() {
        return Err(invalid("`metrics` is empty").with_help("find one with the `search` tool"));
    }
    let catalogue = fetch(caller, true).await?;
    let mut sources = BTreeSet::new();
    for name in asked.metrics.iter().map(|name| shortened(name).to_lowercase()) {
        let metric = catalogue.metrics.iter().find(|metric| metric.name == name);
        let metric = metric.ok_or_else(|| {
            let known = catalogue.metrics.iter().map(|metric| metric.name.as_str());
            noctua_sql::Error::unknown("metric", &name, known).or_help("use the `search` tool")
        })?;
        sources.extend(&metric.event_sources);
    }
    let shared = (catalogue.dimensions.iter())
        .filter(|dimension| sources.iter().all(|source| dimension.event_sources.contains(source)));
    let mut found =
        page("dimensions", shared.map(Entry::Dimension), &asked.query, asked.offset, limit);
    found["help"] = "a date or a time takes a grain, as in metric_time__day, __week, __month, \
                     __quarter or __year"
        .into();
    Ok(found)
}

#[derive(Clone, Copy)]
enum Entry<'a> {
    Metric(&'a v1::Metric),
    Dimension(&'a v1::Dimension),
}

impl<'a> Entry<'a> {
    /// Its name, synonyms and description.
    fn words(self) -> (&'a str, &'a [String], &'a str) {
        match self {
            Self::Metric(m) => (&m.name, &m.synonyms, m.description()),
            Self::Dimension(d) => (&d.name, &d.synonyms, d.description()),
        }
    }

    fn json(self) -> Value {
        let (name, synonyms, description) = self.words();
        let (kind, ty, definition) = match self {
            Self::Metric(metric) => ("metric", metric.r#type, metric.sql.as_str()),
            Self::Dimension(dimension) => ("dimension", dimension.r#type, ""),
        };
        let mut entry = json!({"name": name, "kind": kind, "type": type_name(ty)});
        for (key, text) in [("description", description), ("definition", definition)] {
            if !text.is_empty() {
                entry[key] = shortened(text).into();
            }
        }
        if !synonyms.is_empty() {
            entry["synonyms"] = synonyms.into();
        }
        entry
    }
}

/// Some of the `entries` that match `query`: the best first, and of equals the fewest joins away.
fn page<'a>(
    key: &str,
    entries: impl Iterator<Item = Entry<'a>>,
    query: &str,
    offset: usize,
    limit: usize,
) -> Value {
    let wanted = Wanted::new(query);
    let scored = entries.map(|entry| {
        let (name, synonyms, description) = entry.words();
        (wanted.score(name, synonyms, description), name.matches("__").count(), entry)
    });
    let mut found: Vec<_> = scored.filter(|(score, ..)| *score > 0).collect();
    found.sort_by_key(|&(score, joins, _)| (Reverse(score), joins));

    let mut bytes = 0;
    let fits = |entry: &Value| {
        let has_room = bytes < MAX_BYTES;
        bytes += entry.to_string().len();
        has_room
    };
    let shown = found.iter().skip(offset).take(limit).map(|(.., entry)| entry.json());
    let shown: Vec<_> = shown.take_while(fits).collect();
    let next = offset.saturating_add(shown.len());
    let mut page = json!({key: shown, "total": found.len()});
    if next < found.len() {
        page["next_offset"] = next.into();
    }
    page
}
