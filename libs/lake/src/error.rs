//! What can go wrong in the lake.

use std::fmt::Display;

use arrow::error::ArrowError;
use noctua_sql::TableName;

use crate::Break;

/// A failure to find, read or write a table. A write that fails has changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The catalog has no such table.
    #[error("there is no table {name}{}", suggest(nearest.as_ref()))]
    NoSuchTable {
        /// The name asked for.
        name: TableName,
        /// A table with a similar name.
        nearest: Option<TableName>,
    },
    /// Several tables differ from the name only by letter case.
    #[error("{name} could mean {}; quote the one you want", list(matches, " or "))]
    AmbiguousTable {
        /// The name asked for.
        name: TableName,
        /// The tables it could mean.
        matches: Vec<TableName>,
    },
    /// The table has no such column.
    #[error("{table} has no column {column}{}", suggest(nearest.as_ref()))]
    NoSuchColumn {
        /// The table.
        table: TableName,
        /// The name asked for.
        column: String,
        /// A column with a similar name.
        nearest: Option<String>,
    },
    /// The table never had such a snapshot, or it has expired.
    #[error("{table} has no snapshot {id}")]
    NoSuchSnapshot {
        /// The table.
        table: TableName,
        /// The id asked for.
        id: i64,
    },
    /// The table's history does not lead from a position to its present state.
    #[error("cannot tell what changed in {table}: {cause}")]
    Broken {
        /// The table.
        table: TableName,
        /// What happened to it.
        cause: Break,
    },
    /// The table cannot take this write, however often it is tried.
    #[error("cannot write to {table}: {reason}")]
    Refused {
        /// The table written to.
        table: TableName,
        /// The cause and the fix.
        reason: String,
    },
    /// Another writer changed the table in a way that this write cannot follow.
    #[error("nothing was written to {table}: {reason}; try again")]
    Conflict {
        /// The table written to.
        table: TableName,
        /// What changed.
        reason: &'static str,
    },
    /// The catalog's configuration cannot be used.
    #[error("cannot open the catalog: {0}")]
    Config(String),
    /// The catalog's database failed.
    #[error("the catalog failed: {0}")]
    Catalog(Box<sqlx::Error>),
    /// The REST catalog cannot be reached, or refused a request.
    #[error("the catalog failed: {0}")]
    Rest(String),
    /// Some of a table's metadata is missing or makes no sense.
    #[error("cannot read {what}: {cause}")]
    Unreadable {
        /// The file or the table.
        what: String,
        /// Why not.
        cause: String,
    },
    /// A table's files could not be read or written.
    #[error("table storage failed: {0}")]
    Storage(Box<iceberg::Error>),
}

impl Error {
    pub(crate) fn refused(table: &TableName, reason: impl Into<String>) -> Self {
        Self::Refused { table: table.clone(), reason: reason.into() }
    }

    pub(crate) fn broken(table: &TableName, cause: Break) -> Self {
        Self::Broken { table: table.clone(), cause }
    }

    pub(crate) fn unreadable(what: &str, cause: impl Display) -> Self {
        Self::Unreadable { what: what.to_owned(), cause: cause.to_string() }
    }

    pub(crate) fn unexpected(message: impl Into<String>) -> Self {
        iceberg::Error::new(iceberg::ErrorKind::Unexpected, message).into()
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Catalog(Box::new(error))
    }
}

impl From<iceberg::Error> for Error {
    fn from(error: iceberg::Error) -> Self {
        Self::Storage(Box::new(error))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        iceberg::Error::from(error).into()
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        iceberg::Error::from(error).into()
    }
}

fn suggest(nearest: Option<impl Display>) -> String {
    nearest.map_or_else(String::new, |name| format!("; did you mean {name}?"))
}

pub(crate) fn list(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(separator)
}
