//! `noctua pipeline run --watch`: runs each pipeline on its schedule, or when an input changes.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use chrono::{DateTime, SecondsFormat, Utc};
use noctua_lake::Position;
use noctua_pipeline::{Pipeline, Recipe};

use super::Session;
use crate::failure::Failure;
use crate::terminal::{count, note};

const POLL: Duration = Duration::from_secs(1);

/// A failure may pass by itself, but trying at every poll would repeat all the work each time.
const RETRY: Duration = Duration::from_secs(60);

/// The last run of a pipeline.
struct Attempt {
    /// Where its sources were; nowhere if one could not be pinned.
    positions: Vec<Option<Position>>,
    failed: Option<Instant>,
}

/// Ends only if the names are wrong from the start.
pub(super) async fn run(mut session: Session, names: &[String]) -> Result<(), Failure> {
    note!("watching {}", count(session.chosen(names)?.len() as u64, "pipeline"));
    let mut attempts = HashMap::<String, Attempt>::new();
    let (mut looked, mut complaint) = (Utc::now(), None);
    loop {
        let now = Utc::now();
        let reloaded = session.reload();
        let chosen = session.chosen(names);
        let fault = reloaded.as_ref().err().or(chosen.as_ref().err());
        let fault = fault.map(|failure| failure.render(io::stderr().is_terminal()));
        if let Some(fault) = fault.as_ref().filter(|_| fault != complaint) {
            note!("{fault}");
        }
        complaint = fault;

        for pipeline in chosen.unwrap_or_default() {
            let last = attempts.get(&pipeline.name);
            let retry = last.and_then(|last| last.failed).is_some_and(|at| at.elapsed() >= RETRY);
            if !retry && !pipeline.schedule.is_due(looked, now) {
                continue;
            }
            let positions = positions(&session, pipeline).await;
            let moved = last.is_none_or(|last| last.positions != positions);
            if retry || moved || pipeline.schedule.is_cron() {
                let failed = (!attempt(&session, pipeline, now).await).then(Instant::now);
                attempts.insert(pipeline.name.clone(), Attempt { positions, failed });
            }
        }
        // A clock that is set back must not bring a time round again.
        looked = looked.max(now);
        tokio::time::sleep(POLL).await;
    }
}

async fn positions(session: &Session, pipeline: &Pipeline) -> Vec<Option<Position>> {
    let mut positions = Vec::new();
    for source in pipeline.recipe(None).sources() {
        positions.push(session.lake.pin(&source).await.ok().map(|pin| pin.position()));
    }
    positions
}

/// Says whether the run succeeded.
async fn attempt(session: &Session, pipeline: &Pipeline, now: DateTime<Utc>) -> bool {
    let time = now.to_rfc3339_opts(SecondsFormat::Secs, true);
    match session.run_one(pipeline, None).await {
        Ok(None) => {}
        Ok(Some(line)) => drop(writeln!(io::stdout(), "{time} {}: {line}", pipeline.name)),
        Err(report) => {
            note!("{time} {}", report.render(io::stderr().is_terminal()));
            return false;
        }
    }
    true
}
