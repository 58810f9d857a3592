//! The commands, and which code runs each.

use std::io::{self, Write};

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use noctua_runtime::telemetry::Telemetry;

use crate::commands::{
    capture, denormalize, explain, history, import, init, list, load, mcp, pipeline, query,
    refresh, up, validate,
};
use crate::demo;
use crate::failure::Failure;
use crate::target::Target;

const LOG: &str = "warn";

/// A semantic layer on Apache Iceberg: define metrics once, and query them with SQL
#[derive(Parser)]
#[command(name = "noctua", version, after_help = "New here? Run `noctua demo`.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Command {
    /// Make an example project in ./noctua-demo, and walk through queries on it
    Demo {
        /// Leave out the last step, which times queries on a larger table
        #[arg(long)]
        quick: bool,
    },
    /// Start a project, with a small model and data to try it on
    Init,
    /// Load CSV or Parquet files into an Iceberg table, in one commit
    Load(load::Load),
    /// Write a model from another tool's
    #[command(subcommand)]
    Import(import::Import),
    /// Check the model and the pipelines against the tables, and report every fault
    Validate(validate::Validate),
    /// List the model's metrics, dimensions or datasets
    List(list::List),
    /// Run a query, or open a prompt
    Query(query::Query),
    /// Show the SQL that a query becomes, and what it reads
    Explain(explain::Explain),
    /// Show past queries, or follow new ones
    History(history::History),
    /// Build rollups and dimension sets, or bring them up to date
    Refresh(refresh::Refresh),
    /// Show the datasets that recent queries would repay, or build them
    Denormalize(denormalize::Denormalize),
    /// Hand a job only what changed in tables since it last succeeded
    #[command(subcommand)]
    Capture(capture::Capture),
    /// Keep tables up to date by processing only what changed in their inputs
    #[command(subcommand)]
    Pipeline(pipeline::Command),
    /// Serve the project over gRPC, from one process
    Up(up::Up),
    /// Serve tools for data agents, by the Model Context Protocol
    Mcp(mcp::Mcp),
    /// Print the JSON Schema of a model file
    Schema,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Cli {
    pub(crate) async fn run(self) -> Result<(), Failure> {
        let serves = matches!(
            self.command,
            Command::Up(_)
                | Command::Mcp(_)
                | Command::Pipeline(pipeline::Command::Run { watch: true, .. })
        );
        let telemetry = serves.then(|| Telemetry::start("noctua", LOG)).transpose()?;
        if !serves {
            noctua_runtime::init_logging(LOG);
        }
        let outcome = self.command.run(&self.target).await;
        self.target.close().await;
        noctua_lake::chores::finish().await;
        if let Some(telemetry) = telemetry {
            telemetry.finish().await;
        }
        outcome.map_err(|failure| failure.blame(self.target.server.as_deref()))
    }
}

impl Command {
    async fn run(self, target: &Target) -> Result<(), Failure> {
        match self {
            Self::Demo { quick } => demo::run(target, quick).await,
            Self::Init => init::run(target),
            Self::Load(load) => load.run(target).await,
            Self::Import(import) => import.run(target),
            Self::Validate(validate) => validate.run(target).await,
            Self::List(list) => list.run(target).await,
            Self::Query(query) => query.run(target).await,
            Self::Explain(explain) => explain.run(target).await,
            Self::History(history) => history.run(target).await,
            Self::Refresh(refresh) => refresh.run(target).await,
            Self::Denormalize(denormalize) => denormalize.run(target).await,
            Self::Capture(capture) => capture.run(target).await,
            Self::Pipeline(pipeline) => pipeline.run(target).await,
            Self::Up(up) => up.run(target).await,
            Self::Mcp(mcp) => mcp.run(target).await,
            Self::Schema => {
                Ok(writeln!(io::stdout(), "{}", noctua_model::json_schema().trim_end())?)
            }
            Self::Completions { shell } => {
                // The generator panics if a write fails, so it must not be handed a pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "noctua", &mut script);
                Ok(io::stdout().write_all(&script)?)
            }
        }
    }
}
