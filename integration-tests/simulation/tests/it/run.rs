//! One seed from start to end: steps of history, and queries after each.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::path::Path;

use futures::FutureExt;
use noctua_api::Error;

use crate::check::{Mismatch, Way};
use crate::history::Step;
use crate::model::Dataset;
use crate::query::{Query, Watermark};
use crate::sabotage::Sabotage;
use crate::tally::Tally;
use crate::terms::Term;
use crate::world::World;

const NEW_QUERIES_A_STEP: usize = 2;

pub(crate) struct Failure {
    seed: u64,
    log: Vec<String>,
    pub(crate) cause: Cause,
}

pub(crate) enum Cause {
    Mismatch(Box<Mismatch>),
    Refresh(Error),
    /// Its message has been printed.
    Panic,
}

/// Runs a seed in an empty folder, which is a project afterwards.
pub(crate) fn run(
    seed: u64,
    folder: &Path,
    sabotage: Option<Sabotage>,
    tally: &mut Tally,
) -> Result<(), Failure> {
    tally.seed();
    let running = noctua_runtime::block_on(|| async {
        let mut created = None;
        let live = async {
            created.insert(World::create(seed, folder, sabotage).await).live(seed, tally).await
        };
        let outcome = AssertUnwindSafe(live).catch_unwind().await.unwrap_or(Err(Cause::Panic));
        let log = created.map(|world| world.log).unwrap_or_default();
        outcome.map_err(|cause| Failure { seed, log, cause })
    });
    running.unwrap()
}

impl World {
    async fn live(&mut self, seed: u64, tally: &mut Tally) -> Result<(), Cause> {
        self.refresh(85).await.map_err(Cause::Refresh)?;
        let mut questions = Vec::<(Query, Vec<Way>)>::new();
        for step in self.draw_steps(seed) {
            let logged = self.log.len();
            if self.take(step).await.map_err(Cause::Refresh)? {
                tally.step(step);
            }
            // The last query again, which the result cache has an old answer to.
            let again =
                questions.pop().map(|(query, mut ways)| (query, Vec::from_iter(ways.pop())));
            questions = Vec::from_iter(again);
            if step == Step::Refresh {
                let was_refreshed = |dataset: &&Dataset| {
                    self.log[logged..].iter().any(|line| line.ends_with(&dataset.name))
                };
                questions.extend(self.model.datasets.iter().filter(was_refreshed).map(whole));
            }
            for _ in 0..NEW_QUERIES_A_STEP {
                let query = self.dice.query(&self.model);
                let ways = self.ways(&query);
                questions.push((query, ways));
            }
            for (query, ways) in &questions {
                if let Some(mismatch) = self.check(query, ways, tally).await {
                    return Err(Cause::Mismatch(Box::new(mismatch)));
                }
            }
        }
        Ok(())
    }
}

/// A query of all that a dataset holds, which it must serve once it is refreshed.
fn whole(dataset: &Dataset) -> (Query, Vec<Way>) {
    let time = dataset.grain.map_or(Term::Time, Term::Bucket);
    let query = Query {
        keys: dataset.dimensions.iter().copied().map(Term::Field).chain([time]).collect(),
        subtotals: None,
        measures: dataset.metrics.clone(),
        conditions: Vec::new(),
        zone: dataset.zone,
        watermark: Watermark::Off,
    };
    (query, vec![Way::of(&dataset.name, true)])
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Seed {} failed, after: {}.", self.seed, self.log.join("; "))?;
        match &self.cause {
            Cause::Mismatch(mismatch) => write!(f, "{mismatch}"),
            Cause::Refresh(error) => writeln!(f, "That refresh failed: {error}"),
            Cause::Panic => writeln!(f, "It panicked, as printed above."),
        }
    }
}
