//! A shop's tables in a temporary folder, and an engine that can be made to fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use arrow::util::display::array_value_to_string;
use async_trait::async_trait;
use futures::{TryStreamExt, stream};
use noctua_api::Error;
use noctua_auto_denormalizer::{Policy, Refreshed, Refresher};
use noctua_engine::{Batches, Embedded, EmbeddedConfig, Engine};
use noctua_lake::{CatalogConfig, Lake, Mode, Pin, WriteOptions};
use noctua_model::{Model, ModelFile};
use noctua_sql::{Dialect, TableName};
use noctua_state::State;
use tempfile::TempDir;
use tokio::sync::Notify;

pub(crate) const SOURCES: &str = "
event_sources:
  - {name: sales, table: s.sales, time: sold_at, entities: {shop: shop}}
dimension_sources:
  - {name: shops, table: s.shops, entity: shop, key: shop, entities: {town: town}, dimensions: {staff: staff}}
  - {name: towns, table: s.towns, entity: town, key: town, dimensions: {region: region}}
metrics:
  - {name: revenue, source: sales, sql: SUM(amount)}
";

pub(crate) const DAILY: &str = "rollups: [{name: d, source: sales, grain: day, dimensions: [shop__town__region], metrics: [revenue]}]";
pub(crate) const WIDE: &str =
    "dimension_sets: [{name: d, source: sales, dimensions: [shop__town__region]}]";

/// Shop 9 is unknown, and one sale has no time.
pub(crate) const SALES: &str = "sold_at,shop,amount
    2024-01-01T10:00:00Z,1,1
    2024-01-02T10:00:00Z,2,2
    2024-01-03T10:00:00Z,1,4
    2024-01-04T10:00:00Z,3,8
    2024-01-05T10:00:00Z,9,16
    2024-02-01T10:00:00Z,2,32
    ,3,64";
pub(crate) const SHOPS: &str = "shop,town,staff\n1,10,5\n2,20,5\n3,30,5";
pub(crate) const TOWNS: &str = "town,region\n10,100\n20,100\n30,300";

pub(crate) fn model(files: &[&str]) -> Model {
    let file = |text: &&str| ModelFile { path: "m.yaml".into(), content: text.as_bytes().into() };
    let reading = noctua_model::read(&files.iter().map(file).collect::<Vec<_>>());
    assert_eq!(reading.faults, []);
    reading.model
}

/// Runs a test on threads with the stack that the rewriter needs.
pub(crate) fn test(body: impl AsyncFnOnce(World) + Send) {
    noctua_runtime::block_on(|| async { body(World::new().await).await }).unwrap();
}

pub(crate) struct World {
    pub(crate) lake: Lake,
    pub(crate) state: State,
    pub(crate) model: Model,
    pub(crate) policy: Policy,
    pub(crate) folder: TempDir,
    engine: Arc<Embedded>,
}

