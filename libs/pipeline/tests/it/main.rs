//! Pipelines on a real lake and engine. Expected rows are worked out in Rust, from every input row.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod faults;
mod histories;
mod oracle;
mod patterns;
mod recipes;
mod world;
