//! The tables that one plan's queries read, and the means to run them.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef};
use futures::TryStreamExt;
use noctua_engine::{Batches, Engine, Reads};
use noctua_lake::{Draft, Lake, Pin, WriteOptions};
use noctua_model::Model;
use noctua_rewrite::Request;
use noctua_sql::ast::{Expr, Query, Select};
use noctua_sql::{Column, Dialect, Schemas, TableName, TableSchema, Type};
use uuid::Uuid;

use crate::{Bound, Plan, Replace, Result, Rows, Spans, Survey, tree};

/// Where parts of tables are shown. The catalog has no table in it.
const NAMESPACE: &str = "noctua scratch";

/// What a [`Recipe`](crate::Recipe) plans with.
///
/// Queries are MinervaSQL on ordinary tables. They see the sources and the target as the survey
/// pinned them, and any other table as it is when they start.
pub struct Workspace {
    lake: Lake,
    engine: Arc<dyn Engine>,
    pins: Vec<Pin>,
    /// Never committed, so their files go when this does.
    scratch: Vec<Draft>,
    reads: Mutex<Vec<Reads>>,
}

impl Workspace {
    pub(super) fn new(lake: Lake, engine: Arc<dyn Engine>, survey: &Survey) -> Self {
        let pins = survey.sources.iter().chain(&survey.target).cloned().collect();
        Self { lake, engine, pins, scratch: Vec::new(), reads: Mutex::default() }
    }

    /// The lake, to ask about tables' files.
    pub fn lake(&self) -> &Lake {
        &self.lake
    }

    /// The dialect of [`Bound`] queries.
    pub fn dialect(&self) -> Dialect {
        self.engine.dialect()
    }

    /// Lets queries read a pin, such as the appended part of a table, by the name that this gives.
    pub fn add(&mut self, mut pin: Pin) -> TableName {
        let name = format!("{} {}", pin.name.name, self.pins.len());
        pin.name = TableName { namespace: NAMESPACE.to_owned(), name };
        let name = pin.name.clone();
        self.pins.push(pin);
        name
    }

    /// A query for every row of a pin.
    pub(crate) fn rows(&mut self, pin: Pin) -> Query {
        tree::rows_of(tree::table(&self.add(pin)), None)
    }

    /// Starts a query.
    pub async fn run(&self, query: &Query) -> Result<Batches> {
        self.execute(&self.bind(query).await?).await
    }

    async fn bind(&self, query: &Query) -> Result<Bound> {
        let (mut pins, mut schemas) = (Vec::new(), Schemas::new());
        for table in tree::tables(query) {
            let pin = match self.pins.iter().find(|pin| pin.name == table) {
                Some(pin) => pin.clone(),
                None => self.lake.pin(&table).await?,
            };
            schemas.insert(table, self.schema(&pin).await?);
            pins.push(pin);
        }
        let sql = query.to_string();
        tracing::debug!(%sql);
        let request = Request::new(&sql, &schemas, std::time::SystemTime::now().into());
        let physical = noctua_rewrite::bind(&Model::default(), &request, self.dialect())?;
        Ok(Bound { sql: physical.sql, pins })
    }

    /// Starts a query that is ready for the engine.
    pub async fn execute(&self, query: &Bound) -> Result<Batches> {
        let batches = self.engine.execute(&query.sql, &query.pins).await?;
        self.count(batches.reads());
        Ok(batches)
    }

