//! Bringing the database's tables up to date.

use sqlx::{AnyConnection, Connection, Executor, Result};

use crate::database::Backend;

/// A migration's version is its place here, from 1. A released one is never edited.
const MIGRATIONS: [&str; 4] = [
    include_str!("../migrations/1_captures.sql"),
    include_str!("../migrations/2_datasets.sql"),
    include_str!("../migrations/3_history.sql"),
    include_str!("../migrations/4_registry.sql"),
];
pub(crate) const LATEST: i64 = MIGRATIONS.len() as i64;

/// Applies every missing migration in one transaction, which other processes wait for.
/// Gives the version that the database then has, which a later release may have put past `LATEST`.
pub(crate) async fn apply(connection: &mut AnyConnection, backend: Backend) -> Result<i64> {
    // The usual case takes no lock, and needs no right to create tables.
    if let Ok(found @ LATEST..) = version(connection).await {
        return Ok(found);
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
    for (version, statements) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
        transaction.execute(statements).await?;
        sqlx::query("INSERT INTO noctua_migrations (version) VALUES ($1)")
            .bind(version)
            .execute(&mut *transaction)
            .await?;
    }
    transaction.commit().await?;
    Ok(found.max(LATEST))
}

async fn version(connection: &mut AnyConnection) -> Result<i64> {
    sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM noctua_migrations")
        .fetch_one(connection)
        .await
}
