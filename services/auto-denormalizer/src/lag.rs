//! How far each dataset is behind its inputs, as a metric.

use std::time::SystemTime;

use noctua_datasets::{Drift, freshness};
use noctua_model::Model;
use noctua_runtime::Models;
use noctua_runtime::telemetry::{Gauge, Reading};
use noctua_time::Moment;

use crate::designs::{Defined, Designer};
use crate::{Refresher, Result};

const LAG: Gauge = Gauge {
    name: "noctua.dataset.lag",
    unit: "s",
    description: "Time since the first change that a dataset misses; infinite if it cannot serve",
};

pub(crate) fn follow(refresher: Refresher, models: Models) {
    LAG.follow(move || {
        let (refresher, model) = (refresher.clone(), models.current());
        Some(async move { refresher.lags(&*model?).await })
    });
}

impl Refresher {
    /// Unlike a listing, this looks at no data file.
    async fn lags(&self, model: &Model) -> Result<Vec<Reading>> {
        let (mut designer, mut readings) = (Designer::new(&self.lake, model), Vec::new());
        for dataset in self.datasets(model).await? {
            let lag = self.lag(&mut designer, &dataset).await.unwrap_or(f64::INFINITY);
            readings.push((vec![("dataset", dataset.name().to_owned())], lag));
        }
        Ok(readings)
    }

    async fn lag(&self, designer: &mut Designer<'_>, dataset: &Defined<'_>) -> Option<f64> {
        let design = designer.design(dataset).await.ok()?;
        let (table, mut pins) = (self.lake.pin_exact(&design.table).await.ok()??, Vec::new());
        for input in &design.inputs {
            pins.push(self.lake.pin(&input.table).await.ok()?);
        }
        let found = freshness(&self.lake, &design, &table, &pins).await.ok()?;
        let now = Moment::from(SystemTime::now());
        let micros = found.stale_since.map_or(0, |since| (now.0 - since.0).max(0));
        (!matches!(found.drift, Drift::Lost { .. })).then_some(micros as f64 / 1e6)
    }
}
