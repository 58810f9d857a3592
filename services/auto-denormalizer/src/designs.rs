//! Which datasets there are, and what each is, given the tables' columns as they are now.

use noctua_api::{Error, ErrorKind};
use noctua_lake::Lake;
use noctua_model::{Dataset, Model};
use noctua_rewrite::{Design, DesignError, contents, design};
use noctua_selection::Contents;
use noctua_sql::Schemas;
use noctua_state::registry::Stage;

use crate::automatic::Automatic;
use crate::{Refresher, Result, errors};

/// A dataset that is to be kept current.
pub(crate) enum Defined<'m> {
    Declared(&'m Dataset),
    Automatic(Automatic),
}

impl Defined<'_> {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Declared(dataset) => &dataset.name,
            Self::Automatic(dataset) => &dataset.name,
        }
    }
}

impl Refresher {
    /// The model's datasets, and then the automatic ones that are built.
    pub(crate) async fn datasets<'m>(&self, model: &'m Model) -> Result<Vec<Defined<'m>>> {
        let is_ready =
            |it: &Automatic| it.stage == Stage::Ready && model.dataset(&it.name).is_none();
        let automatic = self.registry().await?.into_iter().filter(is_ready).map(Defined::Automatic);
        Ok(model.datasets().map(Defined::Declared).chain(automatic).collect())
    }
}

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

    pub(crate) async fn design(&mut self, dataset: &Defined<'_>) -> Result<Design> {
        let model = self.model;
        match dataset {
            Defined::Declared(dataset) => {
                self.of_held(|schemas| contents(model, dataset, schemas)).await
            }
            Defined::Automatic(dataset) => self.of_contents(&dataset.contents).await,
        }
    }

    pub(crate) async fn of_contents(&mut self, contents: &Contents) -> Result<Design> {
        self.of_held(|_| Ok(contents.clone())).await
    }

    /// The design of `contents`, if they fit the model and the tables.
    pub(crate) async fn if_valid(&mut self, contents: &Contents) -> Result<Option<Design>> {
        Ok(validity(self.of_contents(contents).await)?.ok())
    }

    async fn of_held(
        &mut self,
        held: impl Fn(&Schemas) -> Result<Contents, DesignError>,
    ) -> Result<Design> {
        loop {
            let (model, schemas) = (self.model, &self.schemas);
            match held(schemas).and_then(|held| design(model, held, schemas)) {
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

/// Tells a dataset that is at fault, the inner error, from a lake that cannot be asked just now.
pub(crate) fn validity(design: Result<Design>) -> Result<Result<Design, Error>> {
    match design {
        Err(error) if error.kind == ErrorKind::Unavailable => Err(error),
        design => Ok(design),
    }
}
