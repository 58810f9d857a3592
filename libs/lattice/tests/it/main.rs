//! Proposals for a made-up shop's sales.

mod choosing;
mod lasting;
mod shop;
