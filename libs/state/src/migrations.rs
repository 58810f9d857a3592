//! Bringing the database's tables up to date.

use sqlx::{AnyConnection, Connection, Executor};

use crate::database::Backend;
use crate::{Error, Result};

/// A migration's version is its place here, from 1. A released one is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("../migrations/1_captures.sql")];
const LATEST: i64 = MIGRATIONS.len() as i64;

/// Applies every missing migration in one transaction, which other processes wait for.
pub(crate) async fn apply(connection: &mut AnyConnection, backend: Backend) -> Result<()> {
    // The usual case takes no lock, and needs no right to create tables.
    if version(connection).await.is_ok_and(|found| found == LATEST) {
        return Ok(());
    }
    let begin = match backend {
        Backend::Sqlite => "BEGIN IMMEDIATE",
        // The lock's key is "noctua" in ASCII.
        Backend::Postgres => "BEGIN; SELECT pg_advisory_xact_lock(121424689001825)",
    };
    let mut transaction = connection.begin_with(begin).await?;
    transaction
        .execute("CREATE TABLE IF NOT EXISTS noctua_migrations (version BIGINT PRIMARY KEY)")
        .await?;
    let found = version(&mut transaction).await?;
    if found > LATEST {
        return Err(Error::TooNew { found, known: LATEST });
    }
    for (version, statements) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
        transaction.execute(statements).await?;
        sqlx::query("INSERT INTO noctua_migrations (version) VALUES ($1)")
            .bind(version)
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}

async fn version(connection: &mut AnyConnection) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM noctua_migrations")
        .fetch_one(connection)
        .await
}
