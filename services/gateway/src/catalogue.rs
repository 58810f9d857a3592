//! What the model offers one caller.

use std::sync::Arc;

use moka::future::Cache;
use noctua_api::{Error, all, v1};
use noctua_model::Model;
use noctua_rewrite::Types;
use noctua_runtime::{Caller, compute};
use noctua_sql::Schemas;

use crate::Gateway;

/// The types of all that a model has, which take a rewrite each to find. They are kept by the
/// model's version and its tables' columns.
pub(crate) struct KnownTypes(Cache<String, Arc<Types>>);

impl KnownTypes {
    pub(crate) fn new() -> Self {
        Self(Cache::new(2))
    }
}

impl Gateway {
    pub(crate) async fn catalogue(
        &self,
        caller: &Caller,
        with_types: bool,
    ) -> Result<v1::GetCatalogueResponse, Error> {
        let (model, viewer) = (self.models.current()?, caller.viewer());
        let types = if with_types { self.types(&model).await? } else { Arc::default() };
        compute(move || {
            let restriction = viewer.map(|viewer| model.restriction(&viewer)).unwrap_or_default();
            let catalogue = model.catalogue_for(&restriction);
            let mut metrics: Vec<v1::Metric> = all(catalogue.metrics);
            let mut dimensions: Vec<v1::Dimension> = all(catalogue.dimensions);
            for metric in &mut metrics {
                metric.r#type = types.metrics.get(&metric.name).map(|&ty| ty.into());
            }
            for dimension in &mut dimensions {
                dimension.r#type = types.dimensions.get(&dimension.name).map(|&ty| ty.into());
            }
            v1::GetCatalogueResponse { model_version: model.version().into(), metrics, dimensions }
        })
        .await
    }

    async fn types(&self, model: &Arc<Model>) -> Result<Arc<Types>, Error> {
        let pins = self.existing_tables(model).await?;
        let schemas: Schemas = pins.into_iter().map(|pin| (pin.name, pin.schema)).collect();
        let (key, model) = (format!("{} {schemas:?}", model.version()), model.clone());
        let work = compute(move || Arc::new(noctua_rewrite::types(&model, &schemas)));
        self.types.0.try_get_with(key, work).await.map_err(Arc::unwrap_or_clone)
    }
}
