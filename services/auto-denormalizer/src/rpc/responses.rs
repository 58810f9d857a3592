//! Results, as messages.

use std::time::SystemTime;

use chrono::DateTime;
use noctua_api::Error;
use noctua_api::v1::refresh_response::Event;
use noctua_api::v1::{self, DatasetState, RefreshPhase};
use noctua_datasets::{Drift, Freshness};
use noctua_lake::Counts;

use crate::designs::Defined;
use crate::status::{Designed, Standing, Status};
use crate::{Progress, Refreshed, Result};

pub(super) fn progress(progress: Progress) -> v1::RefreshProgress {
    let (phase, done_rows, total_rows) = match progress {
        Progress::Waiting => (RefreshPhase::Waiting, 0, 0),
        Progress::CatchingUp => (RefreshPhase::CatchingUp, 0, 0),
        Progress::Building { done, total } => (RefreshPhase::Building, done, total),
    };
    v1::RefreshProgress { phase: phase.into(), done_rows, total_rows }
}

pub(super) fn outcome(outcome: Result<Refreshed>) -> Event {
    match outcome {
        Ok(Refreshed { summary, added_rows, removed_rows, bytes_read }) => {
            let summary = summary.unwrap_or_else(|| "up to date".to_owned());
            let read_bytes = bytes_read;
            Event::Refreshed(v1::Refreshed { summary, added_rows, removed_rows, read_bytes })
        }
        Err(error) => Event::Failure(detail(error)),
    }
}

pub(super) fn detail(Error { kind, message, help, .. }: Error) -> v1::ErrorDetail {
    v1::ErrorDetail { kind: kind.into(), message, help, ..Default::default() }
}

pub(super) fn status(Status { dataset, designed }: Status<'_>) -> v1::DatasetStatus {
    let (event_source, grain, automatic) = match &dataset {
        Defined::Declared(dataset) => (&dataset.source, dataset.grain, false),
        Defined::Automatic(it) => (&it.contents.event_source, it.contents.grain, true),
    };
    let declared = v1::DatasetStatus {
        name: dataset.name().to_owned(),
        event_source: event_source.clone(),
        grain: v1::Grain::from(grain).into(),
        automatic,
        ..Default::default()
    };
    let (reason, Designed { design, record, size, standing }) = match designed {
        Ok(designed) => (designed.reason(), designed),
        Err(error) => {
            let (state, reason) = (DatasetState::Invalid.into(), Some(error.message));
            return v1::DatasetStatus { state, reason, ..declared };
        }
    };
    let (watermark, stale_since) = match standing {
        Standing::Built(Freshness { watermark, stale_since, .. }) => (watermark, stale_since),
        _ => (None, None),
    };
    let stale_since = stale_since.and_then(|at| DateTime::from_timestamp_micros(at.0));
    let (refreshed_at, failure) =
        record.map(|it| (it.refreshed_at, it.failure)).unwrap_or_default();
    let time = |at| SystemTime::from(at).into();
    v1::DatasetStatus {
        state: state(&standing).into(),
        reason,
        table: Some(design.table.into()),
        size: size.map(|Counts { rows, files, bytes }| v1::DatasetSize { rows, files, bytes }),
        watermark: watermark.map(|watermark| watermark.to_string()),
        stale_time: stale_since.map(time),
        refresh_time: refreshed_at.map(time),
        failure: failure.map(|(at, message)| v1::RefreshFailure { time: Some(time(at)), message }),
        ..declared
    }
}

fn state(standing: &Standing) -> DatasetState {
    match standing {
        Standing::NotBuilt => DatasetState::NotBuilt,
        Standing::PartlyBuilt => DatasetState::PartlyBuilt,
        Standing::Broken(_) => DatasetState::Broken,
        Standing::Built(freshness) => match &freshness.drift {
            Drift::Times(times) if times.is_empty() => DatasetState::Fresh,
            Drift::Times(times) if !times.complement().is_empty() => DatasetState::Behind,
            _ => DatasetState::Outdated,
        },
    }
}
