//! `noctua pipeline`: runs the project's pipelines, straight on its lake.

mod session;
mod status;
mod watch;

use clap::{Args, Subcommand};
use noctua_pipeline::Backfill;

pub(crate) use self::session::{Session, validate};
use crate::failure::Failure;
use crate::output::Format;
use crate::target::Target;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Process what changed since the last run
    Run {
        /// The pipelines to run, each after those that feed it [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Keep going, and run each pipeline on its schedule or when an input changes
        #[arg(long)]
        watch: bool,
        #[command(flatten)]
        parameters: Parameters,
    },
    /// Show what each pipeline has yet to process
    Status {
        /// The pipelines to show [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// How to write the list
        #[arg(long, value_enum, default_value_t, ignore_case = true)]
        format: Format,
    },
    /// Recompute all or a range of a pipeline's target, then what that changes downstream
    Backfill {
        /// The pipeline
        name: String,
        /// The first date, time or number of its `range` column to recompute
        #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
        from: Option<String>,
        /// The one to stop before
        #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
        to: Option<String>,
        #[command(flatten)]
        parameters: Parameters,
    },
}

#[derive(Args)]
pub(crate) struct Parameters {
    /// A value for $NAME in the rows that this command computes; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    values: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

impl Command {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        target.require_local("pipeline")?;
        let mut stop_asked = noctua_runtime::stop_signals()
            .map_err(|error| Failure::new(format!("cannot catch signals: {error}")))?;
        let watches = matches!(self, Self::Run { watch: true, .. });
        // Dropping a run deletes its unpublished files, which being killed by the signal would not.
        tokio::select! {
            outcome = self.dispatch(target) => outcome,
            () = stop_asked() => match watches {
                true => Ok(()),
                false => Err(Failure::new("interrupted; the next run takes up what is left")),
            },
        }
    }

    async fn dispatch(self, target: &Target) -> Result<(), Failure> {
        let folder = target.folder();
        match self {
            Self::Run { names, watch, parameters } => {
                let session = Session::open(folder, parameters.values).await?;
                if watch { watch::run(session, &names).await } else { session.run(&names).await }
            }
            Self::Status { names, format } => {
                status::show(&Session::open(folder, Vec::new()).await?, &names, format).await
            }
            Self::Backfill { name, from, to, parameters } => {
                let session = Session::open(folder, parameters.values).await?;
                session.backfill(&name, &Backfill { from, to }).await
            }
        }
    }
}
