//! One run of a recipe: survey, plan, write, audit, publish.

mod audit;
mod recipe;
mod survey;
mod workspace;

use std::collections::BTreeMap;
use std::sync::Arc;

use noctua_engine::Engine;
use noctua_lake::{Draft, Lake, Lineage, Mode, Precondition, WriteOptions};
use noctua_sql::TableName;

pub(crate) use self::audit::{audit_of, in_audit};
pub use self::recipe::{Bound, Plan, Recipe, Replace, Rows};
pub use self::survey::{State, Survey};
pub use self::workspace::Workspace;
use crate::{Error, Result};

/// A run plans again only when another writer's commit has landed.
const MAX_ATTEMPTS: u32 = 16;

/// What a run is about to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Find what changed, and which rows that affects.
    Plan,
    /// Compute the rows, into files that no reader sees.
    Write,
    /// Check the table as it would be.
    Audit,
    /// Commit the rows and the checkpoint together.
    Publish,
    /// Tag the sources' snapshots, so that expiry leaves the checkpoint usable.
    Retain,
}

/// What a run committed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Published {
    /// The plan's [`summary`](Plan::summary).
    pub summary: String,
    /// The rows written, with any that were only carried over from a removed file.
    pub added_rows: u64,
    /// The rows in the files removed.
    pub removed_rows: u64,
    /// The bytes that its queries read from data files.
    pub bytes_read: u64,
    /// The plan's [`properties`](Plan::properties).
    pub properties: BTreeMap<String, String>,
}

/// Runs recipes. The runtime's threads need [`noctua_sql::STACK_BYTES`] of stack.
#[derive(Clone)]
pub struct Runner {
    lake: Lake,
    engine: Arc<dyn Engine>,
}

impl Runner {
    /// A runner whose `engine` reads the tables of `lake`.
    pub fn new(lake: Lake, engine: Arc<dyn Engine>) -> Self {
        Self { lake, engine }
    }

    /// How the target stands to its sources, from metadata alone.
    pub async fn survey(&self, recipe: &dyn Recipe) -> Result<Survey> {
        Survey::take(&self.lake, recipe).await
    }

    pub(crate) fn workspace(&self, survey: &Survey) -> Workspace {
        Workspace::new(self.lake.clone(), self.engine.clone(), survey)
    }

    /// Publishes the recipe's plan, if it has one, telling `progress` of each step.
    ///
    /// Any number of runs may race, fail or be killed: the target changes in one commit, which
    /// lands only on the snapshot that it was planned from.
    #[tracing::instrument(skip_all, fields(target = %recipe.target()))]
    pub async fn run(
        &self,
        recipe: &dyn Recipe,
        progress: &(dyn Fn(Step) + Sync),
    ) -> Result<Option<Published>> {
        let mut attempts = 1;
        loop {
            progress(Step::Plan);
            let survey = self.survey(recipe).await?;
            match self.attempt(recipe, &survey, progress).await {
                Err(Error::Lake(noctua_lake::Error::Conflict { .. }))
                    if attempts < MAX_ATTEMPTS =>
                {
                    tracing::debug!(attempts, "another writer published first");
                    attempts += 1;
                }
                Err(error) => return Err(error),
                Ok(published) => {
                    // Also with nothing to publish, in case the last run ended before this step.
                    progress(Step::Retain);
                    if published.is_some() || survey.is_current() {
                        self.retain(recipe, &survey).await;
                    }
                    return Ok(published);
                }
            }
        }
    }

    /// Drops a target and deletes its files, and lets its sources' snapshots expire again.
    pub async fn remove(&self, target: &TableName) -> Result<()> {
        let lineage = match self.lake.pin(target).await {
            Err(noctua_lake::Error::NoSuchTable { .. }) => return Ok(()),
            pinned => self.lake.lineage(&pinned?).await?,
        };
        for input in lineage.unwrap_or_default().inputs {
            self.lake.retain(&input.table, input.position.uuid, &owner(target), &[]).await?;
        }
        self.lake.purge(target).await?;
        Ok(())
    }

    async fn attempt(
        &self,
        recipe: &dyn Recipe,
        survey: &Survey,
        progress: &(dyn Fn(Step) + Sync),
    ) -> Result<Option<Published>> {
        let mut workspace = self.workspace(survey);
        let Some(plan) = recipe.plan(survey, &mut workspace).await? else { return Ok(None) };

        progress(Step::Write);
        let mut draft = self.write(recipe, survey, &plan, &workspace).await?;
        draft.set_lineage(&self.lineage(recipe, survey, &plan).await?);

        if let Some(audit) = recipe.audit() {
            progress(Step::Audit);
            audit::check(audit, recipe.target(), &mut draft, &mut workspace).await?;
        }

        progress(Step::Publish);
        let committed = draft.commit().await?;
        Ok(Some(Published {
            summary: plan.summary,
            added_rows: committed.added_rows,
            removed_rows: committed.removed_rows,
            bytes_read: workspace.bytes_read(),
            properties: plan.properties,
        }))
    }

    async fn write(
        &self,
        recipe: &dyn Recipe,
        survey: &Survey,
        plan: &Plan,
        workspace: &Workspace,
    ) -> Result<Draft> {
        let precondition =
            survey.target.clone().map_or(Precondition::Absent, Precondition::Unchanged);
        let mut options = WriteOptions { precondition, ..WriteOptions::default() };
        if matches!(plan.replaces, Replace::Everything) || survey.target.is_none() {
            options.partition_by = recipe.partition_by();
        }
        if matches!(plan.replaces, Replace::Everything) {
            options.mode = Mode::Replace;
        }

        let mut draft = match plan.rows.split_first() {
            Some((first, later)) => {
                workspace.draft(recipe.target(), options, first, later, |_| {}).await?
            }
            None => {
                let target = survey.target.as_ref();
                let target =
                    target.ok_or(noctua_sql::Error::invalid("a new table needs a query"))?;
                self.lake
                    .draft(recipe.target(), options, &self.lake.arrow_schema(target).await?)
                    .await?
            }
        };
        if let Replace::Files(files) = &plan.replaces {
            draft.remove(files).await?;
        }
        Ok(draft)
    }

    async fn lineage(&self, recipe: &dyn Recipe, survey: &Survey, plan: &Plan) -> Result<Lineage> {
        let mut lineage = Lineage { properties: plan.properties.clone(), ..Lineage::default() };
        lineage.properties.insert(survey::FINGERPRINT.to_owned(), recipe.fingerprint());
        for source in &survey.sources {
            lineage.inputs.push(self.lake.input(source, &recipe.columns(source)).await?);
        }
        Ok(lineage)
    }

    /// A source that cannot be tagged, such as one that may only be read, is no reason to fail:
    /// if its history is then expired, the next run sees that.
    async fn retain(&self, recipe: &dyn Recipe, survey: &Survey) {
        let owner = owner(recipe.target());
        for source in &survey.sources {
            let snapshots = source.snapshot_id.as_slice();
            if let Err(error) = self.lake.retain(&source.name, source.uuid, &owner, snapshots).await
            {
                tracing::warn!(source = %source.name, %error, "cannot keep the checkpoint from expiry");
            }
        }
    }
}

/// In whose name a target's checkpoint is tagged in its sources.
fn owner(target: &TableName) -> String {
    format!("pipeline.{target}")
}
