//! A project's pipelines and the means to run them, with what the user is told.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressFinish};
use noctua_lake::Lake;
use noctua_model::ModelFile;
use noctua_pipeline::{Backfill, Error, Pipeline, Pipelines, Published, Runner, Step, Unreadable};
use noctua_runtime::Project;

use crate::failure::Failure;
use crate::report::Report;
use crate::terminal::{count, printable};

pub(crate) struct Session {
    project: Project,
    parameters: Vec<(String, String)>,
    files: Vec<ModelFile>,
    pipelines: Pipelines,
    pub(super) lake: Lake,
    pub(super) runner: Runner,
}

impl Session {
    pub(crate) async fn open(
        folder: &Path,
        parameters: Vec<(String, String)>,
    ) -> Result<Self, Failure> {
        let project = Project::open(folder)?;
        let files = project.pipeline_files()?;
        let pipelines = require_some(&project, read(&files, &parameters)?)?;
        let lake = project.open_lake().await?;
        let engine = noctua_engine::open(&project, lake.clone()).map_err(Failure::new)?;
        let runner = Runner::new(lake.clone(), engine);
        Ok(Self { project, parameters, files, pipelines, lake, runner })
    }

    /// Reads the files again if they were edited. If they have faults, the pipelines stay as they
    /// were, and the faults are told once.
    pub(super) fn reload(&mut self) -> Result<(), Failure> {
        let files = self.project.pipeline_files()?;
        if files != self.files {
            self.files = files;
            self.pipelines = require_some(&self.project, read(&self.files, &self.parameters)?)?;
        }
        Ok(())
    }

    /// The pipelines of these names, or all if there are none, in the order in which they run.
    pub(super) fn chosen(&self, names: &[String]) -> Result<Vec<&Pipeline>, Failure> {
        let named = names.iter().map(|name| Ok(&self.named(name)?.name));
        let named: Vec<_> = named.collect::<Result<_, Failure>>()?;
        let all = self.pipelines.all().iter();
        Ok(all.filter(|pipeline| named.is_empty() || named.contains(&&pipeline.name)).collect())
    }

    fn named(&self, name: &str) -> Result<&Pipeline, Failure> {
        self.pipelines.named(name).map_err(|e| Report::new(e.message).help(e.help).into())
    }

    pub(crate) async fn run(&self, names: &[String]) -> Result<(), Failure> {
        self.run_in_order(self.chosen(names)?.into_iter().map(|pipeline| (pipeline, None))).await
    }

    pub(super) async fn backfill(&self, name: &str, backfill: &Backfill) -> Result<(), Failure> {
        let origin = self.named(name)?;
        let downstream = self.pipelines.downstream(origin).into_iter().map(|stage| (stage, None));
        self.run_in_order([(origin, Some(backfill))].into_iter().chain(downstream)).await
    }

    /// What does not fit the tables. A stage is passed over until its upstream is built as defined.
    async fn misfits(&self) -> Vec<Report> {
        let (mut unbuilt, mut reports) = (Vec::<&Pipeline>::new(), Vec::new());
        for pipeline in self.pipelines.all() {
            if !unbuilt.iter().any(|upstream| pipeline.follows(upstream))
                && let Err(error) = pipeline.check(&self.runner).await
            {
                reports.push(self.report(pipeline, error));
            }
            let survey = self.runner.survey(&pipeline.recipe(None)).await;
            if survey.ok().is_none_or(|survey| survey.target.is_none() || survey.redefined) {
                unbuilt.push(pipeline);
            }
        }
        reports
    }

