//! `noctua validate`: every fault of the model, at once.

use std::io::{self, Write};

use clap::Args;
use noctua_api::DuplicateKey;
use noctua_api::v1::ValidateRequest;
use noctua_model::Fault;
use noctua_runtime::Project;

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
        let mut gateway = target.gateway().await?;
        let files = Project::open(target.folder())?.model_files()?;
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
            .map(|fault| Report::fault_in(&fault, &files))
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
