//! Checking a whole model against the lake.

use std::sync::Arc;

use noctua_api::{DuplicateKey, Error};
use noctua_lake::Pin;
use noctua_model::{Catalogue, Fault, Model, ModelFile};
use noctua_runtime::compute;
use noctua_sql::Schemas;

use crate::Gateway;

/// All that validation found.
pub(crate) struct Report {
    pub(crate) model_version: String,
    pub(crate) catalogue: Catalogue,
    pub(crate) faults: Vec<Fault>,
    pub(crate) keys_checked: usize,
    pub(crate) duplicate_keys: Vec<DuplicateKey>,
}

impl Gateway {
    /// Checks the model in `files`, or the served one if there are none.
    ///
    /// This uses the rewriter's library rather than the service, which knows only its own model.
    pub(crate) async fn report(&self, files: Vec<ModelFile>, data: bool) -> Result<Report, Error> {
        let (model, mut faults) = if files.is_empty() {
            self.models.reading()
        } else {
            let reading = compute(move || noctua_model::read(&files)).await?;
            (Arc::new(reading.model), reading.faults)
        };
        let model_version = model.version().to_owned();
        let pins = self.existing_tables(&model).await?;
        let schemas: Schemas = pins.iter().map(|p| (p.name.clone(), p.schema.clone())).collect();

        let dialect = self.engine.dialect();
        let (catalogue, faults, checks) = compute(move || {
            faults.extend(noctua_rewrite::validate(&model, &schemas));
            faults.sort();
            faults.dedup();
            let checks = data.then(|| noctua_rewrite::key_checks(&model, &schemas, dialect));
            (model.catalogue(), faults, checks.unwrap_or_default())
        })
        .await?;

        let keys_checked = checks.len();
        let duplicate_keys = self.duplicate_keys(checks, &pins).await?;
        Ok(Report { model_version, catalogue, faults, keys_checked, duplicate_keys })
    }

    /// A missing table is left out, to be reported as a fault at the line that names it.
    pub(crate) async fn existing_tables(&self, model: &Model) -> Result<Vec<Pin>, Error> {
        let mut pins = Vec::new();
        for table in model.tables() {
            match self.lake.pin(&table).await {
                Ok(pin) => pins.push(pin),
                Err(noctua_lake::Error::NoSuchTable { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(pins)
    }
}
