//! Following the log from a cursor.

use std::sync::Arc;
use std::time::Duration;

use noctua_api::v1::{QueryEvent, SubscribeResponse};
use noctua_api::{Error, ErrorKind};
use noctua_state::history::Budget;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::cursor::Cursor;
use crate::filter::Filter;
use crate::{History, PAGE_BYTES, Result, decode, invalid};

/// How soon another process's events are noticed.
pub(crate) const POLL: Duration = Duration::from_millis(250);
const BATCH: Budget = Budget { items: 1000, bytes: PAGE_BYTES };

pub(crate) struct Subscription {
    history: Arc<History>,
    filter: Filter,
    cursor: Cursor,
    appended: watch::Receiver<()>,
}

impl Subscription {
    /// Starts after the cursor or, with none, before the oldest event.
    pub(crate) async fn open(
        history: Arc<History>,
        cursor: Option<Cursor>,
        filter: Filter,
    ) -> Result<Self> {
        let log = history.state().await?.history_log().await?;
        let cursor = cursor.unwrap_or(Cursor { log: log.id, position: log.trimmed });
        if cursor.log != log.id || cursor.position > log.head {
            let message =
                "the cursor is from another state database, or this one has been restored";
            return Err(invalid(message).with_help(START_AGAIN));
        }
        if cursor.position < log.trimmed {
            return Err(expired(log.trimmed - cursor.position));
        }
        Ok(Self { appended: history.appended.subscribe(), history, filter, cursor })
    }

    /// These events, and the place that the subscription has reached.
    pub(crate) fn response(&self, events: Vec<QueryEvent>) -> SubscribeResponse {
        SubscribeResponse { events, cursor: self.cursor.to_string() }
    }

    /// Waits for the next events. The cursor moves past those that the filter leaves out, too.
    pub(crate) async fn next(&mut self) -> Result<SubscribeResponse> {
        let history = Arc::clone(&self.history);
        let (state, position) = (history.state().await?, self.cursor.position);
        loop {
            let log = state.history_log().await?;
            if log.head == position {
                drop(timeout(POLL, self.appended.changed()).await);
                continue;
            }
            // Positions have no gaps, so any that is missing here has been trimmed.
            let found = state.history_after(position, BATCH).await?;
            let first = found.first().map_or(log.head + 1, |&(first, _)| first);
            if first != position + 1 {
                return Err(expired(first - position - 1));
            }
            let mut events = Vec::new();
            for (position, body) in found {
                events.extend(Some(decode(&body)?).filter(|event| self.filter.passes(event)));
                self.cursor.position = position;
            }
            return Ok(self.response(events));
        }
    }
}

const START_AGAIN: &str = "subscribe with no cursor, to start from the oldest event that is kept";

fn expired(missed: i64) -> Error {
    let message = format!("the cursor is past retention: {missed} of the events after it are gone");
    Error::new(ErrorKind::CursorExpired, message).with_help(START_AGAIN)
}
