//! `noctua pipeline status`: what each pipeline has yet to process, from metadata alone.

use std::io;

use chrono::SecondsFormat;
use noctua_lake::Change;
use noctua_pipeline::{Error, Pipeline, State, Survey};
use serde_json::Map;

use super::Session;
use crate::failure::Failure;
use crate::output::{Cell, Format};

const COLUMNS: [&str; 7] = ["name", "pattern", "target", "schedule", "state", "since", "detail"];

const UP_TO_DATE: &str = "up to date";

pub(super) async fn show(
    session: &Session,
    names: &[String],
    format: Format,
) -> Result<(), Failure> {
    let chosen = session.chosen(names)?;
    let mut writer = format.writer(COLUMNS.map(str::to_owned).into(), io::stdout());
    let mut stale = Vec::<&Pipeline>::new();
    for pipeline in session.chosen(&[])? {
        let upstream = stale.iter().find(|upstream| pipeline.follows(upstream));
        let waiting = upstream.map(|upstream| ("waiting", format!("for {}", upstream.name)));
        let (mut since, survey) = (None, session.runner.survey(&pipeline.recipe(None)).await);
        let (state, detail) = match survey {
            Ok(survey) => {
                if let State::Behind(changes) = &survey.state {
                    since = changes.iter().filter_map(Change::first_commit).min();
                }
                work(&survey).or(waiting).unwrap_or((UP_TO_DATE, String::new()))
            }
            Err(error @ Error::Lake(noctua_lake::Error::NoSuchTable { .. })) => {
                waiting.unwrap_or(("blocked", error.to_string()))
            }
            Err(error) => ("blocked", error.to_string()),
        };
        stale.extend((state != UP_TO_DATE).then_some(pipeline));
        if chosen.iter().any(|chosen| chosen.name == pipeline.name) {
            let Pipeline { name, pattern, target, schedule, .. } = pipeline;
            let since = since.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
            let row = [name.clone(), pattern.to_string(), target.to_string(), schedule.to_string()];
            let row = row.into_iter().chain([state.to_owned(), since.unwrap_or_default(), detail]);
            let cell = |text: String| match format {
                Format::Csv | Format::Json if text.is_empty() => Cell::Null,
                _ => Cell::Text(text),
            };
            writer.row(row.map(cell).collect())?;
        }
    }
    Ok(writer.finish(Map::new())?)
}

/// The state and its detail, if a run has rows to compute or would be refused.
fn work(survey: &Survey) -> Option<(&'static str, String)> {
    match &survey.state {
        State::Unbuilt => Some(("not built", String::new())),
        State::Foreign => Some((
            "blocked",
            "another writer changed the target, or its history expired".to_owned(),
        )),
        _ if survey.redefined => Some(("to rebuild", "the definition changed".to_owned())),
        State::Lost(reason) => Some(("to rebuild", reason.clone())),
        State::Behind(changes) => {
            let pending = changes.iter().filter(|change| !change.is_empty()).map(|change| {
                let (added, removed) = (change.added_counts().rows, change.removed_counts().rows);
                let removed = if removed > 0 { format!(" -{removed}") } else { String::new() };
                format!("{} +{added}{removed}", change.pin().name)
            });
            let pending: Vec<_> = pending.collect();
            (!pending.is_empty()).then(|| ("behind", pending.join(", ")))
        }
    }
}
