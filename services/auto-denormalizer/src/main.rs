//! The auto-denormalizer as a process of its own.

use std::process::ExitCode;

use clap::Parser;
use noctua_auto_denormalizer::{DEFAULT_ADDRESS, Denormalizer, keep_up, service};
use noctua_runtime::{Options, Server};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Noctua's auto-denormalizer: chooses and builds precomputed datasets, and keeps them current
#[derive(Parser)]
#[command(version, mut_arg("listen", |listen| listen.default_value(DEFAULT_ADDRESS)))]
struct Args {
    #[command(flatten)]
    options: Options,
    /// The query-history ingester's address
    #[arg(long, env = "NOCTUA_INGESTER", value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:7425")]
    ingester: String,
}

fn main() -> ExitCode {
    let Args { options, ingester } = Args::parse();
    options.serve(async |project, models| {
        let denormalizer = Denormalizer::open(project, project.connect(&ingester)?).await?;
        keep_up(project, &denormalizer, &models);
        Ok(Server::new().with(service(denormalizer, models)).finally(noctua_lake::chores::finish))
    })
}
