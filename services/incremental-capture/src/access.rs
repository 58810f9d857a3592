//! A caller may touch only what is wholly of tables that they may capture.

use noctua_runtime::Caller;
use noctua_sql::TableName;
use noctua_state::captures::{Capture, Checkpoint};
use uuid::Uuid;

use crate::{Capturer, Result};

pub(crate) fn check_tables(caller: &Caller, tables: &[TableName]) -> Result<()> {
    match tables.iter().find(|table| !caller.may_capture(table)) {
        Some(table) => {
            Err(caller.lacks(&format!("`capture:{table}`"), &format!("capture {table}")))
        }
        None => Ok(()),
    }
}

impl Capturer {
    pub(crate) async fn check_capture(&self, caller: &Caller, id: Uuid) -> Result<()> {
        let refusal =
            || caller.lacks("`capture:TABLE` for each of its tables", &format!("use capture {id}"));
        if self.may_use(caller, id).await? { Ok(()) } else { Err(refusal()) }
    }

    /// Opening a capture blocks its consumer or takes over from it, so all its tables count.
    pub(crate) async fn check_consumer(&self, caller: &Caller, consumer: &str) -> Result<()> {
        if caller.name().is_none() {
            return Ok(());
        }
        let all = self.list(Some(consumer)).await?;
        let counts = |(checkpoints, open): &(Vec<_>, Vec<_>)| (checkpoints.len(), open.len());
        if counts(&all) == counts(&self.shown(caller, all).await?) {
            return Ok(());
        }
        Err(caller.lacks(
            "`capture:TABLE` for each of its tables",
            &format!("act as the consumer `{consumer}`"),
        ))
    }

    /// What the caller may see of a listing.
    pub(crate) async fn shown(
        &self,
        caller: &Caller,
        (mut checkpoints, open): (Vec<Checkpoint>, Vec<Capture>),
    ) -> Result<(Vec<Checkpoint>, Vec<Capture>)> {
        checkpoints.retain(|checkpoint| caller.may_capture(&checkpoint.table));
        let mut shown = Vec::new();
        for capture in open {
            if self.may_use(caller, capture.id).await? {
                shown.push(capture);
            }
        }
        Ok((checkpoints, shown))
    }

    async fn may_use(&self, caller: &Caller, id: Uuid) -> Result<bool> {
        Ok(caller.name().is_none()
            || self.state.capture_moves(id).await?.iter().all(|it| caller.may_capture(&it.table)))
    }
}
