//! What a capture leaves in the lake, and removing it.
//!
//! A capture's moves are recorded before it touches the lake, and name everything that it may make
//! there. No name is used twice and clearing only removes, so any process may clear a closed
//! capture, at any time and any number of times.

use std::sync::Weak;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use noctua_sql::TableName;
use noctua_state::captures::{Capture, Move, Status};
use tracing::warn;
use uuid::Uuid;

use crate::{Capturer, Result};

/// How long a repeated commit is still answered.
pub(crate) const REMEMBERED: TimeDelta = TimeDelta::days(30);
const CLEAR_EVERY: Duration = Duration::from_secs(5);
const NAMESPACE: &str = "noctua_changes";
/// How much of the source's name a change table repeats. Catalogs limit names.
const NAME_CHARS: usize = 60;

/// The change table of a capture's table at that place, under a name that no engine needs quoted.
pub(crate) fn change_table(capture: Uuid, place: usize, source: &TableName) -> TableName {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    let stem = source.name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let stem: String = stem.chars().take(NAME_CHARS).map(plain).collect();
    TableName { namespace: NAMESPACE.into(), name: format!("{stem}_{}_{place}", capture.simple()) }
}

/// Owns the tag on the snapshot that a capture ends at, for as long as that may be a checkpoint.
pub(crate) fn checkpoint_owner(consumer: &str, capture: Uuid) -> String {
    format!("checkpoint-{consumer}-{}", capture.simple())
}

/// Owns the tags on earlier snapshots whose files a change table borrows.
pub(crate) fn change_owner(consumer: &str, capture: Uuid) -> String {
    format!("change-{consumer}-{}", capture.simple())
}

pub(crate) async fn keep_clearing(capturer: Weak<Capturer>) {
    loop {
        tokio::time::sleep(CLEAR_EVERY).await;
        let Some(capturer) = capturer.upgrade() else { break };
        capturer.clear_closed().await;
    }
}

impl Capturer {
    /// Clears every closed capture, abandoned ones too. What fails is tried again the next time.
    pub(crate) async fn clear_closed(&self) {
        let now = Utc::now();
        let outcome = async {
            for capture in self.state.uncleared_captures(now).await? {
                if let Err(error) = self.clear(&capture).await {
                    warn!("cannot yet clear up after capture {}: {error}", capture.id);
                }
            }
            self.state.forget_captures(now - REMEMBERED).await
        };
        if let Err(error) = outcome.await {
            warn!("cannot clear up after closed captures: {error}");
        }
    }

    /// Drops a closed capture's change tables, and the tags that no checkpoint needs.
    pub(crate) async fn clear(&self, capture: &Capture) -> Result<()> {
        let Capture { id, consumer, .. } = capture;
        for (place, planned) in self.state.capture_moves(*id).await?.iter().enumerate() {
            // The change table goes first, so that it never names a file that could expire.
            self.lake.drop_change_table(&change_table(*id, place, &planned.table)).await?;
            let uuid = match self.lake.pin(&planned.table).await {
                Err(noctua_lake::Error::NoSuchTable { .. }) => continue,
                pin => pin?.uuid,
            };
            let unneeded = unneeded_holder(planned, capture.status);
            let checkpoint = unneeded.map(|holder| checkpoint_owner(consumer, holder));
            for owner in [change_owner(consumer, *id)].into_iter().chain(checkpoint) {
                self.lake.retain(&planned.table, uuid, &owner, &[]).await?;
            }
        }
        Ok(self.state.mark_capture_cleared(*id, Utc::now()).await?)
    }
}

/// Of the checkpoint before a move and the one after it, the holder of the one that lost.
fn unneeded_holder(planned: &Move, status: Status) -> Option<Uuid> {
    let (old, new) = (planned.was_held_by, planned.to.map(|mark| mark.held_by));
    let (kept, lost) = if status == Status::Committed { (new, old) } else { (old, new) };
    lost.filter(|_| lost != kept)
}
