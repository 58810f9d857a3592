//! The SQL catalog: one row a table, pointing at its current metadata file.
//!
//! The layout is that of Iceberg's JDBC catalog, which pyiceberg, Spark and Trino share.
//! The iceberg crate's client for it can neither swap a pointer to metadata written by the caller
//! nor create a namespace and a table in one transaction, so the statements are here.

use std::str::FromStr;
use std::time::Duration;

use noctua_sql::TableName;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{ConnectOptions, PgPool, SqlitePool};

use super::Entry;
use crate::storage::is_within;
use crate::{CatalogConfig, Error, Result};

/// How long to wait for another process's lock. Writers hold it for a statement or two.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long to wait for PostgreSQL, which covers a quick restart.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

const LAYOUT: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS iceberg_tables (
        catalog_name VARCHAR(255) NOT NULL,
        table_namespace VARCHAR(255) NOT NULL,
        table_name VARCHAR(255) NOT NULL,
        metadata_location VARCHAR(1000),
        previous_metadata_location VARCHAR(1000),
        iceberg_type VARCHAR(5),
        PRIMARY KEY (catalog_name, table_namespace, table_name))",
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
        catalog_name VARCHAR(255) NOT NULL,
        namespace VARCHAR(255) NOT NULL,
        property_key VARCHAR(255),
        property_value VARCHAR(1000),
        PRIMARY KEY (catalog_name, namespace, property_key))",
];

#[derive(Debug, Clone)]
pub(crate) struct SqlCatalog {
    name: String,
    pool: Pool,
    /// Whether the layout has `iceberg_type`, which tells tables from views. pyiceberg's lacks it.
    typed: bool,
}

#[derive(Debug, Clone)]
enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

/// Runs the same code on either kind of pool.
macro_rules! on {
    ($either:expr, |$pool:ident| $work:expr) => {
        match &$either {
            Pool::Sqlite($pool) => $work,
            Pool::Postgres($pool) => $work,
        }
    };
}

impl SqlCatalog {
    pub(super) async fn sqlite(config: &CatalogConfig) -> Result<Self> {
        let unusable =
            |cause: &dyn std::fmt::Display| Error::Config(format!("{}: {cause}", config.uri));
        let options = SqliteConnectOptions::from_str(&config.uri)
            .map_err(|error| unusable(&error))?
            .create_if_missing(true)
            .busy_timeout(BUSY_TIMEOUT);
        if let Some(folder) = options.get_filename().parent() {
            tokio::fs::create_dir_all(folder).await.map_err(|error| unusable(&error))?;
        }
        let opened = async {
            // A file's connection does not break, and a test of it costs as much as a lookup.
            let pool = SqlitePoolOptions::new().max_connections(4).test_before_acquire(false);
            let pool = pool.connect_with(options).await?;
            for statement in LAYOUT {
                sqlx::query(statement).execute(&pool).await?;
            }
            let typed =
                "SELECT 1 FROM pragma_table_info('iceberg_tables') WHERE name = 'iceberg_type'";
            let typed = sqlx::query(typed).fetch_optional(&pool).await?.is_some();
            Ok(Self { name: config.name.clone(), pool: Pool::Sqlite(pool), typed })
        };
        opened.await.map_err(|error: sqlx::Error| unusable(&error))
    }

    /// Errors do not repeat the URL, which may hold a password.
    pub(super) async fn postgres(config: &CatalogConfig) -> Result<Self> {
        let opened = async {
            let options = PgConnectOptions::from_str(&config.uri)?.disable_statement_logging();
            // A pool would retry a refused connection, and then not say why.
            let mut first = options.connect().await?;
            let exists = "SELECT to_regclass('iceberg_namespace_properties') IS NOT NULL";
            if !sqlx::query_scalar::<_, bool>(exists).fetch_one(&mut first).await? {
                // The lock is for replicas that start together, and ends with the statements.
                let lock = "SELECT pg_advisory_xact_lock(hashtext('iceberg_tables'))";
                let statements = [lock, LAYOUT[0], LAYOUT[1]].join(";");
                sqlx::Executor::execute(&mut first, statements.as_str()).await?;
            }
            let typed = "SELECT 1 FROM pg_attribute \
                         WHERE attrelid = to_regclass('iceberg_tables') AND attname = 'iceberg_type'";
            let typed = sqlx::query(typed).fetch_optional(&mut first).await?.is_some();
            sqlx::Connection::close(first).await?;
            let pool = PgPoolOptions::new().max_connections(8).acquire_timeout(CONNECT_TIMEOUT);
            let pool = Pool::Postgres(pool.connect_lazy_with(options));
            Ok(Self { name: config.name.clone(), pool, typed })
        };
        let opened = tokio::time::timeout(CONNECT_TIMEOUT, opened).await;
        opened
            .map_err(|_| Error::Config("its server does not answer".to_owned()))?
            .map_err(|error: sqlx::Error| Error::Config(error.to_string()))
    }

