//! Runs physical SQL on pinned Iceberg snapshots.
//!
//! [`Engine`] is all that the gateway knows of a query engine. [`Embedded`] is DataFusion, in this
//! process.

mod batches;
mod embedded;
mod error;
mod reads;
mod scan;

use async_trait::async_trait;
use noctua_lake::Pin;
use noctua_sql::Dialect;

pub use batches::Batches;
pub use embedded::{Embedded, EmbeddedConfig};
pub use error::Error;
pub use reads::Reads;

/// Something that runs SQL queries on Iceberg tables.
#[async_trait]
pub trait Engine: Send + Sync {
    /// The dialect that [`execute`](Self::execute) reads.
    fn dialect(&self) -> Dialect;

    /// Starts one query. It sees only `tables`, each as `"namespace"."name"` at its pinned
    /// snapshot. Dropping the future or the batches stops the work.
    async fn execute(&self, sql: &str, tables: &[Pin]) -> Result<Batches, Error>;
}
