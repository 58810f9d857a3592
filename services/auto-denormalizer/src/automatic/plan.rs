//! What to build, keep and retire.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use noctua_api::{Error, ErrorKind};
use noctua_lattice::{Demand, Existing, Proposal, Size, Standing, propose};
use noctua_model::Model;
use noctua_rewrite::Design;
use noctua_runtime::compute;
use noctua_selection::Shape;
use noctua_sql::TableName;
use noctua_state::registry::{Forecast, Stage};
use tracing::{instrument, warn};

use super::statistics::{Census, Counted};
use super::workload::{Asked, Spent, Workload, horizon};
use super::{Automatic, Denormalizer};
use crate::designs::{Defined, Designer, validity};
use crate::upkeep::ago;
use crate::{Refresher, Result};

/// How long a failed build is not tried again, unless the grace period is shorter.
const RETRY: Duration = Duration::from_hours(24);

pub(crate) struct Plan {
    pub(crate) budget: u64,
    /// How many recent scans a dataset could have helped.
    pub(crate) scans: u64,
    /// The chosen datasets, the best first, and then the rest.
    pub(crate) decisions: Vec<Decision>,
    /// The entries of datasets that were given up long enough ago to be tried again.
    pub(super) lapsed: Vec<String>,
}

pub(crate) struct Decision {
    pub(crate) dataset: Automatic,
    pub(crate) action: Action,
    /// The shapes that it serves best, each with its recent scans, the most first.
    pub(crate) serves: Vec<(Shape, u64)>,
    /// What it has served.
    pub(crate) served: Spent,
    /// Why it could not be built.
    pub(crate) failure: Option<Error>,
}

pub(crate) enum Action {
    Build,
    Keep,
    /// It is not chosen, and stays while it is used and there is room.
    Spare,
    Retire(Cause),
}

pub(crate) enum Cause {
    Unused,
    /// Unused, though by its contents it should have served.
    Futile,
    Displaced,
    Unfinished,
    Declared,
    Invalid(String),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unused | Self::Futile => {
                f.write_str("no query used it within `denormalize.grace`")
            }
            Self::Displaced => f.write_str("the budget has no room for it beside better ones"),
            Self::Unfinished => {
                f.write_str("its build was interrupted, and it is no longer wanted")
            }
            Self::Declared => f.write_str("the model now declares it"),
            Self::Invalid(fault) => write!(f, "it no longer fits the model: {fault}"),
        }
    }
}

impl Plan {
    /// The bytes of the chosen datasets that are built.
    pub(super) fn taken(&self) -> u64 {
        let is_built = |it: &&Decision| {
            matches!(it.action, Action::Build | Action::Keep) && it.dataset.stage == Stage::Ready
        };
        self.decisions.iter().filter(is_built).map(|it| it.dataset.size.bytes).sum()
    }

    /// Retires the spare datasets that the chosen leave no room for, the least used first.
    pub(super) fn make_room(&mut self) {
        let mut room = self.budget;
        for Decision { dataset, action, failure, .. } in &mut self.decisions {
            match action {
                Action::Spare if dataset.size.bytes > room => {
                    *action = Action::Retire(Cause::Displaced)
                }
                Action::Retire(_) => {}
                _ if failure.is_some() => {}
                _ => room = room.saturating_sub(dataset.size.bytes),
            }
        }
    }
}

/// The datasets that there are.
#[derive(Default)]
struct Stock {
    existing: Vec<Existing>,
    declared: HashSet<TableName>,
    /// The automatic ones that may stay, by their places among the existing.
    automatic: BTreeMap<usize, Automatic>,
    /// Those that may not.
    misfits: Vec<(Automatic, Cause)>,
    lapsed: Vec<String>,
}

