//! Copying the log into Elasticsearch, and applying retention to both.
//!
//! The copy's position moves only after Elasticsearch has the events, and an event's id is its
//! document's. So a crash, or a second replica, sends some events twice and stores none twice.

use std::sync::{PoisonError, Weak};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::Utc;
use noctua_api::v1::GetHistoryStatusResponse;
use noctua_runtime::telemetry::Gauge;
use noctua_state::history::Budget;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::cursor::Cursor;
use crate::index::Index;
use crate::subscribe::POLL;
use crate::{History, PAGE_BYTES, Result, decode};

const BULK: Budget = Budget { items: 1000, bytes: PAGE_BYTES };
const TRIM_EVERY: Duration = Duration::from_mins(1);
const EXPIRE_EVERY: Duration = Duration::from_hours(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Upkeep {
    /// Held while a batch is copied, so that this process sends none twice.
    copying: tokio::sync::Mutex<()>,
    trimming: Chore,
    expiring: Chore,
}

/// When something was last begun, if ever.
#[derive(Default)]
struct Chore(std::sync::Mutex<Option<Instant>>);

impl Chore {
    fn claim(&self, every: Duration) -> bool {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = last.is_none_or(|last| last.elapsed() >= every);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}

impl History {
    /// Gives the log's end, once all before it can be searched.
    pub(crate) async fn catch_up(&self) -> Result<Cursor> {
        let state = self.state().await?;
        let end = Cursor::end_of(state.history_log().await?);
        if let Some(index) = self.index().await? {
            while state.history_copied(index.name()).await?.position < end.position
                && self.copy_some(index).await?
            {}
            index.refresh().await?;
        }
        Ok(end)
    }

    pub(crate) async fn status(&self) -> Result<GetHistoryStatusResponse> {
        let state = self.state().await?;
        let copied = match self.index().await? {
            Some(index) => Some(state.history_copied(index.name()).await?),
            None => None,
        };
        let log = state.history_log().await?;
        Ok(GetHistoryStatusResponse {
            cursor: Cursor::end_of(log).to_string(),
            recorded: log.head.unsigned_abs(),
            retained: log.head.abs_diff(log.trimmed),
            dropped: state.history_losses().await?,
            unindexed: copied.map(|copied| log.head.abs_diff(copied.position.max(log.trimmed))),
            rejected: copied.map(|copied| copied.rejected),
        })
    }

    /// A failure is only logged: the next attempt makes up for it.
    pub(crate) async fn trim_if_due(&self) {
        let retention = self.project.config().history.retention;
        if self.upkeep.trimming.claim(TRIM_EVERY.min(retention))
            && let Err(error) = self.trim(retention).await
        {
            warn!("cannot trim query history: {error}");
        }
    }

    /// However old an event is, it stays until Elasticsearch has it.
    async fn trim(&self, retention: Duration) -> Result<()> {
        let state = self.state().await?;
        let limit = match self.index().await? {
            Some(index) => state.history_copied(index.name()).await?.position,
            None => i64::MAX,
        };
        while state.trim_history(Utc::now() - retention, limit).await? {}
        Ok(())
    }

    /// Copies the next batch, and says whether there was one.
    async fn copy_some(&self, index: &Index) -> Result<bool> {
        let _copying = self.upkeep.copying.lock().await;
        let state = self.state().await?;
        let from = state.history_copied(index.name()).await?.position;
        let found = state.history_after(from, BULK).await?;
        let to = found.last().map(|&(position, _)| position);
        if let Some(to) = to {
            let log = state.history_log().await?.id;
            let placed =
                |(position, body): (_, Vec<_>)| Ok((Cursor { log, position }, decode(&body)?));
            let events = found.into_iter().map(placed).collect::<Result<_>>()?;
            let rejected = index.add(events, Utc::now()).await?;
            state.advance_history_copy(index.name(), from, to, rejected).await?;
        }
        if self.upkeep.expiring.claim(EXPIRE_EVERY)
            && let Err(error) = index.expire(Utc::now()).await
        {
            warn!("cannot delete old indices of query history: {error}");
        }
        Ok(to.is_some())
    }
}

pub(crate) fn follow_backlog(history: Weak<History>) {
    let description = "Events in the log that Elasticsearch does not have yet";
    Gauge { name: "noctua.history.unindexed", unit: "{event}", description }.follow(move || {
        let history = history.upgrade()?;
        Some(async move {
            Ok(vec![(Vec::new(), history.status().await?.unindexed.unwrap_or(0) as f64)])
        })
    });
}

pub(crate) async fn keep_trimming(history: Weak<History>) {
    while let Some(history) = history.upgrade() {
        history.trim_if_due().await;
        drop(history);
        sleep(Duration::from_secs(1)).await;
    }
}

pub(crate) async fn keep_copying(history: Weak<History>) {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(POLL)
        .with_max_delay(LONGEST_PAUSE)
        .with_jitter()
        .without_max_times();
    // The pauses to come, while Elasticsearch is failing.
    let mut pauses = None;
    while let Some(history) = history.upgrade()
        && let Ok(Some(index)) = history.index().await
    {
        let mut appended = history.appended.subscribe();
        match history.copy_some(index).await {
            Ok(copied) => {
                if pauses.take().is_some() {
                    info!("query history is reaching Elasticsearch again");
                }
                if !copied {
                    drop(timeout(POLL, appended.changed()).await);
                }
            }
            Err(error) => {
                let pauses = pauses.get_or_insert_with(|| {
                    warn!("query history will wait in the state database: {error}");
                    backoff.build()
                });
                sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
            }
        }
    }
}