impl World {
    async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let lake = Lake::open(&CatalogConfig::in_folder(folder.path())).await.unwrap();
        let config = EmbeddedConfig { memory_limit: 1 << 30, spill_dir: folder.path().join("x") };
        let engine = Arc::new(Embedded::new(lake.clone(), &config).unwrap());
        let state = State::open("sqlite:state.db", folder.path()).await.unwrap();
        let (model, policy) = (model(&[SOURCES, DAILY]), Policy::default());
        let world = Self { lake, state, model, policy, folder, engine };
        for (table, csv) in [("s.sales", SALES), ("s.shops", SHOPS), ("s.towns", TOWNS)] {
            world.write(table, Mode::Append, csv).await;
        }
        world
    }

    /// Columns hold integers, but for times. `sold_at` partitions.
    pub(crate) async fn write(&self, table: &str, mode: Mode, csv: &str) {
        let lines: Vec<Vec<_>> = csv.lines().map(|line| line.trim().split(',').collect()).collect();
        let columns = lines[0].iter().enumerate().map(|(at, name)| {
            let cells = lines[1..].iter().map(|line| Some(line[at]).filter(|it| !it.is_empty()));
            let instant = DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()));
            let is_time = name.ends_with("_at") || *name == "metric_time";
            let ty = if is_time { instant } else { DataType::Int64 };
            (name, cast(&cells.collect::<StringArray>(), &ty).unwrap(), true)
        });
        let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
        let daily = batch.column_by_name("sold_at").map(|_| "day(sold_at)".parse().unwrap());
        let options =
            WriteOptions { mode, partition_by: daily.unwrap_or_default(), ..Default::default() };
        let (schema, batches) = (batch.schema(), stream::iter([Ok(batch)]));
        let table = table.parse().unwrap();
        self.lake.write::<noctua_lake::Error>(&table, options, &schema, batches).await.unwrap();
    }

    pub(crate) async fn sell(&self, mode: Mode, rows: &str) {
        self.write("s.sales", mode, &format!("sold_at,shop,amount\n{rows}")).await;
    }

    pub(crate) fn refresher(&self) -> Refresher {
        Refresher::new(self.lake.clone(), self.engine.clone(), self.state.clone(), self.policy)
    }

    /// A refresher whose engine hangs at its query of this number, from 0, until it is let go.
    pub(crate) fn hanging_at(&self, query: usize) -> (Refresher, Arc<Hanging>) {
        let (started, hung, let_go) = Default::default();
        let engine = Arc::new(Hanging { inner: self.engine.clone(), query, started, hung, let_go });
        (Refresher::new(self.lake.clone(), engine.clone(), self.state.clone(), self.policy), engine)
    }

    pub(crate) async fn refresh_with(&self, refresher: &Refresher) -> Result<Refreshed, Error> {
        refresher.refresh(&self.model, self.model.dataset("d").unwrap(), &|_| ()).await
    }

    /// Refreshes, checks the rows, and says what was done.
    pub(crate) async fn refresh(&self) -> String {
        let done = self.refresh_with(&self.refresher()).await.unwrap();
        self.check().await;
        done.summary.unwrap_or_else(|| "nothing".to_owned())
    }

    /// Checks [`DAILY`] or [`WIDE`].
    pub(crate) async fn check(&self) {
        let live = "SELECT DATE_TRUNC('day', sold_at), region, SUM(amount) FROM s.sales
            LEFT JOIN s.shops USING (shop) LEFT JOIN s.towns USING (town) GROUP BY 1, 2";
        let amount = self.model.dataset("d").unwrap().grain.map_or("amount", |_| "\"sum\"");
        let stored = format!(
            "SELECT DATE_TRUNC('day', metric_time), shop__town__region, SUM({amount})
             FROM s.stored GROUP BY 1, 2"
        );
        assert_eq!(self.rows(&stored).await, self.rows(live).await);
    }

    pub(crate) async fn dataset_tables(&self) -> Vec<TableName> {
        let tables = self.lake.tables().await.unwrap();
        tables.into_iter().filter(|table| table.namespace != "s").collect()
    }

    /// The only dataset's table.
    pub(crate) async fn stored(&self) -> Pin {
        let [table] = &self.dataset_tables().await[..] else { panic!("not one dataset") };
        self.lake.pin(table).await.unwrap()
    }

    /// The sorted rows of the engine's own SQL, in which the dataset is `s.stored`.
    pub(crate) async fn rows(&self, sql: &str) -> Vec<String> {
        let mut pins = vec![Pin { name: "s.stored".parse().unwrap(), ..self.stored().await }];
        for table in self.lake.tables().await.unwrap() {
            pins.push(self.lake.pin(&table).await.unwrap());
        }
        self.rows_of(sql, &pins).await
    }

    pub(crate) async fn rows_of(&self, sql: &str, pins: &[Pin]) -> Vec<String> {
        let (mut batches, mut rows) = (self.engine.execute(sql, pins).await.unwrap(), Vec::new());
        while let Some(batch) = batches.try_next().await.unwrap() {
            rows.extend((0..batch.num_rows()).map(|row| {
                let cell = |column| array_value_to_string(column, row).unwrap();
                batch.columns().iter().map(|column| cell(column)).collect::<Vec<_>>().join(",")
            }));
        }
        rows.sort();
        rows
    }
}

pub(crate) struct Hanging {
    inner: Arc<Embedded>,
    query: usize,
    started: AtomicUsize,
    pub(crate) hung: Notify,
    pub(crate) let_go: Notify,
}

#[async_trait]
impl Engine for Hanging {
    fn dialect(&self) -> Dialect {
        self.inner.dialect()
    }

    async fn execute(&self, sql: &str, pins: &[Pin]) -> Result<Batches, noctua_engine::Error> {
        if self.started.fetch_add(1, Ordering::Relaxed) == self.query {
            self.hung.notify_one();
            self.let_go.notified().await;
        }
        self.inner.execute(sql, pins).await
    }
}
