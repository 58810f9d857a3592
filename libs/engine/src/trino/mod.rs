//! Trino, by its client protocol. It must have the lake's catalog as one of its own.

mod client;
mod values;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::future::try_join_all;
use futures::stream;
use noctua_lake::{Draft, Lake, Pin, Shown, chores};
use noctua_sql::{Dialect, TrinoQuery};

use self::client::Client;
use crate::{Batches, Engine, Error, Reads, Writer};

const SWEEP_EVERY: Duration = Duration::from_hours(1);

/// The engine for a cluster.
pub struct Trino {
    lake: Lake,
    client: Arc<Client>,
    /// When to look next for scratch tables that were left behind.
    sweep_due: Mutex<Instant>,
}

impl Trino {
    /// Makes no call yet. Paths in `config` start at `folder`.
    pub fn new(lake: Lake, config: &noctua_runtime::Trino, folder: &Path) -> Result<Self, Error> {
        Ok(Self {
            lake,
            client: Arc::new(Client::new(config, folder)?),
            sweep_due: Mutex::new(Instant::now()),
        })
    }

    /// The query on just the pins' rows, and what must be kept for as long as it runs.
    async fn pinned(&self, sql: &str, tables: &[Pin]) -> Result<(TrinoQuery, Vec<Shown>), Error> {
        if let Some(mut due) = self.sweep_due.try_lock().ok().filter(|due| **due <= Instant::now())
        {
            *due = Instant::now() + SWEEP_EVERY;
            let lake = self.lake.clone();
            chores::later(async move { lake.sweep_scratch().await });
        }
        let shown =
            try_join_all(tables.iter().map(|pin| self.lake.show(pin))).await.map_err(of_lake)?;
        let version =
            |(pin, it): (&Pin, &Shown)| (pin.name.clone(), (it.table.clone(), it.snapshot_id));
        let versions: BTreeMap<_, _> = tables.iter().zip(&shown).map(version).collect();
        let query = TrinoQuery::pinned(sql, &versions);
        Ok((query.map_err(|table| Error::Query(format!("table {table} is not pinned")))?, shown))
    }
}

#[async_trait]
impl Engine for Trino {
    fn dialect(&self) -> Dialect {
        Dialect::Trino
    }

    #[tracing::instrument(name = "engine.execute", skip_all, fields(tables = tables.len()))]
    async fn execute(&self, sql: &str, tables: &[Pin]) -> Result<Batches, Error> {
        let (query, shown) = self.pinned(sql, tables).await?;
        let mut statement = self.client.start(query.rows()).await?;
        let (schema, reads) = (values::schema(statement.columns().await?), statement.reads());
        let batches =
            stream::try_unfold((statement, schema.clone(), shown), async |mut running| {
                let Some(rows) = running.0.rows().await? else { return Ok(None) };
                Ok(Some((values::batch(&rows, &running.1)?, running)))
            });
        Ok(Batches::new(schema, batches).counted_by(reads))
    }

    #[tracing::instrument(name = "engine.describe", skip_all)]
    async fn describe(&self, sql: &str, tables: &[Pin]) -> Result<SchemaRef, Error> {
        let (query, _shown) = self.pinned(sql, tables).await?;
        let mut statement = self.client.start(query.columns()).await?;
        let schema = values::schema(statement.columns().await?);
        statement.finish().await.map(|()| schema)
    }

    fn writer(&self) -> Option<&dyn Writer> {
        Some(self)
    }
}

#[async_trait]
impl Writer for Trino {
    #[tracing::instrument(name = "engine.write", skip_all, fields(tables = tables.len()))]
    async fn write(&self, sql: &str, tables: &[Pin], draft: &mut Draft) -> Result<Reads, Error> {
        let (query, _shown) = self.pinned(sql, tables).await?;
        let staging = draft.stage().await.map_err(of_lake)?;
        let statement =
            self.client.start(query.insert_into(staging.name(), &staging.columns())).await?;
        let reads = statement.reads();
        statement.finish().await?;
        draft.adopt(staging).await.map_err(of_lake)?;
        Ok(reads)
    }
}

fn of_lake(error: noctua_lake::Error) -> Error {
    Error::Storage(error.to_string())
}
