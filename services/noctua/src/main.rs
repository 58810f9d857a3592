//! The Noctua command line, which also embeds every service.

mod cli;
mod commands;
mod demo;
mod failure;
mod output;
mod parameter;
mod prompt;
mod provenance;
mod report;
mod scaffold;
mod setting;
mod target;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::failure::Failure;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    let outcome = noctua_runtime::block_on(|| cli.run())
        .unwrap_or_else(|error| Err(Failure::new(format!("cannot start: {error}"))));
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