impl Denormalizer {
    /// What [`apply`](Self::apply) would do, if every estimate were right.
    pub(crate) async fn propose(&self, model: &Model, budget: u64) -> Result<Plan> {
        let mut plan = self.plan(model, budget, &self.workload().await?).await?;
        plan.make_room();
        Ok(plan)
    }

    pub(super) async fn workload(&self) -> Result<Workload> {
        Workload::read(self.history.clone(), &self.config, SystemTime::now()).await
    }

    #[instrument(skip_all)]
    pub(super) async fn plan(
        &self,
        model: &Model,
        budget: u64,
        workload: &Workload,
    ) -> Result<Plan> {
        let mut designer = Designer::new(&self.refresher.lake, model);
        let mut stock = self.stock(model, &mut designer).await?;
        let (asked, proposals) = self.choose(model, budget, workload, stock.existing).await?;

        let decide = |dataset: Automatic, action, serves| {
            let served = workload.uses.get(&dataset.name).map(|it| it.spent).unwrap_or_default();
            Decision { dataset, action, serves, served, failure: None }
        };
        let lately = ago(self.config.grace);
        let is_unused = |dataset: &Automatic| {
            let used = workload.uses.get(&dataset.name).and_then(|it| it.last);
            dataset.since <= lately && used.is_none_or(|last| DateTime::<Utc>::from(last) <= lately)
        };
        let mut decisions = Vec::new();
        for proposal in proposals {
            let served = || proposal.serves.iter().map(|&at| asked[at]);
            let mut serves: Vec<_> = served().map(|it| (it.shape.clone(), it.scans)).collect();
            serves.sort_by_key(|(_, scans)| Reverse(*scans));
            let (dataset, action) =
                match proposal.existing.and_then(|at| stock.automatic.remove(&at)) {
                    Some(dataset) if dataset.stage == Stage::Building => (dataset, Action::Build),
                    Some(dataset) if !is_unused(&dataset) => (dataset, Action::Keep),
                    Some(dataset) if serves.is_empty() => (dataset, Action::Retire(Cause::Unused)),
                    Some(dataset) => (dataset, Action::Retire(Cause::Futile)),
                    None => {
                        let design = designer.if_valid(&proposal.contents).await?;
                        let Some(design) = design.filter(|it| !stock.declared.contains(&it.table))
                        else {
                            continue;
                        };
                        (
                            Automatic::new(&design, proposal.size, forecast(&proposal, served())),
                            Action::Build,
                        )
                    }
                };
            decisions.push(decide(dataset, action, serves));
        }

        let mut rest = Vec::new();
        for dataset in stock.automatic.into_values() {
            let action = match dataset.stage {
                Stage::Building => Action::Retire(Cause::Unfinished),
                _ if is_unused(&dataset) => Action::Retire(Cause::Unused),
                _ => Action::Spare,
            };
            rest.push(decide(dataset, action, Vec::new()));
        }
        rest.sort_by_key(|decision| Reverse(decision.served.scans));
        let retire = |(dataset, cause)| decide(dataset, Action::Retire(cause), Vec::new());
        decisions.extend(rest.into_iter().chain(stock.misfits.into_iter().map(retire)));
        let scans = asked.iter().map(|it| it.scans).sum();
        Ok(Plan { budget, scans, decisions, lapsed: stock.lapsed })
    }

