//! What the model's datasets are, given the tables' columns as they are now.

use noctua_lake::Lake;
use noctua_model::{Dataset, Model};
use noctua_rewrite::{Design, DesignError, contents, design};
use noctua_sql::Schemas;

use crate::{Result, errors};

/// Designs datasets of one model, looking each table up once.
pub(crate) struct Designer<'a> {
    lake: &'a Lake,
    model: &'a Model,
    schemas: Schemas,
}

impl<'a> Designer<'a> {
    pub(crate) fn new(lake: &'a Lake, model: &'a Model) -> Self {
        Self { lake, model, schemas: Schemas::new() }
    }

    pub(crate) async fn design(&mut self, dataset: &Dataset) -> Result<Design> {
        loop {
            let (model, schemas) = (self.model, &self.schemas);
            match contents(model, dataset, schemas).and_then(|held| design(model, held, schemas)) {
                Ok(design) => return Ok(design),
                Err(DesignError::Invalid(error)) => return Err(errors::of_design(error)),
                Err(DesignError::NeedsSchema(table)) => {
                    let pin = self.lake.pin(&table).await?;
                    self.schemas.insert(table, pin.schema);
                }
            }
        }
    }
}
