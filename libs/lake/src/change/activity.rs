//! How busy a table has been, from its snapshots' summaries.

use chrono::{DateTime, Utc};
use iceberg::spec::{Operation, SnapshotRef};

use super::history::ancestors;
use crate::{Lake, Pin, Result};

/// What was done to a table's rows, as far as its writers say and its snapshots are kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Activity {
    /// The commits.
    pub commits: u64,
    /// The rows that they added or removed.
    pub rows: u64,
}

impl Lake {
    /// What was done to a table since a time. Its first load does not count, nor does compaction.
    pub async fn activity(&self, pin: &Pin, since: DateTime<Utc>) -> Result<Activity> {
        let table = self.open_pin(pin).await?;
        let changes_rows = |snapshot: &&SnapshotRef| {
            snapshot.parent_snapshot_id().is_some()
                && snapshot.summary().operation != Operation::Replace
        };
        let recent = ancestors(table.metadata(), pin.snapshot(&table)?)
            .take_while(|snapshot| snapshot.timestamp_ms() >= since.timestamp_millis());
        let mut activity = Activity::default();
        for snapshot in recent.filter(changes_rows) {
            let stated = |key| snapshot.summary().additional_properties.get(key)?.parse().ok();
            let rows = ["added-records", "deleted-records"].into_iter().filter_map(stated);
            activity.rows = rows.fold(activity.rows, u64::saturating_add);
            activity.commits += 1;
        }
        Ok(activity)
    }
}
