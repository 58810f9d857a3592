//! Refreshes that finish, are killed, or race.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::task::Poll;
use std::time::Duration;

use noctua_api::Error;
use noctua_auto_denormalizer::{Policy, Refresher};
use noctua_engine::{Embedded, EmbeddedConfig};
use noctua_model::Model;
use noctua_runtime::Project;
use noctua_state::State;

pub(crate) struct Refreshers {
    model: Arc<Model>,
    /// It compacts and expires at every turn, so it runs only when nothing else reads.
    eager: Refresher,
    /// They keep leases apart, as if each had outlived its own, so only their commits are ordered.
    rivals: [Refresher; 2],
}

impl Refreshers {
    /// A first build takes batches of `batch_rows` events.
    pub(crate) async fn open(project: &Project, model: Arc<Model>, batch_rows: u64) -> Self {
        let (lake, folder) = (project.open_lake().await.unwrap(), project.folder());
        let memory_limit = project.config().engine.memory_limit;
        let limits = EmbeddedConfig { memory_limit, spill_dir: folder.join("spill") };
        let engine = Arc::new(Embedded::new(lake.clone(), &limits).unwrap());
        let refresher = |state, policy| Refresher::new(lake.clone(), engine.clone(), state, policy);

        let usual = Policy { batch_rows, ..Policy::default() };
        let eager = Policy { keep: Duration::ZERO, surplus_files: 2, ..usual };
        let state = project.open_state().await.unwrap();
        let other_state = State::open("sqlite:rival.db", folder).await.unwrap();
        Self {
            model,
            eager: refresher(state.clone(), eager),
            rivals: [refresher(state, usual), refresher(other_state, usual)],
        }
    }

    pub(crate) async fn refresh(&self, dataset: &str) -> Result<(), Error> {
        self.eager.refresh(&self.model, self.dataset(dataset), &|_| {}).await.map(drop)
    }

    pub(crate) async fn race(&self, dataset: &str) -> Result<(), Error> {
        let dataset = self.dataset(dataset);
        let [a, b] = self.rivals.each_ref().map(|it| it.refresh(&self.model, dataset, &|_| {}));
        tokio::try_join!(a, b).map(drop)
    }

    /// Drops a refresh when it has begun `steps` steps and then waited `waits` times. Says whether
    /// that was before it finished.
    pub(crate) async fn kill(
        &self,
        dataset: &str,
        steps: i64,
        mut waits: i64,
    ) -> Result<bool, Error> {
        let begun = AtomicI64::new(0);
        let progress = |_| _ = begun.fetch_add(1, Ordering::Relaxed);
        let mut refresh =
            pin!(self.rivals[0].refresh(&self.model, self.dataset(dataset), &progress));
        poll_fn(|context| match refresh.as_mut().poll(context) {
            Poll::Ready(outcome) => Poll::Ready(outcome.map(|_| false)),
            Poll::Pending => {
                waits -= i64::from(begun.load(Ordering::Relaxed) >= steps);
                if waits < 0 { Poll::Ready(Ok(true)) } else { Poll::Pending }
            }
        })
        .await
    }

    fn dataset(&self, name: &str) -> &noctua_model::Dataset {
        self.model.dataset(name).unwrap()
    }
}
