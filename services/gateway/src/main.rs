//! The gateway as a process of its own.

use std::process::ExitCode;

use clap::Parser;
use noctua_gateway::{DEFAULT_ADDRESS, Peers, Protocols, service};
use noctua_history::Recorder;
use noctua_runtime::{Options, Server};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Noctua's gateway: the service that clients call
#[derive(Parser)]
#[command(version, mut_arg("listen", |listen| listen.default_value(DEFAULT_ADDRESS)))]
struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    protocols: Protocols,
    /// The rewriter's address
    #[arg(long, env = "NOCTUA_REWRITER", value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:7421")]
    rewriter: String,
    /// The source selector's address
    #[arg(long, env = "NOCTUA_SOURCE_SELECTOR", value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:7422")]
    source_selector: String,
    /// The query-history ingester's address
    #[arg(long, env = "NOCTUA_INGESTER", value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:7425")]
    ingester: String,
}

fn main() -> ExitCode {
    let Args { options, protocols, rewriter, source_selector, ingester } = Args::parse();
    options.serve_with_gate(async |project, models, gate| {
        let peers = Peers {
            rewriter: project.link(&rewriter)?,
            source_selector: project.link(&source_selector)?,
        };
        let recorder = Recorder::start(project, project.connect(&ingester)?);
        let lake = project.open_lake().await?;
        let gateway = service(project, models, lake, peers, Some(recorder.clone()))?;
        let server = Server::new().finally(move || recorder.clone().close());
        protocols.add(gateway, server.finally(noctua_lake::chores::finish), gate).await
    })
}
