//! `noctua validate`: every fault of the model and the pipelines, at once.

use std::io::{self, Write};

use clap::Args;
use noctua_api::DuplicateKey;
use noctua_api::v1::ValidateRequest;
use noctua_model::{Fault, ModelFile};
use noctua_runtime::Project;

use super::pipeline;
use crate::failure::Failure;
use crate::report::Report;
use crate::target::Target;
use crate::terminal::count;

#[derive(Args)]
pub(crate) struct Validate {
    /// Also read the data, to check that each dimension source's key is unique
    #[arg(long)]
    data: bool,
}

impl Validate {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        let project = Project::open(target.folder())?;
        let (files, is_local) = (project.model_files()?, target.server.is_none());
        let pipelines = pipeline::validate(&project, is_local).await;
        // A project may have pipelines and no model.
        let model = match is_local && files.is_empty() && !matches!(pipelines, Ok(0)) {
            true => Ok(()),
            false => self.check_model(target, &files).await,
        };
        match (model, pipelines) {
            (Ok(()), Ok(0)) => Ok(()),
            (Ok(()), Ok(found)) => {
                Ok(writeln!(io::stdout(), "checked {}", count(found as u64, "pipeline"))?)
            }
            (Err(Failure::Refused(model)), Err(Failure::Refused(pipelines))) => {
                Err(Failure::Refused(model.into_iter().chain(pipelines).collect()))
            }
            (Err(failure), _) | (_, Err(failure)) => Err(failure),
        }
    }

    async fn check_model(&self, target: &Target, files: &[ModelFile]) -> Result<(), Failure> {
        let mut gateway = target.gateway().await?;
        // With no files, the gateway checks the model that it serves.
        let subject = match (files.is_empty(), &target.server, &target.project) {
            (false, ..) => "the model",
            (true, Some(_), None) => "the server's model",
            (true, ..) => {
                let folder = target.folder().join("model");
                let report = Report::new(format!("no YAML files under {}", folder.display()));
                return Err(report.help(Some("`noctua init` writes a model to start from")).into());
            }
        };
        let request = ValidateRequest {
            files: files.iter().cloned().map(Into::into).collect(),
            data: self.data,
        };
        let verdict = gateway.validate(request).await?.into_inner();

        let faults = verdict.faults.into_iter().map(Fault::from);
        let duplicates = noctua_api::all::<_, DuplicateKey>(verdict.duplicate_keys);
        let duplicates = duplicates.into_iter().map(noctua_api::Error::from);
        let mut reports: Vec<_> = faults
            .map(|fault| Report::fault_in(&fault, files))
            .chain(duplicates.map(|error| Report::new(error.message).help(error.help)))
            .collect();
        if !reports.is_empty() {
            reports.push(Report::new(format!(
                "{subject} has {}",
                count(reports.len() as u64, "fault")
            )));
            return Err(Failure::Refused(reports));
        }

        let mut found = vec![
            count(verdict.metrics.into(), "metric"),
            count(verdict.dimensions.into(), "dimension"),
        ];
        found.extend(self.data.then(|| count(verdict.keys_checked.into(), "unique key")));
        Ok(writeln!(io::stdout(), "{subject} is valid: {}", found.join(", "))?)
    }
}
