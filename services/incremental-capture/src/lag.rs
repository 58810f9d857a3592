//! How far each consumer is behind each of its tables, as a metric.

use std::sync::Weak;

use chrono::Utc;
use noctua_runtime::telemetry::{Gauge, Reading};
use noctua_state::captures::Checkpoint;

use crate::{Capturer, Result};

const LAG: Gauge = Gauge {
    name: "noctua.capture.lag",
    unit: "s",
    description: "Time since the first change that a consumer has yet to commit; infinite if that cannot be told",
};

pub(crate) fn follow(capturer: Weak<Capturer>) {
    LAG.follow(move || {
        let capturer = capturer.upgrade()?;
        Some(async move { capturer.lags().await })
    });
}

impl Capturer {
    async fn lags(&self) -> Result<Vec<Reading>> {
        let mut readings = Vec::new();
        for checkpoint in self.state.checkpoints(None).await? {
            let lag = self.lag(&checkpoint).await.unwrap_or(f64::INFINITY);
            let Checkpoint { consumer, table, .. } = checkpoint;
            readings.push((vec![("consumer", consumer), ("table", table.to_string())], lag));
        }
        Ok(readings)
    }

    async fn lag(&self, Checkpoint { table, mark, .. }: &Checkpoint) -> Result<f64> {
        let since = noctua_lake::Position { uuid: mark.table_uuid, snapshot_id: mark.snapshot_id };
        let first = self.lake.changes(&self.lake.pin(table).await?, since).await?.first_commit();
        Ok(first.map_or(0.0, |first| (Utc::now() - first).as_seconds_f64().max(0.0)))
    }
}
