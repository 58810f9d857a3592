//! `noctua list`: the model's catalogue.

use std::io;

use clap::{Args, ValueEnum};
use noctua_api::v1::GetCatalogueRequest;
use serde_json::Map;

use crate::failure::Failure;
use crate::output::{Cell, Format};
use crate::target::Target;

#[derive(Args)]
pub(crate) struct List {
    /// What to list
    #[arg(value_enum, ignore_case = true)]
    kind: Kind,
    /// How to write the list
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Metrics,
    Dimensions,
    Datasets,
}

impl List {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        let catalogue = async || -> Result<_, Failure> {
            Ok(target
                .gateway()
                .await?
                .get_catalogue(GetCatalogueRequest::default())
                .await?
                .into_inner())
        };
        let mut columns = vec!["name", "event_sources", "description", "owner"];
        let rows: Vec<_> = match self.kind {
            Kind::Metrics => {
                columns.push("sql");
                let metrics = catalogue().await?.metrics.into_iter();
                metrics
                    .map(|m| {
                        self.row(m.name, m.event_sources, [m.description, m.owner, Some(m.sql)])
                    })
                    .collect()
            }
            Kind::Dimensions => {
                let dimensions = catalogue().await?.dimensions.into_iter();
                dimensions
                    .map(|d| self.row(d.name, d.event_sources, [d.description, d.owner]))
                    .collect()
            }
            Kind::Datasets => {
                return super::datasets::list(&mut target.denormalizer().await?, self.format).await;
            }
        };
        let columns = columns.into_iter().map(str::to_owned).collect();
        let mut writer = self.format.writer(columns, io::stdout());
        rows.into_iter().try_for_each(|row| writer.row(row))?;
        Ok(writer.finish(Map::new())?)
    }

    fn row(
        &self,
        name: String,
        sources: Vec<String>,
        texts: impl IntoIterator<Item = Option<String>>,
    ) -> Vec<Cell> {
        let sources = match self.format {
            Format::Json => Cell::List(sources.into_iter().map(Cell::Text).collect()),
            Format::Table | Format::Csv => Cell::Text(sources.join(", ")),
        };
        let texts = texts.into_iter().map(|text| match self.format {
            // To a reader, a description that was never written is a blank, and a long one is prose.
            Format::Table => Cell::Text(text.unwrap_or_default().trim().replace('\n', " ")),
            Format::Csv | Format::Json => text.map_or(Cell::Null, Cell::Text),
        });
        [Cell::Text(name), sources].into_iter().chain(texts).collect()
    }
}
