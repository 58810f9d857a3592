//! Adding events, each of which the server may take, put off or refuse.

use std::sync::atomic::Ordering;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use elasticsearch::BulkParts;
use elasticsearch::http::StatusCode;
use elasticsearch::indices::IndicesPutIndexTemplateParts;
use noctua_api::v1::QueryEvent;
use noctua_runtime::compute;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::sleep;
use tracing::{debug, warn};

use super::Index;
use super::connection::{Fault, answer, reason};
use super::document::{document, template};
use crate::Result;
use crate::cursor::Cursor;
use crate::filter::time_of;
use crate::time::Time;

/// The pauses while the server is busy: six seconds in all, or up to twice that.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_times(6)
    .with_jitter();
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);
/// The errors that are a document's own. Any other may pass, as a full disk or a closed index does.
const DOCUMENT_ERRORS: [&str; 3] =
    ["document_parsing_exception", "mapper_parsing_exception", "strict_dynamic_mapping_exception"];

/// One event's two lines of a bulk request.
struct Action {
    id: String,
    lines: String,
}

#[derive(Deserialize)]
struct Outcomes {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    create: Outcome,
}

#[derive(Deserialize)]
struct Outcome {
    status: u16,
    #[serde(default)]
    error: Value,
}

impl Index {
    /// Stores the events that are not there yet, and gives how many the server refused for good.
    /// After a failure, some may have been stored.
    pub(crate) async fn add(&self, events: Vec<(Cursor, QueryEvent)>, now: Time) -> Result<u32> {
        let dated = events.into_iter().filter_map(|(place, event)| {
            let day = time_of(&event).date_naive();
            (!self.has_expired(day, now)).then(|| (self.index_of(day), place, event))
        });
        let dated: Vec<_> = dated.collect();
        let actions = compute(|| dated.into_iter().map(action).collect()).await?;

        // An index made without the template could not be searched.
        if !self.has_template.swap(false, Ordering::Relaxed) {
            let indices = self.client.indices();
            let put = indices.put_index_template(IndicesPutIndexTemplateParts::Name(&self.prefix));
            answer::<IgnoredAny>(put.body(template(&self.pattern())).send().await).await?;
        }
        let rejected = self.send_all(actions).await?;
        self.has_template.store(true, Ordering::Relaxed);
        Ok(rejected)
    }

    async fn send_all(&self, mut waiting: Vec<Action>) -> Result<u32, Fault> {
        let (mut pauses, mut at_once, mut rejected) = (BACKOFF.build(), usize::MAX, 0);
        while !waiting.is_empty() {
            let count = at_once.min(waiting.len());
            let fault = match self.send(&waiting[..count]).await {
                Ok(outcomes) => match settle(&mut waiting, outcomes, &mut rejected) {
                    Some(fault) => fault,
                    None => continue,
                },
                Err(fault) => fault,
            };
            match fault {
                Fault::Refused { status: StatusCode::PAYLOAD_TOO_LARGE, .. } if count > 1 => {
                    at_once = count / 2;
                }
                Fault::Refused { status: StatusCode::PAYLOAD_TOO_LARGE, .. } => {
                    reject(&waiting.remove(0), "it is too large", &mut rejected);
                }
                Fault::Refused { status: StatusCode::TOO_MANY_REQUESTS, retry_after, .. } => {
                    let pause = pauses.next().ok_or(fault)?;
                    let pause = pause.max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
                    debug!(events = waiting.len(), ?pause, "Elasticsearch is busy");
                    sleep(pause).await;
                }
                fault => return Err(fault),
            }
        }
        Ok(rejected)
    }

    /// Gives an outcome for each action.
    async fn send(&self, actions: &[Action]) -> Result<Vec<Item>, Fault> {
        let body = actions.iter().map(|action| action.lines.as_str()).collect();
        let sent = self.client.bulk(BulkParts::None).body(body).send().await;
        let Outcomes { items } = answer(sent).await?;
        if items.len() == actions.len() {
            return Ok(items);
        }
        let error = format!("it gave {} outcomes for {} events", items.len(), actions.len());
        Err(refusal(StatusCode::BAD_GATEWAY, &error.into()))
    }
}

fn action((index, place, event): (String, Cursor, QueryEvent)) -> Action {
    let header = json!({"create": {"_index": index, "_id": event.id}});
    Action { lines: format!("{header}\n{}", document(place, &event)), id: event.id }
}

/// Removes the first actions that their outcomes are final for. Gives why any other must wait.
fn settle(waiting: &mut Vec<Action>, outcomes: Vec<Item>, rejected: &mut u32) -> Option<Fault> {
    let (mut outcomes, mut fault) = (outcomes.into_iter(), None);
    waiting.retain(|action| {
        let Some(Item { create: Outcome { status, error } }) = outcomes.next() else { return true };
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        // A conflict is an event that an earlier attempt stored.
        if status.is_success() || status == StatusCode::CONFLICT {
            return false;
        }
        if DOCUMENT_ERRORS.iter().any(|kind| error["type"] == *kind) {
            reject(action, &reason(&error), rejected);
            return false;
        }
        fault.get_or_insert_with(|| refusal(status, &error));
        true
    });
    fault
}

fn reject(action: &Action, reason: &str, rejected: &mut u32) {
    warn!("Elasticsearch refused the event {}, which only the log now holds: {reason}", action.id);
    *rejected += 1;
}

fn refusal(status: StatusCode, error: &Value) -> Fault {
    Fault::Refused { status, retry_after: None, body: json!({"error": error}).to_string() }
}
