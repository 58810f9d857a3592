//! Why a query failed.

/// Why a query failed, by who can put it right.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The query is at fault: it cannot be planned, or a value in it cannot be computed.
    #[error("{0}")]
    Query(String),
    /// The query needs more memory or spill space than is left.
    #[error("{0}")]
    Exhausted(String),
    /// A table's files, or the spill folder, cannot be read or written.
    #[error("{0}")]
    Storage(String),
    /// The engine has a bug.
    #[error("the query engine failed: {0}")]
    Internal(String),
}
