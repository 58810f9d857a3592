//! The source selector as a process of its own.

use std::process::ExitCode;

use clap::Parser;
use noctua_runtime::{Options, Server};
use noctua_source_selector::{DEFAULT_ADDRESS, service};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Noctua's source selector: pins snapshots and chooses what a query reads
#[derive(Parser)]
#[command(version, mut_arg("listen", |listen| listen.default_value(DEFAULT_ADDRESS)))]
struct Args {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    Args::parse().options.serve(async |project, models| {
        Ok(Server::new().with(service(project, models, project.open_lake().await?)))
    })
}
