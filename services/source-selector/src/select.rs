//! Choosing a source for each need, and pinning the tables behind them.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use noctua_api::{Error, ErrorKind, Selection, Source};
use noctua_lake::Lake;
use noctua_model::Model;
use noctua_selection::{Need, SourceSetting};
use noctua_sql::TableName;

pub(crate) async fn select(
    lake: &Lake,
    model: &Model,
    needs: &[Need],
    other_tables: &[TableName],
    setting: &SourceSetting,
) -> Result<Selection, Error> {
    let sources = choose(model, needs, setting)?;
    // Each table is pinned once, so that all scans of it see the same rows.
    let tables: BTreeSet<_> = other_tables.iter().collect();
    let pins = try_join_all(tables.into_iter().map(|table| lake.pin(table))).await?;
    Ok(Selection { sources, pins })
}

/// One source for each event source, in order of name.
fn choose(model: &Model, needs: &[Need], setting: &SourceSetting) -> Result<Vec<Source>, Error> {
    let tables: BTreeMap<_, _> = needs
        .iter()
        .filter_map(|n| {
            Some((&n.event_source, model.source(&n.event_source)?.origin.tables().first()?))
        })
        .collect();
    let reason = match (setting, tables.keys().next()) {
        (SourceSetting::Dataset(name), _) => format!("there is no dataset named `{name}`"),
        (SourceSetting::Rollup, Some(source)) => format!("event source `{source}` has no rollup"),
        (SourceSetting::DimensionSet, Some(source)) => {
            format!("event source `{source}` has no dimension set")
        }
        (SourceSetting::Auto | SourceSetting::Live, _) | (_, None) => {
            let live = |(name, table): (&String, &TableName)| Source {
                event_source: name.clone(),
                table: table.clone(),
            };
            return Ok(tables.into_iter().map(live).collect());
        }
    };
    let message = format!("source = '{setting}' cannot serve this query: {reason}");
    Err(Error::new(ErrorKind::NoSource, message).with_help("set source to 'auto' or 'live'"))
}
