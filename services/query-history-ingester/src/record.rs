//! Taking events in.

use chrono::Utc;
use noctua_api::v1::{Loss, QueryEvent, RecordRequest, ServedUsage, TimeSet};
use noctua_api::{Error, ErrorKind};
use noctua_runtime::compute;
use noctua_state::history::{Entry, Scan};
use prost::Message;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::filter::{terms, time_of};
use crate::time::{self, Time};
use crate::{History, Result, invalid};

const MAX_ITEMS: usize = 10_000;

impl History {
    /// Gives the number of events that were new.
    pub(crate) async fn record(&self, request: RecordRequest) -> Result<usize> {
        let RecordRequest { events, losses } = request;
        if events.len().max(losses.len()) > MAX_ITEMS {
            let message = format!("a call may hold {MAX_ITEMS} events, and as many losses");
            return Err(Error::new(ErrorKind::Limit, message).with_help("send them in parts"));
        }
        let losses = losses.iter().map(loss).collect::<Result<Vec<_>>>()?;
        let entries =
            compute(move || events.iter().zip(1..).map(entry).collect::<Result<Vec<_>>>());
        let entries = entries.await??;

        let state = self.state().await?;
        for (id, events) in losses {
            state.note_history_loss(id, events).await?;
        }
        let recorded = state.append_history(&entries, Utc::now()).await?;
        self.appended.send_replace(());
        self.trim_if_due().await;
        Ok(recorded)
    }
}

fn loss(loss: &Loss) -> Result<(Uuid, u32)> {
    let id = loss.id.parse().map_err(|_| invalid("a loss's `id` must be a UUID"))?;
    Ok((id, loss.events.try_into().map_err(|_| invalid("a loss must be of under 2^32 events"))?))
}

fn entry((event, number): (&QueryEvent, usize)) -> Result<Entry> {
    noctua_history::check(event).map_err(|error| Error {
        message: format!("nothing was recorded, because of event {number}: {error}"),
        ..error
    })?;
    Ok(Entry {
        id: event.id.parse().map_err(Error::internal)?,
        time: time_of(event),
        terms: terms(event).iter().map(ToString::to_string).collect(),
        body: event.encode_to_vec(),
        scans: scans(event),
    })
}

/// What each of an event's scans adds to the workload.
pub(crate) fn scans(event: &QueryEvent) -> Vec<Scan> {
    let shares = event.scans.len() as f64;
    let scans = event.scans.iter().map(|scan| {
        let shape = scan.shape.as_ref().map(Message::encode_to_vec).unwrap_or_default();
        let served_by = scan.served_by.clone();
        let service = ServedUsage { served_by, outcome: event.outcome, ..ServedUsage::default() };
        Scan {
            shape_id: shape_id(&shape),
            shape,
            service: service.encode_to_vec(),
            bytes: event.bytes as f64 / shares,
            seconds: event.duration.map_or(0.0, time::seconds) / shares,
            span_seconds: scan.times.as_ref().and_then(|times| span(times, time_of(event))),
        }
    });
    scans.collect()
}

/// 63 bits of a hash. Among a million shapes, two share an id once in 18 million times, and then
/// only their counts are mixed.
fn shape_id(shape: &[u8]) -> i64 {
    Sha256::digest(shape)[..8].iter().fold(0, |id, &byte| id << 8 | i64::from(byte)) & i64::MAX
}

/// The length of some times in seconds, if they have a start. An open end is taken to be `now`.
fn span(times: &TimeSet, now: Time) -> Option<f64> {
    let lengths = times.ranges.iter().map(|range| {
        let end = range.end.unwrap_or(now.timestamp_micros());
        Some(end.saturating_sub(range.start?).max(0) as f64 / 1e6)
    });
    lengths.sum()
}
