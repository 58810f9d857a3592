//! The tables that datasets were built in, and how each one's last refresh went.
//!
//! What a table's rows reflect is in its own lineage. No answer depends on anything here.

use chrono::{DateTime, Utc};
use noctua_sql::TableName;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, Row};

use crate::{Result, State};

/// What is remembered of a dataset's table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DatasetTable {
    /// The table, which may not exist yet.
    pub table: TableName,
    /// When a refresh last succeeded.
    pub refreshed_at: Option<DateTime<Utc>>,
    /// When and why the last refresh failed, if it did.
    pub failure: Option<(DateTime<Utc>, String)>,
    /// Since when no model has been seen to declare it.
    pub unwanted_since: Option<DateTime<Utc>>,
}

impl State {
    /// Every table that is remembered, in no order.
    pub async fn dataset_tables(&self) -> Result<Vec<DatasetTable>> {
        let sql = "SELECT table_namespace, table_name, refreshed_at, failed_at, failure,
                       unwanted_since
                   FROM noctua_dataset_tables";
        let rows = sqlx::query(sql).fetch_all(&self.pool).await?;
        Ok(rows.iter().map(dataset_table).collect::<Result<_, _>>()?)
    }

    /// Remembers a table as one that a model declares.
    pub async fn want_dataset(&self, table: &TableName) -> Result<()> {
        let sql = "INSERT INTO noctua_dataset_tables (table_namespace, table_name) VALUES ($1, $2)
                   ON CONFLICT (table_namespace, table_name) DO UPDATE SET unwanted_since = NULL";
        self.execute(about(table, sql)).await
    }

    /// Notes that a model does not declare a table. The earliest such note stands.
    pub async fn unwant_dataset(&self, table: &TableName, now: DateTime<Utc>) -> Result<()> {
        let sql = "UPDATE noctua_dataset_tables SET unwanted_since = COALESCE(unwanted_since, $3)
                   WHERE table_namespace = $1 AND table_name = $2";
        self.execute(about(table, sql).bind(now.timestamp_millis())).await
    }

    /// Notes that a refresh succeeded, which clears any failure.
    pub async fn record_refresh(&self, table: &TableName, now: DateTime<Utc>) -> Result<()> {
        let sql = "UPDATE noctua_dataset_tables
                   SET refreshed_at = $3, failed_at = NULL, failure = NULL
                   WHERE table_namespace = $1 AND table_name = $2";
        self.execute(about(table, sql).bind(now.timestamp_millis())).await
    }

    /// Notes that a refresh failed.
    pub async fn record_failure(
        &self,
        table: &TableName,
        now: DateTime<Utc>,
        failure: &str,
    ) -> Result<()> {
        let sql = "UPDATE noctua_dataset_tables SET failed_at = $3, failure = $4
                   WHERE table_namespace = $1 AND table_name = $2";
        // A message may quote users' data, and PostgreSQL's text cannot hold a NUL.
        let failure = failure.replace('\0', "\u{fffd}");
        self.execute(about(table, sql).bind(now.timestamp_millis()).bind(failure)).await
    }

    /// Forgets a table, unless it has been wanted again.
    pub async fn forget_dataset(&self, table: &TableName) -> Result<()> {
        let sql = "DELETE FROM noctua_dataset_tables
                   WHERE table_namespace = $1 AND table_name = $2 AND unwanted_since IS NOT NULL";
        self.execute(about(table, sql)).await
    }

    async fn execute(&self, statement: Statement<'_>) -> Result<()> {
        statement.execute(&self.pool).await?;
        Ok(())
    }
}

type Statement<'a> = sqlx::query::Query<'a, Any, AnyArguments<'a>>;

/// A statement whose first two parameters name a table.
fn about<'a>(table: &'a TableName, sql: &'a str) -> Statement<'a> {
    sqlx::query(sql).bind(&table.namespace).bind(&table.name)
}

fn dataset_table(row: &AnyRow) -> sqlx::Result<DatasetTable> {
    let time = |column| {
        row.try_get::<Option<i64>, _>(column).map(|at| at.and_then(DateTime::from_timestamp_millis))
    };
    let (namespace, name) = (row.try_get("table_namespace")?, row.try_get("table_name")?);
    Ok(DatasetTable {
        table: TableName { namespace, name },
        refreshed_at: time("refreshed_at")?,
        failure: time("failed_at")?.zip(row.try_get("failure")?),
        unwanted_since: time("unwanted_since")?,
    })
}
