//! Searching and aggregating.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use elasticsearch::SearchParts;
use noctua_api::Error;
use noctua_state::history::Tally;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Index;
use super::connection::{Fault, answer};
use super::document::shape_key;
use crate::Result;
use crate::filter::{Filter, Term};
use crate::search::Page;
use crate::time::{self, Time};
use crate::workload::{Findings, Scanned, Survey};

/// More than any shape has, so that none is left out.
const SERVICES: u32 = 10_000;

impl Index {
    /// The encoded events of one page.
    pub(crate) async fn search(
        &self,
        filter: &Filter,
        page: &Page,
        size: u32,
    ) -> Result<Vec<Vec<u8>>> {
        let term = |Term { field, value }: &Term| json!({"term": {*field: value}});
        let wanted: Value = filter.terms.iter().map(term).chain([during(&filter.times)]).collect();
        // Events from an earlier state database are all older, whatever their positions.
        let later = json!({"bool": {"filter": [
            {"term": {"log": page.end.log.to_string()}},
            {"range": {"position": {"gt": page.end.position}}},
        ]}});
        let mut body = json!({
            "size": size,
            "query": {"bool": {"filter": wanted, "must_not": later}},
            "sort": [{"@timestamp": "desc"}, {"id": "desc"}],
            "_source": ["event"],
            "track_total_hits": false,
        });
        if let Some((time, id)) = page.after {
            body["search_after"] = json!([time.timestamp_millis(), id.to_string()]);
        }
        let found: Found = self.ask(body).await?;
        found.stored("event")
    }

    pub(crate) async fn survey(&self, survey: &Survey) -> Result<Findings> {
        let mut size = survey.shapes;
        let aggregated: Aggregated = loop {
            match self.ask(aggregation(survey, size)).await {
                Err(Fault::Refused { body, .. })
                    if size > 1 && body.contains("too_many_buckets") =>
                {
                    size /= 2;
                }
                outcome => break outcome?,
            }
        };
        // With no index yet there are no aggregations.
        let shapes =
            aggregated.aggregations.map(|all| all.scans.page.shapes.buckets).unwrap_or_default();
        let may_be_more = shapes.len() == size as usize;
        let shapes = shapes.into_iter().map(ShapeBucket::read).collect::<Result<_>>()?;
        Ok(Findings { shapes, may_be_more })
    }

    /// A missing shard fails the call, since its absence would pass for fewer queries.
    async fn ask<T: DeserializeOwned>(&self, body: Value) -> Result<T, Fault> {
        let all = self.pattern();
        let indices = [all.as_str()];
        let search = self.client.search(SearchParts::Index(&indices));
        answer(search.allow_partial_search_results(false).body(body).send().await).await
    }
}

fn during(times: &Range<Time>) -> Value {
    let (start, end) = (times.start.timestamp_millis(), times.end.timestamp_millis());
    json!({"range": {"@timestamp": {"gte": start, "lt": end, "format": "epoch_millis"}}})
}

fn aggregation(survey: &Survey, size: u32) -> Value {
    let interval = format!("{}ms", survey.period.num_milliseconds());
    let periods = json!({"field": "scans.time", "fixed_interval": interval, "min_doc_count": 1});
    let services = json!({
        "terms": {"field": "scans.service", "size": SERVICES, "collect_mode": "depth_first"},
        "aggs": {
            "periods": {"date_histogram": periods},
            "last": {"max": {"field": "scans.time"}},
            "bytes": {"sum": {"field": "scans.bytes"}},
            "seconds": {"sum": {"field": "scans.seconds"}},
            "spans": {"stats": {"field": "scans.span_seconds"}},
        },
    });
    let example = json!({"top_hits": {"size": 1, "_source": ["scans.shape"]}});
    // A composite aggregation would page by itself, but OpenSearch fails it over nested documents.
    let shapes = json!({
        "terms": {
            "field": "scans.shape_id",
            "size": size,
            "shard_size": size,
            "order": {"_key": "asc"},
            "collect_mode": "depth_first",
        },
        "aggs": {"example": example, "services": services},
    });
    let unseen = match survey.after {
        Some(id) => json!({"range": {"scans.shape_id": {"gt": shape_key(id)}}}),
        None => json!({"match_all": {}}),
    };
    let page = json!({"filter": unseen, "aggs": {"shapes": shapes}});
    json!({
        "size": 0,
        "track_total_hits": false,
        "query": during(&survey.times),
        "aggs": {"scans": {"nested": {"path": "scans"}, "aggs": {"page": page}}},
    })
}

#[derive(Deserialize)]
struct Found {
    hits: Hits,
}

#[derive(Deserialize)]
struct Hits {
    hits: Vec<Value>,
}

#[derive(Deserialize)]
struct Aggregated {
    aggregations: Option<Aggregations>,
}

#[derive(Deserialize)]
struct Aggregations {
    scans: Scans,
}

#[derive(Deserialize)]
struct Scans {
    page: Shapes,
}

#[derive(Deserialize)]
struct Shapes {
    shapes: Buckets<ShapeBucket>,
}

#[derive(Deserialize)]
struct Buckets<T> {
    buckets: Vec<T>,
}

#[derive(Deserialize)]
struct ShapeBucket {
    key: String,
    example: Found,
    services: Buckets<ServiceBucket>,
}

#[derive(Deserialize)]
struct ServiceBucket {
    key: String,
    periods: Buckets<PeriodBucket>,
    last: Metric,
    bytes: Metric,
    seconds: Metric,
    spans: Stats,
}

#[derive(Deserialize)]
struct PeriodBucket {
    key: i64,
    doc_count: u64,
}

#[derive(Deserialize)]
struct Metric {
    value: f64,
}

#[derive(Deserialize)]
struct Stats {
    count: u64,
    sum: Option<f64>,
}

impl Found {
    /// A binary field of each hit.
    fn stored(&self, field: &str) -> Result<Vec<Vec<u8>>> {
        let read = |hit: &Value| decoded(hit["_source"][field].as_str().ok_or_else(foreign)?);
        self.hits.hits.iter().map(read).collect()
    }
}

impl ShapeBucket {
    fn read(self) -> Result<Scanned> {
        let id = i64::from_str_radix(&self.key, 16).map_err(|_| foreign())?;
        let shape = self.example.stored("shape")?.pop().ok_or_else(foreign)?;
        let tallies = self.services.buckets.into_iter().map(|service| service.read(id));
        Ok(Scanned { id, shape, tallies: tallies.collect::<Result<_>>()? })
    }
}

impl ServiceBucket {
    fn read(self, shape_id: i64) -> Result<Tally> {
        let periods = self.periods.buckets.iter().map(|p| (time::at(p.key), p.doc_count));
        Ok(Tally {
            shape_id,
            service: decoded(&self.key)?,
            last_time: time::at(self.last.value as i64),
            periods: periods.collect(),
            bytes: self.bytes.value,
            seconds: self.seconds.value,
            spans: self.spans.count,
            span_seconds: self.spans.sum.unwrap_or_default(),
        })
    }
}

fn decoded(text: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(text).map_err(|_| foreign())
}

fn foreign() -> Error {
    Error::internal("the indices of query history hold a document that Noctua did not write")
}