    /// A failure holds back the stages that depend on it, and no others.
    async fn run_in_order(
        &self,
        stages: impl Iterator<Item = (&Pipeline, Option<&Backfill>)>,
    ) -> Result<(), Failure> {
        let (mut held, mut reports) = (Vec::<&Pipeline>::new(), Vec::new());
        for (pipeline, backfill) in stages {
            let outcome = match held.iter().find(|upstream| pipeline.follows(upstream)) {
                Some(upstream) => Err(format!("skipped, as it waits for {}", upstream.name)),
                None => self.run_one(pipeline, backfill).await.map_err(|report| {
                    reports.push(report);
                    "failed".to_owned()
                }),
            };
            held.extend(outcome.is_err().then_some(pipeline));
            let line = outcome.map(|done| done.unwrap_or_else(|| "up to date".to_owned()));
            let (Ok(line) | Err(line)) = line;
            // A reader that has had enough is no reason to leave the other stages behind.
            let _ = writeln!(io::stdout(), "{}: {line}", pipeline.name);
        }
        if reports.is_empty() { Ok(()) } else { Err(Failure::Refused(reports)) }
    }

    /// Runs with a spinner on a terminal, and says what was published, if anything.
    pub(super) async fn run_one(
        &self,
        pipeline: &Pipeline,
        backfill: Option<&Backfill>,
    ) -> Result<Option<String>, Report> {
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        spinner.enable_steady_tick(Duration::from_millis(100));
        let progress = |step| {
            let doing = match step {
                Step::Plan => "planning",
                Step::Write => "writing",
                Step::Audit => "auditing",
                Step::Publish | Step::Retain => "publishing",
            };
            spinner.set_message(format!("{}: {doing}", pipeline.name));
        };
        match self.runner.run(&pipeline.recipe(backfill), &progress).await {
            Ok(published) => Ok(published.map(|published| describe(pipeline, &published))),
            Err(error) => Err(self.report(pipeline, error)),
        }
    }

    fn report(&self, pipeline: &Pipeline, error: Error) -> Report {
        let name = &pipeline.name;
        let help = match &error {
            Error::Fault(fault) => return Report::fault_in(fault, &self.files),
            Error::Sql(error) | Error::BadAudit(error) => error.help.clone(),
            Error::Audit { .. } => Some("repair the input or the query, and run again".to_owned()),
            Error::Foreign(_) => Some(format!(
                "choose another target, or replace those rows with `noctua pipeline backfill {name}`"
            )),
            _ => None,
        };
        Report::new(format!("{name}: {error}")).help(help)
    }
}

/// How many pipelines the project has, or their faults. With `on_tables`, those too that show only
/// against its lake.
pub(crate) async fn validate(project: &Project, on_tables: bool) -> Result<usize, Failure> {
    let files = project.pipeline_files()?;
    let pipelines = read(&files, &[])?.all().len();
    if on_tables && pipelines > 0 {
        let reports = Session::open(project.folder(), Vec::new()).await?.misfits().await;
        if !reports.is_empty() {
            return Err(Failure::Refused(reports));
        }
    }
    Ok(pipelines)
}

fn read(files: &[ModelFile], parameters: &[(String, String)]) -> Result<Pipelines, Failure> {
    noctua_pipeline::read(files, parameters).map_err(|error| match error {
        Unreadable::Parameter(error) => Report::new(error.message).help(error.help).into(),
        Unreadable::Faults(faults) => {
            Failure::Refused(faults.iter().map(|fault| Report::fault_in(fault, files)).collect())
        }
    })
}

fn require_some(project: &Project, pipelines: Pipelines) -> Result<Pipelines, Failure> {
    if pipelines.all().is_empty() {
        let report = Report::new(format!("no pipelines in {}", project.folder().display()));
        return Err(report.help(Some("declare them in YAML files under pipelines/")).into());
    }
    Ok(pipelines)
}

fn describe(pipeline: &Pipeline, published: &Published) -> String {
    let Published { summary, added_rows, removed_rows, .. } = published;
    let mut line = format!("{summary}; wrote {} to {}", count(*added_rows, "row"), pipeline.target);
    if *removed_rows > 0 {
        line += &format!(", in place of {}", HumanCount(*removed_rows));
    }
    printable(&line)
}
