//! The registry's entries, with their contents read.

use chrono::{DateTime, Utc};
use noctua_api::{store_contents, stored_contents};
use noctua_lattice::Size;
use noctua_rewrite::Design;
use noctua_selection::Contents;
use noctua_state::registry::{Entry, Forecast, Stage};

use crate::{Refresher, Result};

/// An automatic dataset. See [`Entry`].
#[derive(Clone, Debug)]
pub(crate) struct Automatic {
    pub(crate) name: String,
    pub(crate) contents: Contents,
    pub(crate) stage: Stage,
    pub(super) since: DateTime<Utc>,
    pub(crate) size: Size,
    pub(crate) forecast: Forecast,
}

impl Automatic {
    /// One that is yet to be built, named by the start of its table's hash.
    pub(super) fn new(design: &Design, size: Size, forecast: Forecast) -> Self {
        let source = &design.contents.event_source;
        let hash = design.table.name.rsplit('_').next().unwrap_or_default();
        let name = format!("auto_{source}_{hash:.8}");
        let contents = design.contents.clone();
        Self { name, contents, stage: Stage::Building, since: Utc::now(), size, forecast }
    }
}

impl Refresher {
    /// The registry, but for what a later release wrote. That is left to it.
    pub(crate) async fn registry(&self) -> Result<Vec<Automatic>> {
        let read = |Entry { name, contents, stage, since, rows, bytes, forecast }| {
            let (contents, size) = (stored_contents(&contents)?, Size { rows, bytes });
            Some(Automatic { name, contents, stage, since, size, forecast })
        };
        Ok(self.state.registry().await?.into_iter().filter_map(read).collect())
    }

    /// Records that a dataset has now reached `stage`.
    pub(super) async fn register(&self, dataset: &mut Automatic, stage: Stage) -> Result<()> {
        (dataset.stage, dataset.since) = (stage, Utc::now());
        let Automatic { name, contents, since, size: Size { rows, bytes }, forecast, .. } =
            dataset.clone();
        let contents = store_contents(contents);
        let entry = Entry { name, contents, stage, since, rows, bytes, forecast };
        Ok(self.state.register(&entry).await?)
    }
}
