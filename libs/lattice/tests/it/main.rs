//! Proposals for a made-up shop's sales.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod choosing;
mod lasting;
mod shop;
