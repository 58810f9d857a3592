//! A dataset as a pipeline.
//!
//! After every commit, the table holds exactly the rows that its lineage's inputs give, at every
//! time but those that its [`Stamp`] calls unbuilt. One plan gets from one such state to the next:
//!
//! - [`stale`] buckets are computed again, from all of their events;
//! - elsewhere, appended events are aggregated on their own, and their rows added;
//! - the first of the unbuilt [`batches`] is built.

mod batches;
mod keys;
mod layout;
mod stale;
mod summary;

use std::time::SystemTime;

use async_trait::async_trait;
use noctua_api::ErrorKind;
use noctua_datasets::{Stamp, Unusable, watermark};
use noctua_lake::{Change, PartitionBy, Pin};
use noctua_model::Model;
use noctua_pipeline::{Bound, Error, Plan, Recipe, Replace, State, Survey, Workspace};
use noctua_rewrite::{Design, Physical, build, design, events};
use noctua_sql::ast::{Expr, Item, Query, Relation, Select};
use noctua_sql::{Grain, Schemas, TableName};
use noctua_time::{METRIC_TIME, TimeSet, Written};

use self::batches::Batches;
pub(crate) use self::layout::partitioning;
pub(crate) use self::summary::describe;
use crate::errors::in_run;
use crate::refresher::{Progress, Report};

type Result<T> = std::result::Result<T, Error>;

pub(crate) struct DatasetRecipe<'a> {
    pub(crate) model: &'a Model,
    pub(crate) design: &'a Design,
    pub(crate) partition_by: PartitionBy,
    pub(crate) batch_rows: u64,
    /// Whether to start from scratch whatever the table holds.
    pub(crate) afresh: bool,
    pub(crate) progress: Report<'a>,
}

#[async_trait]
impl Recipe for DatasetRecipe<'_> {
    fn target(&self) -> &TableName {
        &self.design.table
    }

    fn partition_by(&self) -> PartitionBy {
        self.partition_by.clone()
    }

    /// The table's name is a hash of what it means already.
    fn fingerprint(&self) -> String {
        self.design.table.name.clone()
    }

    fn sources(&self) -> Vec<TableName> {
        self.design.inputs.iter().map(|input| input.table.clone()).collect()
    }

    fn columns(&self, source: &Pin) -> Vec<String> {
        let input = self.design.inputs.iter().find(|input| input.table == source.name);
        input.map(|input| input.columns.clone()).unwrap_or_default()
    }

    async fn plan(&self, survey: &Survey, workspace: &mut Workspace) -> Result<Option<Plan>> {
        let pins = survey.sources.as_slice();
        let schemas = pins.iter().map(|pin| (pin.name.clone(), pin.schema.clone())).collect();
        let mut planner = Planner { recipe: self, pins, schemas, workspace };
        planner.check_design()?;

        let summary = match (&survey.state, &survey.target, Stamp::read(&survey.properties)) {
            (.., Err(newer @ Unusable::Format(_))) => {
                let error = noctua_api::Error::new(ErrorKind::Unsupported, newer.to_string());
                return Err(in_run(error.with_help("upgrade Noctua")));
            }
            (State::Unbuilt, ..) => "built".to_owned(),
            _ if self.afresh => "built again".to_owned(),
            (State::Behind(changes), Some(target), Ok(stamp))
                if !planner.workspace.lake().is_altered(target).await? =>
            {
                let is_whole = survey.is_current() && stamp.unbuilt.is_empty();
                if is_whole && stamp.watermark == planner.watermark().await? {
                    return Ok(None);
                }
                return planner.catch_up(target, changes, stamp.unbuilt).await.map(Some);
            }
            (State::Lost(reason), ..) => format!("built again ({reason})"),
            _ => format!("built again, since {}", Unusable::Foreign),
        };
        planner.check_keys(|_| true).await?;
        let mut plan = Plan { summary, replaces: Replace::Everything, ..Plan::default() };
        let batches = planner.batches().await?;
        planner.build_next(&mut plan, &batches, TimeSet::everything()).await?;
        Ok(Some(plan))
    }
}

/// Makes one plan, from inputs as one survey pinned them.
struct Planner<'a> {
    recipe: &'a DatasetRecipe<'a>,
    pins: &'a [Pin],
    schemas: Schemas,
    workspace: &'a mut Workspace,
}

