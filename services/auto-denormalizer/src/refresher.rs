//! Refreshing one dataset from end to end.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures::FutureExt;
use noctua_api::Error;
use noctua_datasets::Stamp;
use noctua_engine::Engine;
use noctua_lake::Lake;
use noctua_model::{Dataset, Model};
use noctua_pipeline::Runner;
use noctua_rewrite::Design;
use noctua_runtime::{Project, Refresh};
use noctua_state::State;
use tracing::{instrument, warn};

use crate::designs::{Defined, Designer};
use crate::lease::Lease;
use crate::recipe::{DatasetRecipe, partitioning};
use crate::{Result, errors};

/// How often one who waits for a lease asks for it.
pub(crate) const LEASE_POLL: Duration = Duration::from_millis(200);

/// How a [`Refresher`] goes about its work. No choice here changes a dataset's rows.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "those without are as in the configuration's `refresh`")]
pub struct Policy {
    pub batch_rows: u64,
    pub keep: Duration,
    pub retire_after: Duration,
    /// How long others wait for a refresher that has died.
    pub lease: Duration,
    /// How many files more than it needs a table may have before it is compacted.
    pub surplus_files: u64,
}

impl From<&Refresh> for Policy {
    fn from(&Refresh { batch_rows, keep, retire_after, .. }: &Refresh) -> Self {
        Self { batch_rows, keep, retire_after, lease: Duration::from_secs(10), surplus_files: 32 }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::from(&Refresh::default())
    }
}

/// The step that a refresh has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Another refresher holds the dataset's lease.
    Waiting,
    /// It takes in what changed.
    CatchingUp,
    /// It computes one batch of a build from scratch.
    Building {
        /// About how many of the source's rows earlier batches covered.
        done: u64,
        /// About how many it has, or 0 if that is not known.
        total: u64,
    },
}

/// What a refresh did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refreshed {
    /// For people, as in `added 120 events`. None if the dataset was up to date.
    pub summary: Option<String>,
    /// The rows written, with any that were only carried over from a removed file.
    pub added_rows: u64,
    /// The rows in the files removed.
    pub removed_rows: u64,
    /// The bytes that its queries read from data files.
    pub bytes_read: u64,
}

pub(crate) type Report<'a> = &'a (dyn Fn(Progress) + Sync);

/// Builds datasets and keeps them current. Clones are cheap. Any number may race, fail or be
/// dropped midway. The runtime's threads need [`noctua_sql::STACK_BYTES`] of stack.
#[derive(Clone)]
pub struct Refresher {
    pub(crate) lake: Lake,
    pub(crate) engine: Arc<dyn Engine>,
    pub(crate) runner: Runner,
    pub(crate) state: State,
    pub(crate) policy: Policy,
}

impl Refresher {
    /// A refresher whose `engine` reads the tables of `lake`.
    pub fn new(lake: Lake, engine: Arc<dyn Engine>, state: State, policy: Policy) -> Self {
        Self { runner: Runner::new(lake.clone(), engine.clone()), lake, engine, state, policy }
    }

    /// A project's refresher. Its engine is its own, so it takes no memory from queries.
    pub async fn open(project: &Project) -> Result<Self, noctua_runtime::Error> {
        let (config, lake) = (project.config(), project.open_lake().await?);
        let engine = noctua_engine::open(project, lake.clone()).map_err(errors::of_engine)?;
        Ok(Self::new(lake, engine, project.open_state().await?, (&config.refresh).into()))
    }

    /// Builds a dataset, goes on with a build that was interrupted, or takes in what has changed.
    /// If another refresher is at it, this waits its turn.
    pub async fn refresh(
        &self,
        model: &Model,
        dataset: &Dataset,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Refreshed> {
        self.catch_up(model, &Defined::Declared(dataset), false, progress).await
    }

    /// As [`refresh`](Self::refresh), but trusts nothing that was built before.
    pub async fn rebuild(
        &self,
        model: &Model,
        dataset: &Dataset,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Refreshed> {
        self.catch_up(model, &Defined::Declared(dataset), true, progress).await
    }

    pub(crate) async fn catch_up(
        &self,
        model: &Model,
        dataset: &Defined<'_>,
        afresh: bool,
        progress: Report<'_>,
    ) -> Result<Refreshed> {
        let design = Designer::new(&self.lake, model).design(dataset).await?;
        self.in_turn(model, &design, afresh, progress).await
    }

    pub(crate) async fn in_turn(
        &self,
        model: &Model,
        design: &Design,
        afresh: bool,
        progress: Report<'_>,
    ) -> Result<Refreshed> {
        let mut is_waiting = false;
        loop {
            if let Some(done) = self.unless_leased(model, design, afresh, progress).await? {
                return Ok(done);
            }
            if !std::mem::replace(&mut is_waiting, true) {
                progress(Progress::Waiting);
            }
            tokio::time::sleep(LEASE_POLL).await;
        }
    }

    /// Refreshes a dataset and records how that went, unless another holds its lease.
    #[instrument(skip_all, fields(table = %design.table))]
    pub(crate) async fn unless_leased(
        &self,
        model: &Model,
        design: &Design,
        afresh: bool,
        progress: Report<'_>,
    ) -> Result<Option<Refreshed>> {
        let (state, table) = (&self.state, &design.table);
        let Some(lease) = Lease::take(state, table, self.policy.lease).await? else {
            return Ok(None);
        };
        let work = async {
            // First, so that no table is made that nobody would ever retire.
            state.want_dataset(table).await?;
            // One dataset's panic must not end the refreshing of all.
            let run = AssertUnwindSafe(self.run(model, design, afresh, progress)).catch_unwind();
            let outcome =
                run.await.unwrap_or_else(|_| Err(Error::internal("the refresh panicked")));
            let recorded = match &outcome {
                Ok(_) => state.record_refresh(table, Utc::now()).await,
                Err(error) => state.record_failure(table, Utc::now(), &error.message).await,
            };
            if let Err(error) = recorded {
                warn!("cannot record the refresh: {error}");
            }
            if outcome.is_ok()
                && let Err(error) = self.tidy(table).await
            {
                warn!("cannot compact or expire: {error}");
            }
            outcome
        };
        lease.during(Box::pin(work)).await.map(Some)
    }

    /// Publishes one commit after another, until no time is left unbuilt.
    async fn run(
        &self,
        model: &Model,
        design: &Design,
        mut afresh: bool,
        progress: Report<'_>,
    ) -> Result<Refreshed> {
        let mut done = Refreshed::default();
        if let Some(damage) = self.lake.damage(&design.table).await? {
            self.lake.unregister(&design.table).await?;
            done.summary = Some(format!("built again, since its table was damaged ({damage})"));
        }
        let partition_by = partitioning(&self.lake, design).await?;
        loop {
            let (batch_rows, partition_by) = (self.policy.batch_rows, partition_by.clone());
            let recipe =
                DatasetRecipe { model, design, partition_by, batch_rows, afresh, progress };
            let published = self.runner.run(&recipe, &|_| {}).await.map_err(errors::of_run)?;
            let Some(published) = published else { return Ok(done) };
            afresh = false;
            done.added_rows += published.added_rows;
            done.removed_rows += published.removed_rows;
            done.bytes_read += published.bytes_read;
            // The first commit's is the reason for the rest.
            done.summary = done.summary.or(Some(published.summary).filter(|it| !it.is_empty()));
            if Stamp::read(&published.properties).is_ok_and(|stamp| stamp.unbuilt.is_empty()) {
                return Ok(done);
            }
        }
    }
}
