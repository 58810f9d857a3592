//! The gateway as a process of its own.

use std::process::ExitCode;

use clap::Parser;
use noctua_gateway::{DEFAULT_ADDRESS, Peers, service};
use noctua_runtime::{Options, Server, connect};

/// Noctua's gateway: the service that clients call
#[derive(Parser)]
#[command(version, mut_arg("listen", |listen| listen.default_value(DEFAULT_ADDRESS)))]
struct Args {
    #[command(flatten)]
    options: Options,
    /// The rewriter's address
    #[arg(long, env = "NOCTUA_REWRITER", value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:7421")]
    rewriter: String,
    /// The source selector's address
    #[arg(long, env = "NOCTUA_SOURCE_SELECTOR", value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:7422")]
    source_selector: String,
}

fn main() -> ExitCode {
    let Args { options, rewriter, source_selector } = Args::parse();
    options.serve(async |project, models| {
        let peers =
            Peers { rewriter: connect(&rewriter)?, source_selector: connect(&source_selector)? };
        Ok(Server::new().with(service(project, models, project.open_lake().await?, peers)?))
    })
}
