//! The auto-denormalizer as a process of its own.

use std::process::ExitCode;

use clap::Parser;
use noctua_auto_denormalizer::{DEFAULT_ADDRESS, Refresher, keep_fresh, service};
use noctua_runtime::{Options, Server};

/// Noctua's auto-denormalizer: builds precomputed datasets and keeps them current
#[derive(Parser)]
#[command(version, mut_arg("listen", |listen| listen.default_value(DEFAULT_ADDRESS)))]
struct Args {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    Args::parse().options.serve(async |project, models| {
        let refresher = Refresher::open(project).await?;
        keep_fresh(project, refresher.clone(), models.clone());
        Ok(Server::new().with(service(refresher, models)))
    })
}
