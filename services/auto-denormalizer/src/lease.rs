//! Working on a dataset's table under a lease, so that replicas do not repeat each other's work.
//!
//! A commit lands only on the snapshot that it was planned from, so a lost lease costs time and
//! nothing else.

use std::convert::Infallible;
use std::time::Duration;

use chrono::Utc;
use noctua_sql::TableName;
use noctua_state::State;
use tracing::warn;
use uuid::Uuid;

use crate::Result;

/// How many times a lease is renewed in one term.
const RENEWALS: u32 = 3;
const LEAST_RENEWAL: Duration = Duration::from_millis(100);

/// The right to do one job. Dropping it gives it up in the background.
pub(crate) struct Lease {
    claim: Claim,
    is_released: bool,
}

#[derive(Clone)]
struct Claim {
    state: State,
    name: String,
    holder: Uuid,
    term: Duration,
}

impl Lease {
    /// Takes the table's lease, unless another holds it.
    pub(crate) async fn take(
        state: &State,
        table: &TableName,
        term: Duration,
    ) -> Result<Option<Self>> {
        Self::named(state, format!("dataset {table}"), term).await
    }

    /// Takes the lease of any job, unless another holds it.
    pub(crate) async fn named(state: &State, name: String, term: Duration) -> Result<Option<Self>> {
        let claim = Claim { state: state.clone(), name, holder: Uuid::new_v4(), term };
        // Made first, since the statement may land though this future is dropped.
        let mut lease = Self { claim, is_released: false };
        lease.is_released = !lease.claim.renew().await?;
        Ok((!lease.is_released).then_some(lease))
    }

    /// Keeps the lease for as long as `work` takes, and then gives it up.
    pub(crate) async fn during<T>(mut self, work: impl Future<Output = T>) -> T {
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = self.claim.keep() => match never {},
        };
        self.claim.release().await;
        self.is_released = true;
        outcome
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.is_released, tokio::runtime::Handle::try_current()) {
            let claim = self.claim.clone();
            runtime.spawn(async move { claim.release().await });
        }
    }
}

impl Claim {
    async fn renew(&self) -> Result<bool> {
        let now = Utc::now();
        Ok(self.state.take_lease(&self.name, self.holder, now, now + self.term).await?)
    }

    async fn keep(&self) -> Infallible {
        loop {
            tokio::time::sleep((self.term / RENEWALS).max(LEAST_RENEWAL)).await;
            if let Err(error) = self.renew().await {
                warn!(lease = self.name, "cannot renew: {error}");
            }
        }
    }

    async fn release(&self) {
        if let Err(error) = self.state.release_lease(&self.name, self.holder).await {
            warn!(lease = self.name, "left to run out: {error}");
        }
    }
}
