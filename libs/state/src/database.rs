//! Connecting to either database.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, AnyPool, ConnectOptions, Connection, Executor};

use crate::{Error, Result, migrations};

const CONNECTIONS: u32 = 4;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Waits a minute for another process's lock. Writers hold it for a few statements.
const WAIT_FOR_SQLITE: &str = "PRAGMA busy_timeout = 60000";

/// The state database. Clones are cheap and share connections.
#[derive(Debug, Clone)]
pub struct State {
    pub(crate) pool: AnyPool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Backend {
    Sqlite,
    Postgres,
}

impl State {
    /// Opens the database at a `sqlite:` or `postgres:` URL, and brings its tables up to date.
    /// A SQLite file is created if it is missing, and a relative path to it starts at `folder`.
    pub async fn open(uri: &str, folder: &Path) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let (backend, url) = match uri.split_once(':') {
            Some(("sqlite", _)) => (Backend::Sqlite, sqlite_url(uri, folder).await?),
            Some(("postgres" | "postgresql", _)) => (Backend::Postgres, uri.to_owned()),
            _ => return Err(unusable("its URL must start with `sqlite:` or `postgres:`")),
        };
        // Else sqlx warns of each statement that takes a second, as one that waits for a lock may.
        let options =
            AnyConnectOptions::from_str(&url).map_err(unusable)?.disable_statement_logging();

        // A pool would retry a refused connection for half a minute, and then not say why.
        let connecting = AnyConnection::connect_with(&options);
        let mut first = tokio::time::timeout(CONNECT_TIMEOUT, connecting)
            .await
            .map_err(|_| unusable("its server does not answer"))?
            .map_err(unusable)?;
        backend.prepare(&mut first).await.map_err(unusable)?;
        let found = migrations::apply(&mut first, backend).await.map_err(unusable)?;
        if found > migrations::LATEST {
            return Err(Error::TooNew { found, known: migrations::LATEST });
        }
        first.close().await?;

        let pool = AnyPoolOptions::new()
            .max_connections(CONNECTIONS)
            .after_connect(move |connection, _| Box::pin(backend.prepare(connection)))
            .connect_lazy_with(options);
        Ok(Self { pool })
    }
}

impl Backend {
    async fn prepare(self, connection: &mut AnyConnection) -> sqlx::Result<()> {
        if self == Self::Sqlite {
            connection.execute(WAIT_FOR_SQLITE).await?;
        }
        Ok(())
    }
}

/// A URL that creates the file, with its whole path encoded, since any character may be in it.
async fn sqlite_url(uri: &str, folder: &Path) -> Result<String> {
    let options = SqliteConnectOptions::from_str(uri).map_err(unusable)?;
    if uri.contains(":memory:") || uri.contains('?') {
        return Err(unusable("after `sqlite:` comes the path of a file, and nothing else"));
    }
    let file = std::path::absolute(folder.join(options.get_filename())).map_err(unusable)?;
    if let Some(parent) = file.parent() {
        let failed = |error| unusable(format!("{}: {error}", parent.display()));
        tokio::fs::create_dir_all(parent).await.map_err(failed)?;
    }
    let path: String = file.to_string_lossy().bytes().map(|byte| format!("%{byte:02X}")).collect();
    Ok(format!("sqlite:{path}?mode=rwc"))
}

fn unusable(cause: impl ToString) -> Error {
    Error::Open(cause.to_string())
}
