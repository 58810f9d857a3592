//! Why a run published nothing.

use noctua_model::Fault;
use noctua_sql::TableName;

/// A failed run, which has left its target and its checkpoint as they were.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A declared pipeline does not fit its tables.
    #[error("{0}")]
    Fault(Fault),
    /// A plan's query does not fit its tables.
    #[error(transparent)]
    Sql(#[from] noctua_sql::Error),
    /// The audit's query does not fit its tables.
    #[error("the audit cannot run: {0}")]
    BadAudit(noctua_sql::Error),
    /// The audit found rows.
    #[error("the audit found rows, so nothing was published:\n{}", rows.join("\n"))]
    Audit {
        /// The first few, each as `column = value, ...`.
        rows: Vec<String>,
    },
    /// The target has rows that a rebuild would lose.
    #[error(
        "{0} holds rows that are not known to be this pipeline's: another writer put them there, or the snapshot of its last run has expired"
    )]
    Foreign(TableName),
    /// A backfill's bounds cannot be used.
    #[error("{0}")]
    Backfill(String),
    /// A [`Recipe`](crate::Recipe) that is not a declared pipeline refused to plan.
    #[error(transparent)]
    Recipe(Box<dyn std::error::Error + Send + Sync>),
    /// A table could not be found, read or written.
    #[error(transparent)]
    Lake(#[from] noctua_lake::Error),
    /// A query failed.
    #[error(transparent)]
    Engine(#[from] noctua_engine::Error),
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        noctua_engine::Error::Internal(error.to_string()).into()
    }
}
