//! The state database. These tests use SQLite, or the PostgreSQL server that
//! `NOCTUA_TEST_POSTGRES` names; `integration-tests/check` runs them both ways.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod captures;
mod datasets;
mod opening;
mod registry;

use std::env;

use noctua_state::{Error, State};
use sqlx::{AnyConnection, Connection, Executor};
use tempfile::TempDir;
use uuid::Uuid;

/// A database that holds nothing yet.
struct Database {
    folder: TempDir,
    uri: String,
}

impl Database {
    async fn new() -> Self {
        sqlx::any::install_default_drivers();
        let folder = TempDir::new().unwrap();
        let Ok(server) = env::var("NOCTUA_TEST_POSTGRES") else {
            return Self { uri: format!("sqlite:{}/state.db", folder.path().display()), folder };
        };
        let schema = format!("test_{}", Uuid::new_v4().simple());
        let database = Self { uri: format!("{server}?options[search_path]={schema}"), folder };
        database.execute(&format!("CREATE SCHEMA {schema}")).await;
        database
    }

    /// Connections of its own, as another process would have.
    async fn open(&self) -> Result<State, Error> {
        State::open(&self.uri, self.folder.path()).await
    }

    async fn execute(&self, sql: &str) {
        AnyConnection::connect(&self.uri).await.unwrap().execute(sql).await.unwrap();
    }
}
