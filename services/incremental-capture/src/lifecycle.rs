//! Opening, renewing and closing captures.

use std::pin::pin;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use noctua_api::{Error, ErrorKind};
use noctua_state::captures::{Capture, Status};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tracing::{info, warn};
use uuid::Uuid;

use crate::traces::REMEMBERED;
use crate::{Capturer, Result};

/// How long a capture that is still being prepared outlives the process that prepares it.
const PREPARATION_LEASE: Duration = Duration::from_mins(1);

/// A capture after a call to close it.
pub(crate) struct Closed {
    pub(crate) consumer: String,
    /// Whether it had closed that way before.
    pub(crate) repeated: bool,
}

impl Capturer {
    /// Opens a capture, which [`Self::prepare`] must follow.
    pub(crate) async fn open(&self, consumer: &str, takeover: bool) -> Result<Uuid> {
        loop {
            let now = Utc::now();
            match self.state.open_capture(consumer, now, now + PREPARATION_LEASE).await? {
                Ok(id) => return Ok(id),
                Err(other) if takeover => self.state.abort_capture(other.id, now).await?,
                Err(other) => return Err(already_open(&other)),
            };
        }
    }

    /// Keeps the capture open while the work runs, and for `lifetime` after. If either fails, the
    /// capture is given up.
    pub(crate) async fn prepare<T>(
        &self,
        id: Uuid,
        lifetime: Duration,
        work: impl Future<Output = Result<T>>,
    ) -> Result<(Capture, T)> {
        let (finished, finish) = oneshot::channel::<()>();
        let working = async {
            let outcome = work.await;
            drop(finished);
            outcome
        };
        // No renewal is cancelled half-way, where it could still land after the last one.
        let renewing = async {
            let mut finish = pin!(finish);
            while timeout(PREPARATION_LEASE / 4, &mut finish).await.is_err() {
                if let Err(error) = self.renew(id, PREPARATION_LEASE).await {
                    warn!("cannot keep capture {id} open: {error}");
                }
            }
        };
        let (outcome, ()) = tokio::join!(working, renewing);
        let prepared = async {
            let value = outcome?;
            let capture = self.find(id).await?;
            Ok((Capture { expires_at: self.renew(id, lifetime).await?, ..capture }, value))
        };
        let prepared = prepared.await;
        if prepared.is_err() {
            self.give_up(id).await;
        }
        prepared
    }

    /// Aborts a capture that no caller has heard of. Should that fail, it times out.
    pub(crate) async fn give_up(&self, id: Uuid) {
        let outcome = async {
            self.state.abort_capture(id, Utc::now()).await?;
            // Whoever closed it first may have cleared it before its preparation had ended.
            self.clear(&self.find(id).await?).await
        };
        if let Err(error) = outcome.await {
            warn!("cannot give up capture {id}: {error}");
        }
    }

    /// Gives the time at which the capture now times out.
    pub(crate) async fn renew(&self, id: Uuid, lifetime: Duration) -> Result<DateTime<Utc>> {
        let now = Utc::now();
        if self.state.renew_capture(id, now, now + lifetime).await? {
            Ok(now + lifetime)
        } else {
            Err(stale(&self.find(id).await?))
        }
    }

    pub(crate) async fn commit(&self, id: Uuid) -> Result<Closed> {
        let first = self.state.commit_capture(id, Utc::now()).await?;
        self.closed_as(&[Status::Committed], id, first).await
    }

    pub(crate) async fn abort(&self, id: Uuid) -> Result<Closed> {
        let first = self.state.abort_capture(id, Utc::now()).await?;
        self.closed_as(&[Status::Aborted, Status::TimedOut], id, first).await
    }

    async fn closed_as(&self, wanted: &[Status], id: Uuid, first: bool) -> Result<Closed> {
        let capture = self.find(id).await?;
        self.clear_closed().await;
        if !wanted.contains(&capture.status) {
            return Err(stale(&capture));
        }
        info!(%id, consumer = capture.consumer, status = ?capture.status, "closed a capture");
        Ok(Closed { consumer: capture.consumer, repeated: !first })
    }

    async fn find(&self, id: Uuid) -> Result<Capture> {
        self.state.capture(id, Utc::now()).await?.ok_or_else(|| {
            Error::new(ErrorKind::UnknownName, format!("there is no capture {id}")).with_help(
                format!(
                    "use the project or server that began it; a closed capture is remembered for \
                     {} days",
                    REMEMBERED.num_days()
                ),
            )
        })
    }
}

fn already_open(Capture { id, consumer, opened_at, expires_at, .. }: &Capture) -> Error {
    let message = format!(
        "consumer `{consumer}` already has an open capture, {id}, from {} until {}",
        time(opened_at),
        time(expires_at)
    );
    let help = format!("if its job is dead, run `noctua capture abort {id}`, or pass --takeover");
    Error::new(ErrorKind::CaptureOpen, message).with_help(help)
}

fn stale(Capture { id, status, expires_at, .. }: &Capture) -> Error {
    const AGAIN: &str = "no checkpoint moved, so a new capture gets the same changes";
    let (fate, help) = match status {
        Status::Committed => (
            "it was committed".to_owned(),
            "to process its changes again, move the checkpoints back with `noctua capture reset`",
        ),
        Status::Aborted => ("it was aborted or taken over".to_owned(), AGAIN),
        // Open only if it was renewed, by a clock that is behind, just as its time ran out.
        Status::TimedOut | Status::Open => (format!("it timed out at {}", time(expires_at)), AGAIN),
    };
    Error::new(ErrorKind::StaleCapture, format!("capture {id} is stale: {fate}")).with_help(help)
}

fn time(time: &DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
