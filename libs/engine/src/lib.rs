//! Runs physical SQL on pinned Iceberg snapshots.
//!
//! [`Engine`] is all that the gateway knows of a query engine. [`Embedded`] is DataFusion, in this
//! process, and [`Trino`] is a cluster.

mod batches;
mod embedded;
mod error;
mod reads;
mod scan;
mod trino;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use noctua_lake::{Draft, Lake, Pin};
use noctua_runtime::Project;
use noctua_sql::Dialect;

pub use batches::Batches;
pub use embedded::{Embedded, EmbeddedConfig};
pub use error::Error;
pub use reads::Reads;
pub use trino::Trino;

/// Something that runs SQL queries on Iceberg tables.
#[async_trait]
pub trait Engine: Send + Sync {
    /// The dialect that [`execute`](Self::execute) reads.
    fn dialect(&self) -> Dialect;

    /// Starts one query. It sees only `tables`, each as `"namespace"."name"` at its pinned
    /// snapshot. Dropping the future or the batches stops the work.
    async fn execute(&self, sql: &str, tables: &[Pin]) -> Result<Batches, Error>;

    /// The columns of the query's answer, without computing it.
    async fn describe(&self, sql: &str, tables: &[Pin]) -> Result<SchemaRef, Error> {
        Ok(self.execute(sql, tables).await?.schema())
    }

    /// Whether a pin of [chosen files](Pin::subset) costs it no more to open than any other.
    fn opens_subsets_freely(&self) -> bool {
        false
    }

    /// Its means of writing files itself. Without one, rows to be stored come back as batches.
    fn writer(&self) -> Option<&dyn Writer> {
        None
    }
}

/// An engine that writes a query's rows where they are computed.
#[async_trait]
pub trait Writer: Send + Sync {
    /// Adds the rows of a query, which has the draft's columns by name, to `draft`.
    async fn write(&self, sql: &str, tables: &[Pin], draft: &mut Draft) -> Result<Reads, Error>;
}

/// The engine that a project's configuration names, reading the tables of `lake`.
pub fn open(project: &Project, lake: Lake) -> Result<Arc<dyn Engine>, Error> {
    let config = &project.config().engine;
    if let Some(cluster) = &config.trino {
        return Ok(Arc::new(Trino::new(lake, cluster, project.folder())?));
    }
    let spill_dir = project.folder().join(&config.spill_dir);
    Ok(Arc::new(Embedded::new(
        lake,
        &EmbeddedConfig { memory_limit: config.memory_limit, spill_dir },
    )?))
}
