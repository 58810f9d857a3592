//! Carrying a plan out.
//!
//! A dataset is registered before its build, so that a crash leaves work that the next round goes on
//! with, and is made ready after it. What it displaces goes only then, so a failure loses nothing.

use bytesize::ByteSize;
use noctua_api::{Error, ErrorKind};
use noctua_lattice::Size;
use noctua_model::Model;
use noctua_rewrite::Design;
use noctua_state::registry::Stage;
use tokio::sync::watch;
use tracing::info;

use super::plan::Cause;
use super::workload::Workload;
use super::{Action, Automatic, Decision, Denormalizer, Plan};
use crate::designs::Designer;
use crate::lease::Lease;
use crate::refresher::LEASE_POLL;
use crate::{Progress, Result};

const LEASE: &str = "automatic datasets";

/// A build that is given up teaches something, so the round plans again, up to this many times in all.
const ATTEMPTS: u32 = 3;

/// Is told each step of a build, with the dataset's name. Waiting for another round has none.
type Report<'a> = &'a (dyn Fn(&str, Progress) + Sync);

impl Denormalizer {
    /// Plans, builds and retires. If another process is at that, this waits its turn.
    pub(crate) async fn apply(
        &self,
        model: &Model,
        budget: u64,
        report: Report<'_>,
    ) -> Result<Plan> {
        let mut is_waiting = false;
        loop {
            if let Some(plan) = self.apply_unless_leased(model, budget, report).await? {
                return Ok(plan);
            }
            if !std::mem::replace(&mut is_waiting, true) {
                report("", Progress::Waiting);
            }
            tokio::time::sleep(LEASE_POLL).await;
        }
    }

    pub(super) async fn apply_unless_leased(
        &self,
        model: &Model,
        budget: u64,
        report: Report<'_>,
    ) -> Result<Option<Plan>> {
        let (state, term) = (&self.refresher.state, self.refresher.policy.lease);
        let Some(lease) = Lease::named(state, LEASE.to_owned(), term).await? else {
            return Ok(None);
        };
        lease.during(Box::pin(self.round(model, budget, report))).await.map(Some)
    }

    async fn round(&self, model: &Model, budget: u64, report: Report<'_>) -> Result<Plan> {
        let workload = self.workload().await?;
        let (mut tried, mut attempts) = (Vec::<Decision>::new(), 1);
        let mut plan = loop {
            let mut plan = self.plan(model, budget, &workload).await?;
            for name in &plan.lapsed {
                self.refresher.state.unregister(name).await?;
            }
            self.build_all(model, &mut plan, &workload, report).await?;
            let is_given_up =
                |it: &Decision| matches!(it.dataset.stage, Stage::Outgrown | Stage::Failed);
            if attempts == ATTEMPTS || !plan.decisions.iter().any(is_given_up) {
                break plan;
            }
            tried
                .extend(plan.decisions.into_iter().filter(|it| matches!(it.action, Action::Build)));
            attempts += 1;
        };
        plan.make_room();
        for Decision { dataset, action, .. } in &mut plan.decisions {
            let Action::Retire(cause) = action else { continue };
            match cause {
                Cause::Futile => self.refresher.register(dataset, Stage::Unused).await?,
                _ => self.refresher.state.unregister(&dataset.name).await?,
            }
            info!(dataset = dataset.name, "retired: {cause}");
        }
        // To the caller, what an earlier attempt built is built, and not merely kept.
        plan.decisions.retain(|later| {
            !matches!(later.action, Action::Keep | Action::Spare)
                || tried.iter().all(|earlier| earlier.dataset.name != later.dataset.name)
        });
        plan.decisions.splice(..0, tried);
        Ok(plan)
    }

    async fn build_all(
        &self,
        model: &Model,
        plan: &mut Plan,
        workload: &Workload,
        report: Report<'_>,
    ) -> Result<()> {
        for at in 0..plan.decisions.len() {
            let room = plan.budget.saturating_sub(plan.taken());
            let Decision { dataset, action: Action::Build, failure, .. } = &mut plan.decisions[at]
            else {
                continue;
            };
            self.refresher.register(dataset, Stage::Building).await?;
            let Err(error) = self.build(model, dataset, room, report).await else {
                let (size, saving) =
                    (ByteSize(dataset.size.bytes), 100.0 * dataset.forecast.saving);
                info!(dataset = dataset.name, "built in {size}, to save {saving:.0}% of the work");
                continue;
            };
            let is_passing = matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Conflict);
            if dataset.stage == Stage::Building && !is_passing {
                self.refresher.register(dataset, Stage::Failed).await?;
            }
            if error.kind == ErrorKind::Execution {
                let source = &dataset.contents.event_source;
                let asked: Vec<_> =
                    workload.asked.iter().filter(|it| it.shape.event_source == *source).collect();
                self.census(model, source).blame(&asked, &mut *self.samples.lock().await).await?;
            }
            *failure = Some(error);
        }
        Ok(())
    }

    /// Builds a dataset and makes it ready, unless it comes to more than `room` bytes.
    async fn build(
        &self,
        model: &Model,
        dataset: &mut Automatic,
        room: u64,
        report: Report<'_>,
    ) -> Result<()> {
        let refresher = &self.refresher;
        let design = Designer::new(&refresher.lake, model).of_contents(&dataset.contents).await?;
        let (steps, begun) = watch::channel(Progress::Waiting);
        let progress = |step| {
            report(&dataset.name, step);
            steps.send_replace(step);
        };
        let size = tokio::select! {
            built = refresher.in_turn(model, &design, false, &progress) => {
                built?;
                refresher.size(&design.table).await?.unwrap_or_default()
            }
            projected = self.outgrown(&design, room, begun) => projected?,
        };
        dataset.size = size;
        if size.bytes <= room {
            return refresher.register(dataset, Stage::Ready).await;
        }
        refresher.register(dataset, Stage::Outgrown).await?;
        refresher.discard(&design.table).await?;
        let message =
            format!("its build was stopped, on passing the {} left of the budget", ByteSize(room));
        Err(Error::new(ErrorKind::Limit, message).with_help("raise `denormalize.budget`"))
    }

    /// Ends only if the batches that a build has committed pass `room`, with the size that it would
    /// have come to.
    async fn outgrown(
        &self,
        design: &Design,
        room: u64,
        mut steps: watch::Receiver<Progress>,
    ) -> Result<Size> {
        loop {
            steps.changed().await.map_err(Error::internal)?;
            let Progress::Building { done: done @ 1.., total } = *steps.borrow_and_update() else {
                continue;
            };
            let so_far = self.refresher.size(&design.table).await?;
            if let Some(Size { rows, bytes }) = so_far.filter(|size| size.bytes > room) {
                let whole =
                    |part: u64| (part as f64 * (total as f64 / done as f64).max(1.0)) as u64;
                return Ok(Size { rows: whole(rows), bytes: whole(bytes) });
            }
        }
    }
}
