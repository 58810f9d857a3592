//! The parser and the printer, through their public interface.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod limits;
mod parsing;
mod round_trip;

/// Runs `test` with the stack that the crate asks for.
fn with_stack(test: fn()) {
    let thread = std::thread::Builder::new().stack_size(noctua_sql::STACK_BYTES);
    thread.spawn(test).unwrap().join().unwrap();
}