    /// How many tables and views keep their metadata in `folder`, in any catalog of this database.
    pub(super) async fn count_in(&self, folder: &str) -> Result<usize> {
        let sql =
            "SELECT metadata_location FROM iceberg_tables WHERE metadata_location IS NOT NULL";
        let locations: Vec<String> =
            on!(self.pool, |pool| sqlx::query_scalar(sql).fetch_all(pool).await?);
        Ok(locations.iter().filter(|location| is_within(location, folder)).count())
    }

    pub(super) async fn tables(&self) -> Result<Vec<TableName>> {
        let sql = format!(
            "SELECT table_namespace, table_name FROM iceberg_tables WHERE catalog_name = $1 {}",
            self.only_tables()
        );
        let rows: Vec<(String, String)> =
            on!(self.pool, |pool| sqlx::query_as(&sql).bind(&self.name).fetch_all(pool).await?);
        Ok(rows.into_iter().map(|(namespace, name)| TableName { namespace, name }).collect())
    }

    /// Those of `names` that exist, by one statement.
    pub(super) async fn entries(&self, names: &[TableName]) -> Result<Vec<Entry>> {
        // Two lists, since SQLite would not look up a list of pairs by the index.
        let list = |first: usize| {
            let numbers = first..first + names.len();
            numbers.map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
        };
        let sql = format!(
            "SELECT table_namespace, table_name, metadata_location FROM iceberg_tables
             WHERE catalog_name = $1 AND table_namespace IN ({}) AND table_name IN ({}) {}",
            list(2),
            list(2 + names.len()),
            self.only_tables()
        );
        let namespaces = names.iter().map(|it| &it.namespace);
        let values =
            [&self.name].into_iter().chain(namespaces).chain(names.iter().map(|it| &it.name));
        let rows: Vec<(String, String, String)> = on!(self.pool, |pool| {
            let mut query = sqlx::query_as(&sql);
            for value in values {
                query = query.bind(value);
            }
            query.fetch_all(pool).await?
        });
        let entries = rows.into_iter().map(|(namespace, name, metadata_location)| Entry {
            name: TableName { namespace, name },
            metadata_location,
        });
        Ok(entries.filter(|entry| names.contains(&entry.name)).collect())
    }

    /// Points the table at `new` if it still points at `old`, and says whether it did.
    /// With no `old`, creates the table and its namespace unless the name is taken.
    pub(crate) async fn swap(
        &self,
        name: &TableName,
        old: Option<&str>,
        new: &str,
    ) -> Result<bool> {
        let Some(old) = old else {
            return self.insert(name, new).await;
        };
        let sql = "UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5
             WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3 AND metadata_location = $5";
        self.change(sql, name, &[new, old]).await
    }

    pub(super) async fn remove(&self, entry: &Entry) -> Result<bool> {
        let sql = "DELETE FROM iceberg_tables
             WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3 AND metadata_location = $4";
        self.change(sql, &entry.name, &[&entry.metadata_location]).await
    }

    /// Runs a statement on the row of the table `name`, and says whether there was one to change.
    async fn change(&self, sql: &str, name: &TableName, locations: &[&str]) -> Result<bool> {
        let values = [self.name.as_str(), &name.namespace, &name.name]
            .into_iter()
            .chain(locations.iter().copied());
        Ok(on!(self.pool, |pool| {
            let query = values.fold(sqlx::query(sql), |query, value| query.bind(value));
            query.execute(pool).await?.rows_affected() == 1
        }))
    }

    async fn insert(&self, name: &TableName, metadata_location: &str) -> Result<bool> {
        let (column, value) = if self.typed { (", iceberg_type", ", 'TABLE'") } else { ("", "") };
        let table = format!(
            "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location{column})
             VALUES ($1, $2, $3, $4{value}) ON CONFLICT DO NOTHING"
        );
        let namespace = "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
             VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING";
        on!(self.pool, |pool| {
            // The first statement writes, so SQLite waits for the lock rather than failing to upgrade it.
            let mut transaction = pool.begin().await?;
            let row = sqlx::query(&table).bind(&self.name).bind(&name.namespace).bind(&name.name);
            if row.bind(metadata_location).execute(&mut *transaction).await?.rows_affected() == 0 {
                transaction.rollback().await?;
                return Ok(false);
            }
            let row = sqlx::query(namespace).bind(&self.name).bind(&name.namespace);
            row.execute(&mut *transaction).await?;
            transaction.commit().await?;
        });
        Ok(true)
    }

    fn only_tables(&self) -> &'static str {
        if self.typed { "AND COALESCE(iceberg_type, 'TABLE') = 'TABLE'" } else { "" }
    }
}