    fn count(&self, reads: Reads) {
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).push(reads);
    }

    /// Writes the rows of some queries into a draft, one at a time so that each has all the memory.
    /// The first gives the columns. `inspect` sees each batch, unless the engine writes for itself.
    pub(super) async fn draft(
        &self,
        table: &TableName,
        options: WriteOptions,
        first: &Rows,
        later: &[Rows],
        mut inspect: impl FnMut(&RecordBatch) + Send,
    ) -> Result<Draft> {
        let first = self.bound(first).await?;
        if let Some(writer) = self.engine.writer() {
            let schema = self.engine.describe(&first.sql, &first.pins).await?;
            let mut draft = self.lake.draft(table, options, &schema).await?;
            self.count(writer.write(&first.sql, &first.pins, &mut draft).await?);
            for rows in later {
                let Bound { sql, pins } = self.bound(rows).await?;
                self.count(writer.write(&sql, &pins, &mut draft).await?);
            }
            return Ok(draft);
        }
        let mut batches = self.execute(&first).await?;
        let (schema, mut later) = (batches.schema(), later.iter());
        let mut draft = self.lake.draft(table, options, &schema).await?;
        loop {
            while let Some(batch) = batches.try_next().await? {
                inspect(&batch);
                draft.push(&conform(&batch, &schema)?).await?;
            }
            let Some(rows) = later.next() else { return Ok(draft) };
            batches = self.execute(&self.bound(rows).await?).await?;
        }
    }

    async fn bound(&self, rows: &Rows) -> Result<Bound> {
        match rows {
            Rows::Query(query) => self.bind(query).await,
            Rows::Bound(Bound { sql, pins }) => Ok(Bound { sql: sql.clone(), pins: pins.clone() }),
        }
    }

    /// An answer does not say that a column holds UUIDs, so they are written as `fixed(16)`.
    /// They must still compare with the UUIDs that they came from.
    async fn schema(&self, pin: &Pin) -> Result<TableSchema> {
        let mut schema = pin.schema.clone();
        if schema.columns.iter().any(|column| column.ty == Type::Binary) {
            let stored = self.lake.arrow_schema(pin).await?;
            for (column, field) in schema.columns.iter_mut().zip(stored.fields()) {
                if *field.data_type() == DataType::FixedSizeBinary(16) {
                    column.ty = Type::Other;
                }
            }
        }
        Ok(schema)
    }

    /// Computes an answer once, into files, so that several queries can read it whatever its size.
    /// `inspect` sees every value of the `key` columns, and perhaps the others.
    pub(crate) async fn materialize(
        &mut self,
        query: &Query,
        key: &[Column],
        mut inspect: impl FnMut(&RecordBatch) + Send,
    ) -> Result<Pin> {
        // A folder of its own, which no other run removes on finding it empty.
        let namespace = format!("noctua_scratch_{}", Uuid::new_v4().simple());
        let (name, rows) =
            (TableName { namespace, name: "answer".to_owned() }, query.clone().into());
        let mut draft =
            self.draft(&name, WriteOptions::default(), &rows, &[], &mut inspect).await?;
        let pin = draft.added().await?;
        self.scratch.push(draft);
        if self.engine.writer().is_some() {
            let columns = tree::columns(key.iter().map(|column| &column.name));
            let keys = Select {
                distinct: true,
                ..Select::of(columns, tree::table(&self.add(pin.clone())))
            };
            let mut batches = self.run(&keys.into()).await?;
            while let Some(batch) = batches.try_next().await? {
                inspect(&batch);
            }
        }
        Ok(pin)
    }

    /// The plan that puts `rows` in the place of the target's rows whose `column` is in `spans`.
    /// Those of `rows` that are outside are left out, and only the files that overlap are rewritten.
    pub async fn overwrite(
        &mut self,
        target: &Pin,
        column: &str,
        spans: &Spans,
        rows: Query,
    ) -> Result<Plan> {
        let columns = &target.schema.columns;
        let stored = columns.iter().find(|c| c.name.to_lowercase() == column.to_lowercase());
        let stored = stored.ok_or_else(|| {
            noctua_sql::Error::unknown("column", column, columns.iter().map(|c| c.name.as_str()))
        })?;
        let files = self.lake.narrow(target, &stored.name, &spans.to_touched(stored.ty)).await?;

        let inside = spans.condition(&Expr::column(column), stored.ty);
        let outside = spans.complement().condition(&Expr::column(&stored.name), stored.ty);
        let kept = tree::rows_of(tree::table(&self.add(files.clone())), Some(outside));
        Ok(Plan {
            summary: format!("recomputed {column} from {}", spans.describe(stored.ty)),
            rows: vec![tree::rows_of(tree::subquery(rows), Some(inside)).into(), kept.into()],
            replaces: Replace::Files(Box::new(files)),
            ..Plan::default()
        })
    }

    pub(super) fn bytes_read(&self) -> u64 {
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).iter().map(Reads::bytes).sum()
    }
}

/// Gives a batch the order and representation of `schema`, whose columns it has by name.
fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let names = || batch.schema_ref().fields().iter().map(|field| field.name());
    let columns = schema.fields().iter().map(|field| {
        let at = (names().position(|name| name == field.name()))
            .or_else(|| names().position(|name| name.to_lowercase() == field.name().to_lowercase()))
            .ok_or_else(|| noctua_sql::Error::unknown("column", field.name(), []))?;
        Ok(cast(batch.column(at), field.data_type())?)
    });
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?)?)
}
