//! `noctua list datasets`: each dataset's size, freshness and last refresh.

use std::io;

use chrono::{DateTime, SecondsFormat};
use indicatif::HumanBytes;
use noctua_api::DenormalizerClient;
use noctua_api::v1::{DatasetState, DatasetStatus, ListDatasetsRequest};
use noctua_sql::{Grain, TableName};
use prost_types::Timestamp;
use serde_json::Map;

use crate::failure::Failure;
use crate::output::{Cell, Format};

pub(super) async fn list(client: &mut DenormalizerClient, format: Format) -> Result<(), Failure> {
    let datasets = client.list_datasets(ListDatasetsRequest {}).await?.into_inner().datasets;
    let cells = match format {
        Format::Table => for_people,
        Format::Csv | Format::Json => for_programs,
    };
    let columns = cells(DatasetStatus::default()).into_iter().map(|(name, _)| name.to_owned());
    let mut writer = format.writer(columns.collect(), io::stdout());
    for dataset in datasets {
        writer.row(cells(dataset).into_iter().map(|(_, cell)| cell).collect())?;
    }
    Ok(writer.finish(Map::new())?)
}

fn for_people(dataset: DatasetStatus) -> Vec<(&'static str, Cell)> {
    let text = |text: Option<String>| Cell::Text(text.unwrap_or_default());
    let grain = Option::<Grain>::from(dataset.grain());
    let kind = grain.map_or("dimension set".to_owned(), |grain| format!("{} rollup", grain.name()));
    let kind = if dataset.automatic { format!("automatic {kind}") } else { kind };
    let state = state(dataset.state()).replace('_', " ");
    let failure = dataset.failure.map(|failure| {
        format!("failed at {}: {}", time(failure.time).unwrap_or_default(), failure.message)
    });
    vec![
        ("name", Cell::Text(dataset.name)),
        ("kind", Cell::Text(kind)),
        ("state", Cell::Text(state)),
        ("rows", Cell::Number(dataset.size.map(|size| size.rows.to_string()).unwrap_or_default())),
        ("size", text(dataset.size.map(|size| HumanBytes(size.bytes).to_string()))),
        ("watermark", text(dataset.watermark)),
        ("refreshed_at", text(time(dataset.refresh_time))),
        ("detail", text(failure.or(dataset.reason))),
    ]
}

fn for_programs(dataset: DatasetStatus) -> Vec<(&'static str, Cell)> {
    let text = |text: Option<String>| text.map_or(Cell::Null, Cell::Text);
    let number = |number: Option<u64>| number.map_or(Cell::Null, |it| Cell::Number(it.to_string()));
    let (grain, state) = (Option::<Grain>::from(dataset.grain()), state(dataset.state()));
    let (failed_at, failure) = dataset.failure.map(|it| (it.time, it.message)).unzip();
    vec![
        ("name", Cell::Text(dataset.name)),
        ("kind", Cell::Text(if grain.is_some() { "rollup" } else { "dimension_set" }.to_owned())),
        ("event_source", Cell::Text(dataset.event_source)),
        ("grain", text(grain.map(|grain| grain.name().to_owned()))),
        ("state", Cell::Text(state)),
        ("reason", text(dataset.reason)),
        ("rows", number(dataset.size.map(|size| size.rows))),
        ("files", number(dataset.size.map(|size| size.files))),
        ("bytes", number(dataset.size.map(|size| size.bytes))),
        ("watermark", text(dataset.watermark)),
        ("stale_since", text(time(dataset.stale_time))),
        ("refreshed_at", text(time(dataset.refresh_time))),
        ("failed_at", text(time(failed_at.flatten()))),
        ("failure", text(failure)),
        ("table", text(dataset.table.map(|table| TableName::from(table).to_string()))),
        ("automatic", Cell::Boolean(dataset.automatic)),
    ]
}

fn state(state: DatasetState) -> String {
    state.as_str_name().trim_start_matches("DATASET_STATE_").to_lowercase()
}

fn time(time: Option<Timestamp>) -> Option<String> {
    Some(DateTime::from_timestamp(time?.seconds, 0)?.to_rfc3339_opts(SecondsFormat::Secs, true))
}
