//! Incremental capture as a process of its own.

use std::process::ExitCode;

use clap::Parser;
use noctua_incremental_capture::{DEFAULT_ADDRESS, service};
use noctua_runtime::{Options, Server};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Noctua's incremental capture: tells consumers what changed in Iceberg tables
#[derive(Parser)]
#[command(version, mut_arg("listen", |listen| listen.default_value(DEFAULT_ADDRESS)))]
struct Args {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    Args::parse().options.serve_without_model(async |project| {
        Ok(Server::new().with(service(project.open_lake().await?, project.open_state().await?)))
    })
}
