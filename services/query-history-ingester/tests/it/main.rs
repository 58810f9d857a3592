//! The ingester over gRPC. These tests use SQLite alone, or the servers that
//! `NOCTUA_TEST_POSTGRES` and `NOCTUA_TEST_ELASTICSEARCH` name; `integration-tests/check` runs them
//! each way, so every store must give the same answers.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod events;
mod recording;
mod searching;
mod spooling;
mod stores;
mod subscribing;
mod workload;
