//! A lake in a temporary folder, with a copy in memory of what its input tables hold.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type, Schema, TimeUnit};
use futures::{TryStreamExt, stream};
use noctua_engine::{Embedded, EmbeddedConfig, Engine};
use noctua_lake::{CatalogConfig, Lake, Mode, Pin, WriteOptions};
use noctua_model::ModelFile;
use noctua_pipeline::{Backfill, Error, Pipeline, Pipelines, Published, Runner};

pub(crate) const HOUR: i64 = 3_600_000_000;
pub(crate) const DAY: i64 = 24 * HOUR;

/// Times are microseconds, dates are days, and texts hold digits.
pub(crate) type Row = Vec<Option<i64>>;

/// An input table. A column that ends in `_at` holds instants, and `campaign` and `code` hold text.
#[derive(Clone, Copy)]
pub(crate) struct Table {
    pub(crate) name: &'static str,
    pub(crate) columns: &'static [&'static str],
    pub(crate) partition_by: Option<&'static str>,
}

pub(crate) fn read(yaml: &[&str], values: &[(&str, &str)]) -> Pipelines {
    let file = |text: &&str| ModelFile { path: "p.yaml".into(), content: text.as_bytes().into() };
    let values: Vec<_> = values.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    noctua_pipeline::read(&yaml.iter().map(file).collect::<Vec<_>>(), &values).unwrap()
}

pub(crate) struct World {
    pub(crate) lake: Lake,
    pub(crate) runner: Runner,
    engine: Arc<Embedded>,
    pub(crate) inputs: BTreeMap<&'static str, Vec<Row>>,
}

impl World {
    pub(crate) async fn open(folder: &Path) -> Self {
        let lake = Lake::open(&CatalogConfig::in_folder(folder)).await.unwrap();
        let config = EmbeddedConfig { memory_limit: 1 << 30, spill_dir: folder.join("spill") };
        let engine = Arc::new(Embedded::new(lake.clone(), &config).unwrap());
        let runner = Runner::new(lake.clone(), engine.clone());
        Self { lake, runner, engine, inputs: BTreeMap::new() }
    }

    pub(crate) async fn append(&mut self, table: Table, rows: Vec<Row>) {
        self.write(table, Mode::Append, &rows).await;
        self.inputs.entry(table.name).or_default().extend(rows);
    }

    pub(crate) async fn replace(&mut self, table: Table, rows: Vec<Row>) {
        self.write(table, Mode::Replace, &rows).await;
        self.inputs.insert(table.name, rows);
    }

    /// Overwrites the days that `rows` are in, of a table partitioned by its first column's day.
    pub(crate) async fn replace_days(&mut self, table: Table, rows: Vec<Row>) {
        self.write(table, Mode::ReplacePartitions, &rows).await;
        let day = |row: &Row| row[0].map(|time| time.div_euclid(DAY));
        let held = self.inputs.entry(table.name).or_default();
        held.retain(|old| rows.iter().all(|new| day(new) != day(old)));
        held.extend(rows);
    }

    async fn write(&self, table: Table, mode: Mode, rows: &[Row]) {
        let field = |name: &&str| match *name {
            "campaign" | "code" => Field::new(*name, DataType::Utf8, true),
            _ if name.ends_with("_at") => Field::new(
                *name,
                DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
                true,
            ),
            _ => Field::new(*name, DataType::Int64, true),
        };
        let schema = Arc::new(Schema::new(table.columns.iter().map(field).collect::<Vec<_>>()));
        let columns = schema.fields().iter().enumerate().map(|(at, field)| {
            cast(&rows.iter().map(|row| row[at]).collect::<Int64Array>(), field.data_type())
                .unwrap()
        });
        let batch = RecordBatch::try_new(schema.clone(), columns.collect()).unwrap();
        let partition_by = table.partition_by.map(|by| by.parse().unwrap()).unwrap_or_default();
        let options = WriteOptions { mode, partition_by, ..WriteOptions::default() };
        let batches = stream::iter([Ok::<_, noctua_lake::Error>(batch)]);
        self.lake.write(&table.name.parse().unwrap(), options, &schema, batches).await.unwrap();
    }

    pub(crate) async fn pin(&self, table: &str) -> Pin {
        self.lake.pin(&table.parse().unwrap()).await.unwrap()
    }

    /// Every row of a table, in order.
    pub(crate) async fn rows(&self, table: &str) -> Vec<Row> {
        let (sql, pin) = (format!("SELECT * FROM {table}"), self.pin(table).await);
        let mut batches = self.engine.execute(&sql, &[pin]).await.unwrap();
        let mut rows = Vec::<Row>::new();
        while let Some(batch) = batches.try_next().await.unwrap() {
            let columns = batch.columns().iter().map(|c| cast(c, &DataType::Int64).unwrap());
            let columns: Vec<Row> =
                columns.map(|column| column.as_primitive::<Int64Type>().iter().collect()).collect();
            rows.extend((0..batch.num_rows()).map(|at| columns.iter().map(|c| c[at]).collect()));
        }
        rows.sort();
        rows
    }

    pub(crate) async fn try_run(
        &self,
        pipeline: &Pipeline,
        backfill: Option<&Backfill>,
    ) -> Result<Option<Published>, Error> {
        self.runner.run(&pipeline.recipe(backfill), &|_| ()).await
    }

    /// Runs every pipeline, and gives what each did.
    pub(crate) async fn run(&self, pipelines: &Pipelines) -> Vec<String> {
        let mut summaries = Vec::new();
        for pipeline in pipelines.all() {
            let published = self.try_run(pipeline, None).await;
            let published = published.unwrap_or_else(|error| panic!("{}: {error}", pipeline.name));
            summaries.push(published.map_or_else(|| "nothing".to_owned(), |done| done.summary));
        }
        summaries
    }
}
