//! Tests that drive Noctua's binaries as users do. They are one executable, to link once.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod binary;
mod capture;
mod cli;
mod denormalizing;
mod docs;
mod history;
mod pipelines;
mod project;
mod queries;
mod refresh;
mod scaffolds;
mod server;
mod services;
mod sources;
