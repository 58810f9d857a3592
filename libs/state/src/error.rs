//! What can go wrong in the state database.

/// A failure to open, read or write the state. No message repeats a URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The database cannot be reached, or its address is not one.
    #[error("cannot open the state database: {0}; check `state.uri`")]
    Open(String),
    /// A later release has migrated the database.
    #[error(
        "the state database is at version {found}, but this Noctua knows only {known}; upgrade it"
    )]
    TooNew {
        /// The database's version.
        found: i64,
        /// The last version that this release knows.
        known: i64,
    },
    /// The database failed.
    #[error("the state database failed: {0}")]
    Database(Box<sqlx::Error>),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(Box::new(error))
    }
}
