//! From the queue into the spool, and from the spool to the ingester.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use noctua_api::v1::{Loss, QueryEvent, RecordRequest};
use noctua_api::{Error, ErrorKind, HistoryClient};
use noctua_runtime::compute;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};
use uuid::Uuid;

use crate::event::finish;
use crate::spool::{Parcel, Spool};

/// How often to look for files that other processes left, and the longest pause between attempts.
const POLL: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// A call takes no more files once it has reached either.
const CALL_BYTES: u64 = 2 << 20;
const CALL_EVENTS: u32 = 2_000;

pub(crate) struct Courier {
    spool: Arc<Mutex<Spool>>,
    ingester: HistoryClient,
    /// What this process's drops are counted under.
    id: Uuid,
    dropped: AtomicU32,
    /// How many of those the spool has been told of.
    noted: AtomicU32,
    /// How many of those the ingester has been told of. Whoever delivers holds the lock.
    reported: tokio::sync::Mutex<u32>,
}

impl Courier {
    pub(crate) fn new(spool: Spool, ingester: HistoryClient) -> Self {
        Self {
            spool: Arc::new(Mutex::new(spool)),
            ingester,
            id: Uuid::now_v7(),
            dropped: AtomicU32::new(0),
            noted: AtomicU32::new(0),
            reported: tokio::sync::Mutex::new(0),
        }
    }

    /// Counts dropped events. The log tells of the first, and of each time that they double.
    pub(crate) fn count_dropped(&self, events: u32, cause: &str) {
        let before = self.dropped.fetch_add(events, Ordering::Relaxed);
        let total = before.saturating_add(events);
        if total.leading_zeros() < before.leading_zeros() {
            warn!(dropped = total, "query history is dropping events: {cause}");
        }
    }

    /// Puts the events in the spool, or else counts them as dropped.
    pub(crate) async fn store(&self, mut events: Vec<QueryEvent>) {
        let count = u32::try_from(events.len()).unwrap_or(u32::MAX);
        let writing = move |spool: &mut Spool| {
            events.iter_mut().for_each(finish);
            spool.write(events)
        };
        if count > 0
            && let Err(error) = self.with_spool(writing).await
        {
            self.count_dropped(count, &error.message);
        }
        let (id, total) = (self.id, self.dropped.load(Ordering::Relaxed));
        let before = self.noted.swap(total, Ordering::Relaxed);
        if total != before {
            // If even this cannot be written, `deliver` still tells the ingester.
            self.with_spool(move |spool| spool.note_loss(id, before, total))
                .await
                .unwrap_or_default();
        }
    }

    /// Sends what the spool holds now, oldest first, and stops at the first failure.
    pub(crate) async fn deliver(&self) -> Result<(), Error> {
        let mut reported = self.reported.lock().await;
        let dropped = self.dropped.load(Ordering::Relaxed);
        if dropped > *reported {
            let losses = vec![Loss { id: self.id.to_string(), events: dropped.into() }];
            self.send(RecordRequest { events: Vec::new(), losses }).await?;
            *reported = dropped;
        }
        for load in loads(self.with_spool(Spool::list).await?) {
            let (request, load) = self.with_spool(|spool| Ok((spool.read(&load)?, load))).await?;
            self.send(request).await?;
            self.with_spool(move |spool| spool.remove(&load)).await?;
        }
        Ok(())
    }

    /// How many events wait in the spool.
    pub(crate) async fn backlog(&self) -> Result<u64, Error> {
        Ok(self.with_spool(Spool::list).await?.iter().map(|parcel| u64::from(parcel.events)).sum())
    }

    /// Delivers whenever something has been stored, until nothing more can be.
    pub(crate) async fn keep_delivering(self: Arc<Self>, mut stored: watch::Receiver<()>) {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(POLL)
            .with_jitter()
            .without_max_times();
        while timeout(POLL, stored.changed()).await.unwrap_or(Ok(())).is_ok() {
            let Err(error) = self.deliver().await else { continue };
            warn!("query history will wait in its spool: {error}");
            for pause in backoff.build() {
                sleep(pause).await;
                if stored.has_changed().is_err() {
                    return;
                }
                if self.deliver().await.is_ok() {
                    info!("query history has caught up");
                    break;
                }
            }
        }
    }

    async fn send(&self, request: RecordRequest) -> Result<(), Error> {
        let mut ingester = self.ingester.clone();
        match timeout(CALL_TIMEOUT, ingester.record(request)).await {
            Ok(answer) => Ok(answer.map(drop)?),
            Err(_) => Err(Error::new(ErrorKind::Unavailable, "the ingester does not answer")),
        }
    }

    async fn with_spool<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Spool) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let spool = Arc::clone(&self.spool);
        compute(move || {
            let mut spool = spool.lock().unwrap_or_else(PoisonError::into_inner);
            work(&mut spool).map_err(|error| {
                let message = format!("cannot use the spool {}: {error}", spool.folder().display());
                Error::new(ErrorKind::Unavailable, message)
            })
        })
        .await?
    }
}

/// The parcels in order, as many to a call as it can take.
fn loads(parcels: Vec<Parcel>) -> Vec<Vec<Parcel>> {
    let (mut loads, mut bytes, mut events) = (Vec::<Vec<_>>::new(), 0, 0_u32);
    for parcel in parcels {
        let size = (parcel.bytes, parcel.events.max(1));
        match loads.last_mut() {
            Some(load) if bytes < CALL_BYTES && events < CALL_EVENTS => {
                (bytes, events) = (bytes + size.0, events.saturating_add(size.1));
                load.push(parcel);
            }
            _ => {
                (bytes, events) = size;
                loads.push(vec![parcel]);
            }
        }
    }
    loads
}
