//! Refreshes on a real lake. Each dataset's rows are compared with a plain query on its inputs.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod changes;
mod faults;
mod upkeep;
mod world;
