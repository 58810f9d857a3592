//! Turns what changed into a plan, by the pipeline's pattern.
//!
//! A pipeline's query is written as the full recompute. A pattern runs it with each input standing
//! for fewer rows: the appended ones, those of some keys, or those of some ranges.

mod extent;
mod keys;
mod merge;
mod outputs;
mod range;

use async_trait::async_trait;
use noctua_lake::{Change, PartitionBy, Pin};
use noctua_sql::TableName;
use noctua_sql::ast::{Expr, Query};

use self::outputs::Outputs;
use super::definition::Input;
use super::shape::Mentions;
use super::{Backfill, Pattern, Pipeline};
use crate::{Error, Plan, Recipe, Replace, Result, Runner, Spans, State, Survey, Workspace, tree};

impl Pipeline {
    /// The recipe that processes what changed since the last run, and also any `backfill`.
    pub fn recipe<'a>(&'a self, backfill: Option<&'a Backfill>) -> impl Recipe + 'a {
        Declared { pipeline: self, backfill }
    }

    /// Fails if the query, the audit or a column that it names does not fit the tables. It reads
    /// no rows.
    pub async fn check(&self, runner: &Runner) -> Result<()> {
        let survey = runner.survey(&self.recipe(None)).await?;
        let outputs = Outputs::check(self, &survey.sources, &runner.workspace(&survey)).await;
        outputs.map(drop).map_err(|error| self.placed(error))
    }

    fn placed(&self, error: Error) -> Error {
        match error {
            Error::Sql(error) => Error::Fault(self.place.fault(error.message, error.help)),
            other => other,
        }
    }

    /// The columns of a source that can make a difference to the target.
    fn columns_read(&self, source: &Pin) -> Vec<String> {
        let mut mentions = Mentions::of(&self.sql);
        if let Some(input) = self.input(&source.name) {
            input.key.iter().for_each(|part| mentions.add(part));
            input.range.iter().for_each(|name| mentions.add(&Expr::column(&name.text)));
        }
        let names = source.schema.columns.iter().map(|column| &column.name);
        names.filter(|name| mentions.may_read(name)).cloned().collect()
    }
}

struct Declared<'a> {
    pipeline: &'a Pipeline,
    backfill: Option<&'a Backfill>,
}

#[async_trait]
impl Recipe for Declared<'_> {
    fn target(&self) -> &TableName {
        &self.pipeline.target
    }

    fn partition_by(&self) -> PartitionBy {
        self.pipeline.partition_by.clone()
    }

    fn fingerprint(&self) -> String {
        self.pipeline.fingerprint.clone()
    }

    fn sources(&self) -> Vec<TableName> {
        self.pipeline.sources.iter().cloned().collect()
    }

    fn columns(&self, source: &Pin) -> Vec<String> {
        self.pipeline.columns_read(source)
    }

    fn audit(&self) -> Option<&Query> {
        self.pipeline.audit.as_ref()
    }

    async fn plan(&self, survey: &Survey, workspace: &mut Workspace) -> Result<Option<Plan>> {
        if self.backfill.is_none() && survey.is_current() {
            return Ok(None);
        }
        self.choose(survey, workspace).await.map(Some).map_err(|error| self.pipeline.placed(error))
    }
}

