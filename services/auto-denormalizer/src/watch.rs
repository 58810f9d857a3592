//! Refreshing datasets unasked, when their inputs or the model change.
//!
//! A look at unchanged inputs costs one catalog lookup for each table, however many datasets read it.

use std::collections::HashMap;
use std::time::Duration;

use noctua_lake::{Lake, Position};
use noctua_model::Model;
use noctua_runtime::Models;
use noctua_sql::{TableName, TableSchema};
use tokio::time::Instant;
use tracing::{info, warn};

use crate::designs::{Defined, Designer};
use crate::{Refreshed, Refresher};

/// How often a dataset is visited though no input changed: to repair its table, expire its
/// snapshots, and keep other replicas from retiring it.
const ROUND: Duration = Duration::from_mins(10);

pub(crate) async fn watch(refresher: Refresher, models: Models, every: Duration) {
    // Several visits must fall within the time that another replica would wait to retire a table.
    let round = ROUND.min(refresher.policy.retire_after / 4).max(every);
    let mut watcher = Watcher { refresher, every, round, visits: HashMap::new() };
    let (mut version, mut next_round) = (String::new(), Instant::now());
    loop {
        if let Ok(model) = models.current() {
            if model.version() != version {
                (version, next_round) = (model.version().to_owned(), Instant::now());
                watcher.visits.clear();
            }
            if next_round <= Instant::now() {
                next_round = Instant::now() + round;
                if let Err(error) = watcher.refresher.retire(&model).await {
                    warn!("cannot retire datasets: {error}");
                }
            }
            watcher.look(&model).await;
        }
        tokio::time::sleep(every).await;
    }
}

struct Watcher {
    refresher: Refresher,
    every: Duration,
    round: Duration,
    /// By dataset, under the present model.
    visits: HashMap<String, Visit>,
}

/// The last attempt to refresh a dataset.
struct Visit {
    /// Its inputs, as they were no later than the attempt.
    inputs: Vec<(TableName, Sight)>,
    /// When to try again even if they stay so.
    due: Instant,
    /// How many attempts in a row have failed.
    failures: u32,
}

/// A table's rows and columns. None if it cannot be pinned.
type Sight = Option<(Position, TableSchema)>;

/// The tables seen in one look.
struct Sights<'a> {
    lake: &'a Lake,
    seen: HashMap<TableName, Sight>,
}

impl Sights<'_> {
    async fn of(&mut self, tables: Vec<TableName>) -> Vec<(TableName, Sight)> {
        let mut sights = Vec::new();
        for table in tables {
            if !self.seen.contains_key(&table) {
                let pin = self.lake.pin(&table).await.ok();
                self.seen.insert(table.clone(), pin.map(|pin| (pin.position(), pin.schema)));
            }
            sights.push((table.clone(), self.seen[&table].clone()));
        }
        sights
    }
}

impl Watcher {
    async fn look(&mut self, model: &Model) {
        let lake = self.refresher.lake.clone();
        let mut sights = Sights { lake: &lake, seen: HashMap::new() };
        let datasets = self.refresher.datasets(model).await.unwrap_or_else(|error| {
            warn!("cannot read the registry: {error}");
            model.datasets().map(Defined::Declared).collect()
        });
        for dataset in &datasets {
            let mut failures = 0;
            if let Some(last) = self.visits.get(dataset.name()) {
                let tables = last.inputs.iter().map(|(table, _)| table.clone()).collect();
                if Instant::now() < last.due && sights.of(tables).await == last.inputs {
                    continue;
                }
                failures = last.failures;
            }
            if let Some(visit) = self.visit(model, dataset, &mut sights, failures).await {
                self.visits.insert(dataset.name().to_owned(), visit);
            }
        }
    }

    /// Gives nothing if another replica is at it, which may have started before the last change.
    async fn visit(
        &self,
        model: &Model,
        dataset: &Defined<'_>,
        sights: &mut Sights<'_>,
        failures: u32,
    ) -> Option<Visit> {
        let design = Designer::new(sights.lake, model).design(dataset).await;
        let tables = match &design {
            Ok(design) => design.inputs.iter().map(|input| input.table.clone()).collect(),
            Err(_) => Vec::from_iter(model.tables()),
        };
        let inputs = sights.of(tables).await;
        let outcome = match design {
            Ok(design) => self.refresher.unless_leased(model, &design, false, &|_| {}).await,
            Err(error) => Err(error),
        };
        let (wait, failures) = match outcome.transpose()? {
            Ok(Refreshed { summary, .. }) => {
                summary.inspect(|summary| info!(dataset = dataset.name(), "{summary}"));
                (self.round, 0)
            }
            Err(error) => {
                warn!(dataset = dataset.name(), "cannot refresh: {error}");
                let wait = self.every.saturating_mul(2_u32.saturating_pow(failures));
                (wait.min(self.round), failures.saturating_add(1))
            }
        };
        Some(Visit { inputs, due: Instant::now() + wait, failures })
    }
}
