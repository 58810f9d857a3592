//! How each dataset stands, from metadata alone.

use std::collections::HashMap;

use noctua_datasets::{Drift, Freshness, Unusable, freshness};
use noctua_lake::Counts;
use noctua_model::Model;
use noctua_rewrite::Design;
use noctua_state::datasets::DatasetTable;

use crate::designs::{Defined, Designer};
use crate::recipe::describe;
use crate::{Refresher, Result};

pub(crate) struct Status<'a> {
    pub(crate) dataset: Defined<'a>,
    /// An error if the definition does not fit the tables.
    pub(crate) designed: Result<Designed>,
}

pub(crate) struct Designed {
    pub(crate) design: Design,
    pub(crate) record: Option<DatasetTable>,
    pub(crate) size: Option<Counts>,
    pub(crate) standing: Standing,
}

pub(crate) enum Standing {
    NotBuilt,
    PartlyBuilt,
    Broken(String),
    Built(Freshness),
}

impl Designed {
    /// Why the dataset is not fresh, where its state alone does not say.
    pub(crate) fn reason(&self) -> Option<String> {
        match &self.standing {
            Standing::NotBuilt | Standing::PartlyBuilt => None,
            Standing::Broken(reason) => Some(reason.clone()),
            Standing::Built(Freshness { drift, .. }) => match drift {
                Drift::Times(times) if times.is_empty() => None,
                Drift::Times(times) => {
                    Some(format!("events changed in {}", describe(&self.design, times)))
                }
                Drift::Input(table) => Some(format!("{table} changed")),
                Drift::Lost { table, cause } => Some(format!("{table}: {cause}")),
            },
        }
    }
}

impl Refresher {
    pub(crate) async fn statuses<'a>(&self, model: &'a Model) -> Result<Vec<Status<'a>>> {
        let records = self.state.dataset_tables().await?.into_iter();
        let records: HashMap<_, _> = records.map(|it| (it.table.clone(), it)).collect();
        let (mut designer, mut statuses) = (Designer::new(&self.lake, model), Vec::new());
        for dataset in self.datasets(model).await? {
            let designed = match designer.design(&dataset).await {
                Ok(design) => {
                    let (standing, size) = self.standing(&design).await?;
                    let record = records.get(&design.table).cloned();
                    Ok(Designed { design, record, size, standing })
                }
                Err(error) => Err(error),
            };
            statuses.push(Status { dataset, designed });
        }
        Ok(statuses)
    }

    async fn standing(&self, design: &Design) -> Result<(Standing, Option<Counts>)> {
        if let Some(damage) = self.lake.damage(&design.table).await? {
            return Ok((Standing::Broken(damage), None));
        }
        let Some(table) = self.lake.pin_exact(&design.table).await? else {
            return Ok((Standing::NotBuilt, None));
        };
        let mut pins = Vec::new();
        for input in &design.inputs {
            pins.push(self.lake.pin(&input.table).await?);
        }
        let standing = match freshness(&self.lake, design, &table, &pins).await {
            Ok(freshness) => Standing::Built(freshness),
            Err(Unusable::HalfBuilt) => Standing::PartlyBuilt,
            Err(unusable) => Standing::Broken(unusable.to_string()),
        };
        Ok((standing, Some(self.lake.counts(&table).await?)))
    }
}
