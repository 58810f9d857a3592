//! The end that queries touch, where nothing waits.

use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use noctua_api::v1::{Outcome, QueryEvent};
use noctua_api::{Error, history_client};
use noctua_runtime::Project;
use noctua_runtime::telemetry::Gauge;
use prost::Message;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tonic::transport::Channel;
use tracing::debug;
use uuid::Uuid;

use crate::delivery::Courier;
use crate::event::VERSION;
use crate::spool::Spool;

/// What events may hold in memory while the disk is slow.
const QUEUE_BYTES: usize = 64 << 20;
/// How long an event waits for others to share its file. A crash loses no more than this.
const LINGER: Duration = Duration::from_millis(100);
/// A file takes no more events once it has reached either.
const FILE_BYTES: usize = 256 << 10;
const FILE_EVENTS: usize = 500;
/// How long an ending process waits for queries to unwind, and then for the ingester.
const PATIENCE: Duration = Duration::from_secs(1);

const BACKLOG: Gauge = Gauge {
    name: "noctua.history.spooled",
    unit: "{event}",
    description: "Events that wait in a gateway's spool for the ingester",
};

/// Takes events, and sees in the background that the ingester gets them. Clones share everything.
#[derive(Clone)]
pub struct Recorder {
    queue: mpsc::UnboundedSender<Errand>,
    room: Arc<Semaphore>,
    drafts: TaskTracker,
    courier: Arc<Courier>,
}

/// The event of a running query. Dropping it records it, so that no way of ending is missed.
pub struct Draft {
    event: QueryEvent,
    started: Instant,
    recorder: Recorder,
    _open: TaskTrackerToken,
}

enum Errand {
    Store(Box<QueryEvent>, OwnedSemaphorePermit),
    /// Answer once all that came before is in the spool.
    Sync(oneshot::Sender<()>),
}

impl Recorder {
    /// Starts recording into the project's spool, for the ingester on this channel.
    pub fn start(project: &Project, ingester: Channel) -> Self {
        let config = &project.config().history;
        let spool = Spool::new(project.folder().join(&config.spool_dir), config.spool_limit as u64);
        let courier = Arc::new(Courier::new(spool, history_client(ingester)));
        let (queue, errands) = mpsc::unbounded_channel();
        let (stored, heard) = watch::channel(());
        tokio::spawn(keep_storing(Arc::clone(&courier), errands, stored));
        tokio::spawn(Arc::clone(&courier).keep_delivering(heard));
        let watched = Arc::downgrade(&courier);
        BACKLOG.follow(move || {
            let courier = watched.upgrade()?;
            Some(async move { Ok(vec![(Vec::new(), courier.backlog().await? as f64)]) })
        });
        let (room, drafts) = (Arc::new(Semaphore::new(QUEUE_BYTES)), TaskTracker::new());
        // Closed, it can be waited on whenever it is empty, and still takes more.
        drafts.close();
        Self { queue, room, drafts, courier }
    }

    /// Begins the event of a query that has just arrived. It is of a cancelled query until it is
    /// told otherwise, and gets its duration and fingerprint when it is recorded.
    pub fn begin(&self, sql: String) -> Draft {
        let event = QueryEvent {
            version: VERSION,
            id: Uuid::now_v7().to_string(),
            time: Some(SystemTime::now().into()),
            outcome: Outcome::Cancelled.into(),
            sql,
            ..QueryEvent::default()
        };
        Draft { event, started: Instant::now(), recorder: self.clone(), _open: self.drafts.token() }
    }

    /// Waits until the ingester has every event recorded so far, and all that other processes left
    /// in the spool. After a failure they are still in the spool.
    pub async fn flush(&self) -> Result<(), Error> {
        self.sync().await;
        self.courier.deliver().await
    }

    /// For a process that is ending: puts every event in the spool, and gives the ingester a second
    /// to take them. What it does not take goes with the next process.
    pub async fn close(self) {
        timeout(PATIENCE, self.drafts.wait()).await.unwrap_or_default();
        self.sync().await;
        if let Ok(Err(error)) = timeout(PATIENCE, self.courier.deliver()).await {
            debug!("query history stays in its spool: {error}");
        }
    }

    fn record(&self, event: QueryEvent) {
        let bytes = u32::try_from(size_of_val(&event) + event.encoded_len()).unwrap_or(u32::MAX);
        let room = Arc::clone(&self.room).try_acquire_many_owned(bytes).ok();
        if room.is_none_or(|room| self.queue.send(Errand::Store(event.into(), room)).is_err()) {
            self.courier.count_dropped(1, "they come faster than the spool's disk takes them");
        }
    }

    async fn sync(&self) {
        let (done, synced) = oneshot::channel();
        if self.queue.send(Errand::Sync(done)).is_ok() {
            synced.await.unwrap_or_default();
        }
    }
}

async fn keep_storing(
    courier: Arc<Courier>,
    mut errands: mpsc::UnboundedReceiver<Errand>,
    stored: watch::Sender<()>,
) {
    while let Some(first) = errands.recv().await {
        let (mut events, mut room, mut bytes) = (Vec::new(), Vec::new(), 0);
        let (mut next, end) = (Some(first), Instant::now() + LINGER);
        while let Some(Errand::Store(event, permit)) =
            next.take_if(|errand| matches!(errand, Errand::Store(..)))
        {
            bytes += permit.num_permits();
            room.push(permit);
            events.push(*event);
            if bytes < FILE_BYTES && events.len() < FILE_EVENTS {
                next = timeout_at(end, errands.recv()).await.unwrap_or_default();
            }
        }
        courier.store(events).await;
        stored.send_replace(());
        if let Some(Errand::Sync(done)) = next {
            done.send(()).unwrap_or_default();
        }
    }
}

impl Deref for Draft {
    type Target = QueryEvent;

    fn deref(&self) -> &QueryEvent {
        &self.event
    }
}

impl DerefMut for Draft {
    fn deref_mut(&mut self) -> &mut QueryEvent {
        &mut self.event
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.event.duration = self.started.elapsed().try_into().ok();
        self.recorder.record(mem::take(&mut self.event));
    }
}
