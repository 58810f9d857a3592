//! The rewriter as a process of its own.

use std::process::ExitCode;

use clap::Parser;
use noctua_rewriter::DEFAULT_ADDRESS;
use noctua_runtime::{Options, Server};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Noctua's rewriter: turns MinervaSQL into physical SQL
#[derive(Parser)]
#[command(version, mut_arg("listen", |listen| listen.default_value(DEFAULT_ADDRESS)))]
struct Args {
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Args { options } = Args::parse();
    options.serve(async |_, models| Ok(Server::new().with(noctua_rewriter::service(models))))
}
