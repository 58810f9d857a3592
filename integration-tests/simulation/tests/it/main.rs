//! A seeded simulation of Noctua's promise: an answer never depends on which dataset served it.
//!
//! Each seed draws a model, a history of its tables and datasets, and queries (`draw`, `history`).
//! The real `services` answer each query from every source that can, and `check` compares each
//! answer with the `oracle`'s. docs/simulation.md says how to run it.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod check;
mod draw;
mod history;
mod lake;
mod measure;
mod model;
mod oracle;
mod query;
mod refreshers;
mod run;
mod sabotage;
mod services;
mod tally;
mod terms;
mod value;
mod world;

use std::ops::Range;
use std::sync::Mutex;
use std::{env, thread};

use tempfile::TempDir;

use crate::check::Fault;
use crate::run::{Cause, run};
use crate::sabotage::Sabotage;
use crate::tally::Tally;

/// Few enough for every run of the tests, and enough for every kind of source and of step.
const SEEDS: Range<u64> = 0..4;

/// Those that `SIMULATION_SEEDS` names, as `7` or `100..200`.
fn seeds() -> Range<u64> {
    let Ok(text) = env::var("SIMULATION_SEEDS") else { return SEEDS };
    let number = |text: &str| text.parse().expect("SIMULATION_SEEDS is such as 7 or 100..200");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn every_source_agrees_with_the_oracle() {
    let (waiting, results) = (Mutex::new(seeds()), Mutex::new((Tally::default(), Vec::new())));
    let next = || waiting.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next() {
            let mut own = Tally::default();
            let has_passed = passes(seed, &mut own);
            let (tally, failed) = &mut *results.lock().unwrap();
            tally.include(own);
            failed.extend((!has_passed).then_some(seed));
        }
    };
    let cores = thread::available_parallelism().unwrap().get();
    thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));

    let (tally, failed) = results.into_inner().unwrap();
    println!("{tally}");
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    // A replay of one seed need not reach everything.
    if seeds().count() > 1 {
        assert!(tally.gaps().is_empty(), "these never came up: {:?}", tally.gaps());
    }
}

/// Reports a failure at once, since a long run goes on.
fn passes(seed: u64, tally: &mut Tally) -> bool {
    let folder = TempDir::with_prefix(format!("simulation-{seed}-")).unwrap();
    let Err(failure) = run(seed, folder.path(), None, tally) else { return true };
    let replay = format!("SIMULATION_SEEDS={seed} cargo test -p noctua-simulation oracle");
    println!("{failure}Its project is kept in {}\nReplay: {replay}\n", folder.keep().display());
    false
}

#[test]
fn a_wrong_split_date_is_caught() {
    assert_caught(Sabotage::SplitDate, "+ live");
}

#[test]
fn a_dataset_of_another_zone_is_caught() {
    assert_caught(Sabotage::ZoneRule, "rollup");
}

#[test]
fn appended_files_that_stand_in_for_too_much_are_caught() {
    assert_caught(Sabotage::AppendedFiles, "+ live");
}

/// Some seed must get wrong rows from a source of this `kind`. An error would not count.
fn assert_caught(sabotage: Sabotage, kind: &str) {
    let catches = |seed| {
        let folder = TempDir::new().unwrap();
        let Err(failure) = run(seed, folder.path(), Some(sabotage), &mut Tally::default()) else {
            return false;
        };
        println!("{failure}");
        let Cause::Mismatch(mismatch) = failure.cause else { return false };
        let Fault::WrongRows { served_by, .. } = mismatch.fault else { return false };
        served_by.iter().any(|source| source.contains(kind))
    };
    assert!((0..40).any(catches), "{sabotage:?} went unnoticed");
}