impl Declared<'_> {
    async fn choose(&self, survey: &Survey, workspace: &mut Workspace) -> Result<Plan> {
        let Self { pipeline, backfill } = *self;
        let outputs = Outputs::check(pipeline, &survey.sources, workspace).await?;
        let rebuild = |summary: String| {
            let rows = match pipeline.pattern {
                Pattern::Merge => merge::latest(&outputs, pipeline.sql.clone()),
                _ => pipeline.sql.clone(),
            };
            Ok(Plan {
                summary,
                rows: vec![rows.into()],
                replaces: Replace::Everything,
                ..Plan::default()
            })
        };
        let because = |reason: &str| match backfill {
            None => rebuild(format!("rebuilt, as {reason}")),
            Some(_) => Err(Error::Backfill(format!(
                "every row must be rebuilt, as {reason}; leave out --from and --to"
            ))),
        };

        let backfill = match (backfill, &outputs.range) {
            (None, _) => None,
            (Some(backfill), _) if backfill.is_whole() => return rebuild("rebuilt".to_owned()),
            (Some(backfill), Some(range)) => {
                Some(range::widen(pipeline, range, backfill.spans(range.ty)?))
            }
            (Some(_), None) => {
                let message = "the pipeline has no `range` column to backfill by; name one, or \
                               leave out --from and --to";
                return Err(Error::Backfill(message.to_owned()));
            }
        };
        let (target, changes) = match (&survey.state, &survey.target) {
            (State::Foreign, _) => return Err(Error::Foreign(pipeline.target.clone())),
            (State::Unbuilt, _) | (_, None) => return rebuild("built".to_owned()),
            // A backfill of a part is the user's word that the rest is right under the new one.
            _ if survey.redefined && backfill.is_none() => {
                return because("the definition changed");
            }
            (State::Lost(reason), _) => return because(reason),
            (_, Some(target)) if !outputs.fit(target) => return because("its columns changed"),
            (State::Behind(changes), Some(target)) => (target, changes),
        };

        let mut inputs = Vec::new();
        for change in changes {
            match pipeline.input(&change.pin().name) {
                Some(input) => inputs.push((input, change)),
                None if change.is_empty() => {}
                None => return because(&format!("{} changed", change.pin().name)),
            }
        }
        if backfill.is_none() && changes.iter().all(Change::is_empty) {
            return Ok(unchanged());
        }
        let restated = changes.iter().any(|change| !change.restatements().is_empty());
        let only_appends = !restated && backfill.is_none();
        let mut step =
            Increment { pipeline, outputs: &outputs, target, inputs, backfill, workspace };
        match (pipeline.pattern, &outputs.range) {
            (Pattern::Append, _) if only_appends => {
                let rows = vec![step.on_appended().into()];
                Ok(Plan { summary: "appended".to_owned(), rows, ..Plan::default() })
            }
            (Pattern::Merge, _) if only_appends => step.merge().await,
            (Pattern::Keys, _) if only_appends => step.add_up_or_recompute().await,
            (Pattern::Merge | Pattern::Keys, _) => step.recompute_keys().await,
            (_, Some(range)) => step.recompute_range(range).await,
            (_, None) => because("an input was restated and the pipeline has no `range`"),
        }
    }
}

/// Moves the checkpoint past commits that make no difference, so that they may expire.
fn unchanged() -> Plan {
    Plan { summary: "no row changed".to_owned(), ..Plan::default() }
}

/// The planning of a change that the pattern can narrow.
struct Increment<'a> {
    pipeline: &'a Pipeline,
    outputs: &'a Outputs,
    target: &'a Pin,
    /// Every input, changed or not.
    inputs: Vec<(&'a Input, &'a Change)>,
    /// The part of the range to recompute even if nothing changed.
    backfill: Option<Spans>,
    workspace: &'a mut Workspace,
}

impl Increment<'_> {
    /// The pipeline's query, with each input standing for the rows that `part` gives.
    fn on(&mut self, mut part: impl FnMut(&mut Workspace, &Input, &Change) -> Query) -> Query {
        let parts: Vec<_> = (self.inputs.iter())
            .map(|(input, change)| (&input.table, part(self.workspace, input, change)))
            .collect();
        tree::substitute(&self.pipeline.sql, |table| {
            parts.iter().find(|(input, _)| *input == table).map(|(_, rows)| rows.clone())
        })
    }

    fn on_appended(&mut self) -> Query {
        self.on(|workspace, _, change| workspace.rows(change.appended()))
    }
}
