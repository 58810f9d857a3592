//! Keeping datasets' tables small, and deleting those that are no longer wanted.

use std::collections::HashSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use noctua_model::Model;
use noctua_sql::TableName;
use noctua_state::registry::Stage;
use tracing::info;

use crate::automatic::Automatic;
use crate::designs::{Defined, Designer, validity};
use crate::lease::Lease;
use crate::refresher::LEASE_POLL;
use crate::{Refresher, Result, errors};

/// Files under this size are merged. It bounds how often a row is rewritten.
const SMALL_BYTES: u64 = 16 << 20;

impl Refresher {
    /// Compacts a table that has gathered small files, and deletes what no query can be reading.
    pub(crate) async fn tidy(&self, table: &TableName) -> Result<()> {
        let pin = self.lake.pin(table).await?;
        let all = self.lake.changes(&pin, pin.origin()).await?;
        let size = all.added_counts();
        let needed = all.partitions().len() as u64 + size.bytes / SMALL_BYTES;
        if size.files >= needed.saturating_add(self.policy.surplus_files) {
            match self.lake.compact(&pin, SMALL_BYTES).await {
                // Whoever committed first tidies next.
                Ok(_) | Err(noctua_lake::Error::Conflict { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.lake.expire(table, ago(self.policy.keep)).await?;
        Ok(())
    }

    /// Deletes the tables that no model has declared for [`retire_after`](crate::Policy::retire_after),
    /// and starts that time for the others that `model` does not declare. Gives those it deleted.
    ///
    /// A replica that still has an older model keeps its tables by calling this too. The automatic
    /// datasets in the registry count as declared.
    pub async fn retire(&self, model: &Model) -> Result<Vec<TableName>> {
        let (mut designer, mut wanted) = (Designer::new(&self.lake, model), HashSet::new());
        let is_wanted = |it: &Automatic| matches!(it.stage, Stage::Building | Stage::Ready);
        let automatic =
            self.registry().await?.into_iter().filter(is_wanted).map(Defined::Automatic);
        for dataset in Vec::from_iter(model.datasets().map(Defined::Declared).chain(automatic)) {
            wanted.extend(validity(designer.design(&dataset).await)?.map(|design| design.table));
        }
        let mut retired = Vec::new();
        for known in self.state.dataset_tables().await? {
            let table = known.table;
            match (wanted.contains(&table), known.unwanted_since) {
                (true, Some(_)) => self.state.want_dataset(&table).await?,
                (false, None) => self.state.unwant_dataset(&table, Utc::now()).await?,
                (false, Some(since)) if since <= ago(self.policy.retire_after) => {
                    if let Some(lease) = Lease::take(&self.state, &table, self.policy.lease).await?
                    {
                        lease.during(self.delete(&table)).await?;
                        retired.push(table);
                    }
                }
                _ => {}
            }
        }
        Ok(retired)
    }

    /// Deletes a table that never served a query, at once unless another is at work on it.
    pub(crate) async fn discard(&self, table: &TableName) -> Result<()> {
        self.state.unwant_dataset(table, Utc::now()).await?;
        // A build that was dropped gives its lease up in the background.
        for _ in 0..10 {
            if let Some(lease) = Lease::take(&self.state, table, self.policy.lease).await? {
                return lease.during(self.delete(table)).await;
            }
            tokio::time::sleep(LEASE_POLL).await;
        }
        Ok(())
    }

    async fn delete(&self, table: &TableName) -> Result<()> {
        if let Err(error) = self.runner.remove(table).await {
            if self.lake.damage(table).await?.is_none() {
                return Err(errors::of_run(error));
            }
            self.lake.unregister(table).await?;
        }
        info!(%table, "deleted the table of a dataset that is no longer wanted");
        Ok(self.state.forget_dataset(table).await?)
    }
}

pub(crate) fn ago(time: Duration) -> DateTime<Utc> {
    let time = chrono::TimeDelta::from_std(time).ok();
    let then = time.and_then(|time| Utc::now().checked_sub_signed(time));
    then.unwrap_or_default().max(DateTime::UNIX_EPOCH)
}
