//! One seed's project: its model, its tables and its running services.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use noctua_lake::{CatalogConfig, Lake};
use noctua_runtime::{Models, Project};

use crate::draw::{DAYS, Dice};
use crate::lake::{Layout, Partitioning, Table};
use crate::model::Model;
use crate::oracle::Oracle;
use crate::query::Query;
use crate::refreshers::Refreshers;
use crate::sabotage::Sabotage;
use crate::services::Services;
use crate::value::Value;

pub(crate) struct World {
    pub(crate) dice: Dice,
    pub(crate) model: Model,
    pub(crate) lake: Lake,
    pub(crate) tables: BTreeMap<&'static str, Table>,
    /// The day that new events have got to, counted from the era's middle.
    pub(crate) today: i64,
    pub(crate) services: Services,
    pub(crate) refreshers: Refreshers,
    /// What has happened, for the report of a failure.
    pub(crate) log: Vec<String>,
}

impl World {
    pub(crate) async fn create(seed: u64, folder: &Path, sabotage: Option<Sabotage>) -> Self {
        let mut dice = Dice::new(seed);
        let model = dice.model();
        fs::create_dir(folder.join("model")).unwrap();
        fs::write(folder.join("model/shop.yaml"), model.file()).unwrap();
        let project = Project::open(folder).unwrap();
        let models = Models::watch(&project).unwrap();
        models.require_valid().unwrap_or_else(|faults| panic!("{faults}"));

        let (today, mut log) = (dice.within(-6..=25), Vec::new());
        let mut contents = vec![
            ("users", Layout::users(), dice.users()),
            ("regions", Layout::regions(), dice.regions()),
            ("plans", Layout::plans(model.plan_times), dice.plans(model.plan_times)),
            ("days", Layout::days(), dice.days()),
        ];
        for source in model.sources {
            let (partitioning, count) = dice.one_of(&[
                (Partitioning::None, 200),
                (Partitioning::Month, 200),
                (Partitioning::Month, 60),
                (Partitioning::Day, 20),
            ]);
            let rows = dice.events(source.time_type, *DAYS.start()..=today, count);
            contents.push((source.name, Layout::events(source.time_type, partitioning), rows));
            log.push(format!("create {source:?}, partitioned by {partitioning:?}"));
        }
        let catalog = CatalogConfig::in_folder(&project.folder().join(".noctua"));
        let lake = Lake::open(&catalog).await.unwrap();
        let mut tables = BTreeMap::new();
        for (name, layout, rows) in contents {
            tables.insert(name, Table::create(&catalog, &lake, name, layout, rows).await);
        }

        let services = Services::start(&project, &models, sabotage).await;
        let batch_rows = dice.one_of(&[80, 1000]);
        let refreshers = Refreshers::open(&project, models.current().unwrap(), batch_rows).await;
        Self { dice, model, lake, tables, today, services, refreshers, log }
    }

    /// What the oracle answers now.
    pub(crate) fn expected(&self, query: &Query, watermark: Option<&Value>) -> Vec<Vec<Value>> {
        let tables = self.tables.values().map(|table| (table.name, &table.rows[..])).collect();
        Oracle::new(&self.model, &tables, self.dice.middle, query, watermark).rows()
    }
}