impl Planner<'_> {
    async fn catch_up(
        &mut self,
        target: &Pin,
        changes: &[Change],
        unbuilt: TimeSet,
    ) -> Result<Plan> {
        let design = self.recipe.design;
        if unbuilt.is_empty() {
            (self.recipe.progress)(Progress::CatchingUp);
        }
        let changes: Vec<_> = changes.iter().filter(|change| !change.is_empty()).collect();
        // The others' keys were checked by the commit that first reflected them.
        self.check_keys(|table| changes.iter().any(|change| change.pin().name == *table)).await?;

        let stale = self.stale(&changes).await?.without(&unbuilt);
        let standing = stale.union(&unbuilt).complement();
        let is_events =
            |change: &&&Change| Some(&change.pin().name) == design.events.table.as_ref();
        let appended = changes.iter().find(is_events).filter(|_| !standing.is_empty());
        let appended_rows = appended.map_or(0, |change| change.appended_counts().rows);
        let summary = summary::of_catching_up(design, appended_rows, &stale, &unbuilt);
        let mut plan = Plan { summary, ..Plan::default() };

        if let Some(change) = appended.filter(|_| appended_rows > 0) {
            plan.rows.push(self.rows(&standing, Some(change.appended()))?.into());
        }
        let mut batches = Batches::default();
        if !stale.is_empty() || !unbuilt.is_empty() {
            batches = self.batches().await?;
        }
        if !stale.is_empty() {
            // In one commit, so that the dataset stays whole, but in queries that each fit in memory.
            for times in batches.split(&stale) {
                plan.rows.push(self.rows(&times, None)?.into());
            }
            let values = layout::values_at(&stale);
            let files = self.workspace.lake().narrow(target, METRIC_TIME, &values).await?;
            plan.rows.push(self.stored(files.clone(), &stale.complement()).into());
            plan.replaces = Replace::Files(Box::new(files));
        }
        self.build_next(&mut plan, &batches, unbuilt).await?;
        Ok(plan)
    }

    /// Adds the first batch of `unbuilt` to the plan, if there is one, and stamps it.
    async fn build_next(&self, plan: &mut Plan, batches: &Batches, unbuilt: TimeSet) -> Result<()> {
        let batch = batches.split(&unbuilt).next().unwrap_or_default();
        if !batch.is_empty() {
            (self.recipe.progress)(batches.progress(&unbuilt));
            plan.rows.push(self.rows(&batch, None)?.into());
        }
        let stamp = Stamp { watermark: self.watermark().await?, unbuilt: unbuilt.without(&batch) };
        plan.properties = stamp.properties();
        Ok(())
    }

    /// The dataset's rows at `times`, from every event or from those in `part` of their table.
    fn rows(&self, times: &TimeSet, part: Option<Pin>) -> Result<Bound> {
        Ok(Bound { sql: self.physical(times)?.sql, pins: self.pins_with(part) })
    }

    fn physical(&self, times: &TimeSet) -> Result<Physical> {
        let DatasetRecipe { model, design, .. } = self.recipe;
        Ok(build(model, &design.contents, times, &self.schemas, self.workspace.dialect())?)
    }

    /// The inputs, with `other` in place of the one of its name.
    fn pins_with(&self, other: Option<Pin>) -> Vec<Pin> {
        let pin =
            |pin: &Pin| other.as_ref().filter(|it| it.name == pin.name).unwrap_or(pin).clone();
        self.pins.iter().map(pin).collect()
    }

    /// The rows that some of the dataset's own files hold at `times`.
    fn stored(&mut self, files: Pin, times: &TimeSet) -> Query {
        let column = |name: &str| Expr::qualified("stored", name);
        let columns = files.schema.columns.iter();
        let items = columns.map(|it| Item::named(column(&it.name), &it.name)).collect();
        let filter = self.recipe.design.events.axis.condition(&column(METRIC_TIME), times);
        let from = Relation::table(&self.workspace.add(files), "stored");
        Select { filter, ..Select::of(items, from) }.into()
    }

    async fn batches(&self) -> Result<Batches> {
        let DatasetRecipe { design, batch_rows, .. } = self.recipe;
        Ok(Batches::of(self.workspace.lake(), design, self.pins, *batch_rows).await?)
    }

    async fn watermark(&self) -> Result<Option<Written>> {
        let DatasetRecipe { model, design, .. } = self.recipe;
        let (name, zone) = (&design.contents.event_source, design.contents.zone);
        // The design's own events leave out a table that is also joined.
        let events = events(model, name, zone, &self.schemas).map_err(|_| columns_changed())?;
        let own = model.source(name).map(|source| source.origin.tables()).unwrap_or_default();
        let pins: Vec<_> =
            self.pins.iter().filter(|pin| own.contains(&pin.name)).cloned().collect();
        Ok(watermark(self.workspace.lake(), &events, &pins, SystemTime::now().into()).await?)
    }

    /// The design came from the tables' columns as they were before the survey.
    fn check_design(&self) -> Result<()> {
        let DatasetRecipe { model, design: expected, .. } = self.recipe;
        match design(model, expected.contents.clone(), &self.schemas) {
            Ok(found) if found == **expected => Ok(()),
            _ => Err(columns_changed()),
        }
    }
}

/// The unit of time that a dataset is recomputed in.
fn bucket(design: &Design) -> Grain {
    design.contents.grain.unwrap_or(Grain::Day)
}

fn columns_changed() -> Error {
    let message = "a table's columns changed during the refresh";
    in_run(noctua_api::Error::new(ErrorKind::Conflict, message).with_help("refresh again"))
}
