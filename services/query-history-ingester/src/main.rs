//! The query-history ingester as a process of its own.

use std::process::ExitCode;

use clap::Parser;
use noctua_query_history_ingester::{DEFAULT_ADDRESS, Ingester};
use noctua_runtime::{Options, Server};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Noctua's query-history ingester: remembers every query
#[derive(Parser)]
#[command(version, mut_arg("listen", |listen| listen.default_value(DEFAULT_ADDRESS)))]
struct Args {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    Args::parse().options.serve_without_model(async |project| {
        let ingester = Ingester::new(project);
        ingester.keep_up().await?;
        Ok(Server::new().with(ingester.service()))
    })
}