    /// The datasets that should exist, and what was asked in each demand that they number.
    async fn choose<'w>(
        &self,
        model: &Model,
        budget: u64,
        workload: &'w Workload,
        existing: Vec<Existing>,
    ) -> Result<(Vec<&'w Asked>, Vec<Proposal>)> {
        let mut by_source = BTreeMap::<_, Vec<_>>::new();
        for asked in &workload.asked {
            by_source.entry(asked.shape.event_source.as_str()).or_default().push(asked);
        }
        let (mut asked, mut demands) = (Vec::new(), Vec::<Demand>::new());
        let (mut statistics, mut samples) = (BTreeMap::new(), self.samples.lock().await);
        samples.renew(model);
        for (source, own) in by_source {
            match self.census(model, source).take(own, &mut samples).await {
                Ok(None) => {}
                Ok(Some(Counted { statistics: found, asked: own, demands: more })) => {
                    statistics.insert(source.to_owned(), found);
                    asked.extend(own);
                    demands.extend(more);
                }
                // Its datasets would seem worthless, and lose their room to others.
                Err(error) if error.kind == ErrorKind::Unavailable => return Err(error),
                Err(error) => warn!("cannot sample `{source}`, so it gets no new dataset: {error}"),
            }
        }
        Ok((asked, compute(move || propose(&demands, &statistics, &existing, budget)).await?))
    }

    pub(super) fn census<'a>(&'a self, model: &'a Model, source: &'a str) -> Census<'a> {
        Census { refresher: &self.refresher, model, source, since: ago(horizon(&self.config)) }
    }

    async fn stock(&self, model: &Model, designer: &mut Designer<'_>) -> Result<Stock> {
        let (refresher, mut stock) = (&self.refresher, Stock::default());
        let existing = |design: Design, size, standing| Existing {
            contents: design.contents,
            is_zone_bound: design.is_zone_bound,
            size,
            standing,
        };
        for dataset in model.datasets() {
            let Ok(design) = validity(designer.design(&Defined::Declared(dataset)).await)? else {
                continue;
            };
            stock.declared.insert(design.table.clone());
            let size = refresher.size(&design.table).await?;
            stock.existing.extend(size.map(|size| existing(design, size, Standing::Declared)));
        }
        for mut dataset in refresher.registry().await? {
            let (standing, remembered) = match dataset.stage {
                Stage::Building | Stage::Ready => (Standing::Automatic, None),
                Stage::Outgrown => (Standing::Outgrown, Some(self.config.grace)),
                Stage::Unused => (Standing::Barred, Some(self.config.grace)),
                Stage::Failed => (Standing::Barred, Some(self.config.grace.min(RETRY))),
            };
            match (validity(designer.of_contents(&dataset.contents).await)?, remembered) {
                (Ok(design), Some(time)) if dataset.since > ago(time) => {
                    stock.existing.push(existing(design, dataset.size, standing));
                }
                (_, Some(_)) => stock.lapsed.push(dataset.name),
                (Err(fault), None) => stock.misfits.push((dataset, Cause::Invalid(fault.message))),
                (Ok(design), None)
                    if stock.declared.contains(&design.table)
                        || model.dataset(&dataset.name).is_some() =>
                {
                    stock.misfits.push((dataset, Cause::Declared));
                }
                (Ok(design), None) => {
                    if dataset.stage == Stage::Ready {
                        dataset.size = refresher.size(&design.table).await?.unwrap_or(dataset.size);
                    }
                    stock.existing.push(existing(design, dataset.size, standing));
                    stock.automatic.insert(stock.existing.len() - 1, dataset);
                }
            }
        }
        Ok(stock)
    }
}

impl Refresher {
    /// The size of a dataset's table, if it has one that can be read.
    pub(super) async fn size(&self, table: &TableName) -> Result<Option<Size>> {
        if self.lake.damage(table).await?.is_some() {
            return Ok(None);
        }
        let Some(pin) = self.lake.pin_exact(table).await? else { return Ok(None) };
        let counts = self.lake.counts(&pin).await?;
        Ok(Some(Size { rows: counts.rows, bytes: counts.bytes }))
    }
}

fn forecast<'w>(proposal: &Proposal, served: impl Iterator<Item = &'w Asked>) -> Forecast {
    let mut before = Spent::default();
    served.for_each(|asked| before += asked.spent);
    let scans = before.scans.max(1) as f64;
    Forecast {
        saving: proposal.saving / proposal.work.max(1.0),
        former_seconds: before.seconds / scans,
        former_bytes: before.bytes / scans,
    }
}
