//! Datasets that nobody declared.
//!
//! A round reads the `workload` from query history, gathers `statistics` on the sources that it
//! asks of, has `noctua_lattice` make a `plan`, and may `apply` that. From then on a dataset in the
//! `registry` is refreshed like a declared one.

mod apply;
mod plan;
mod registry;
mod sampling;
mod statistics;
mod workload;

use std::sync::Arc;
use std::time::Duration;

use noctua_api::{HistoryClient, history_client};
use noctua_runtime::{Denormalize, Models, Project};
use tokio::sync::Mutex;
use tonic::transport::Channel;
use tracing::{debug, warn};

pub(crate) use self::plan::{Action, Decision, Plan};
pub(crate) use self::registry::Automatic;
use self::sampling::Samples;
use crate::Refresher;

/// Chooses, builds and retires automatic datasets. Clones are cheap.
#[derive(Clone)]
pub struct Denormalizer {
    pub(crate) refresher: Refresher,
    pub(crate) config: Denormalize,
    history: HistoryClient,
    samples: Arc<Mutex<Samples>>,
}

impl Denormalizer {
    /// A project's denormalizer, which learns from the query history ingester on this channel.
    pub async fn open(project: &Project, ingester: Channel) -> Result<Self, noctua_runtime::Error> {
        let (refresher, config) = (Refresher::open(project).await?, project.config().denormalize);
        Ok(Self { refresher, config, history: history_client(ingester), samples: Arc::default() })
    }

    /// Applies a plan after every period, unless another replica is at it.
    pub(crate) async fn schedule(self, models: Models, every: Duration) {
        loop {
            tokio::time::sleep(every).await;
            let Ok(model) = models.current() else { continue };
            match self.apply_unless_leased(&model, self.config.budget, &|_, _| {}).await {
                Ok(Some(plan)) => {
                    for Decision { dataset, failure, .. } in plan.decisions {
                        failure
                            .inspect(|error| warn!(dataset = dataset.name, "not built: {error}"));
                    }
                }
                Ok(None) => debug!("another process is choosing datasets"),
                Err(error) => warn!("cannot choose datasets: {error}"),
            }
        }
    }
}
