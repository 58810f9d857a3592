//! The SQL catalog: one row a table, pointing at its current metadata file.
//!
//! The layout is that of Iceberg's JDBC catalog, which pyiceberg, Spark and Trino share.
//! The iceberg crate's client for it can neither swap a pointer to metadata written by the caller
//! nor create a namespace and a table in one transaction, so the statements are here.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use noctua_sql::TableName;
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};

use crate::lake::local_path;
use crate::{Error, Result};

/// How long to wait for another process's lock. Writers hold it for a statement or two.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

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

/// Where the catalog and the tables' files are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogConfig {
    /// The catalog's name. Other engines see the same tables when they use the same name.
    pub name: String,
    /// The database, as a `sqlite:` URL. A `%` or `?` in the path is percent-encoded.
    pub uri: String,
    /// The folder for new tables: a path, with or without `file://` before it. Never encoded.
    pub warehouse: String,
}

impl CatalogConfig {
    /// The catalog's name unless another is configured.
    pub const DEFAULT_NAME: &str = "noctua";

    /// A lake kept in one folder, as `catalog.db` and `warehouse/`.
    pub fn in_folder(folder: &Path) -> Self {
        Self {
            name: Self::DEFAULT_NAME.to_owned(),
            uri: Self::sqlite_uri(&folder.join("catalog.db")),
            warehouse: folder.join("warehouse").to_string_lossy().into_owned(),
        }
    }

    /// The `sqlite:` URL of a database file, whatever characters its path has.
    pub fn sqlite_uri(file: &Path) -> String {
        let path = file.to_string_lossy();
        format!("sqlite:{}", path.replace('%', "%25").replace('?', "%3F"))
    }
}

/// A table's row in the catalog.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) name: TableName,
    pub(crate) metadata_location: String,
}

impl Entry {
    pub(crate) fn is_in(&self, folder: &Path) -> bool {
        local_path(&self.metadata_location).is_some_and(|path| path.starts_with(folder))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Catalog {
    name: String,
    pool: SqlitePool,
    /// Whether the layout has `iceberg_type`, which tells tables from views. pyiceberg's lacks it.
    typed: bool,
}

impl Catalog {
    pub(crate) async fn open(config: &CatalogConfig) -> Result<Self> {
        let unusable =
            |cause: &dyn std::fmt::Display| Error::Config(format!("{}: {cause}", config.uri));
        if !config.uri.starts_with("sqlite:") {
            // Another database's URL may hold a password, so it is not repeated.
            return Err(Error::Config("its URI must start with `sqlite:`".to_owned()));
        }
        let options = SqliteConnectOptions::from_str(&config.uri)
            .map_err(|error| unusable(&error))?
            .create_if_missing(true)
            .busy_timeout(BUSY_TIMEOUT);
        if let Some(folder) = options.get_filename().parent() {
            tokio::fs::create_dir_all(folder).await.map_err(|error| unusable(&error))?;
        }
        Self::connect(&config.name, options).await.map_err(|error| unusable(&error))
    }

    async fn connect(name: &str, options: SqliteConnectOptions) -> sqlx::Result<Self> {
        let pool = SqlitePoolOptions::new().max_connections(4).connect_with(options).await?;
        for statement in LAYOUT {
            sqlx::query(statement).execute(&pool).await?;
        }
        let typed = sqlx::query(
            "SELECT 1 FROM pragma_table_info('iceberg_tables') WHERE name = 'iceberg_type'",
        )
        .fetch_optional(&pool)
        .await?
        .is_some();
        Ok(Self { name: name.to_owned(), pool, typed })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// How many tables and views keep their metadata in `folder`, in any catalog of this database.
    pub(crate) async fn count_in(&self, folder: &Path) -> Result<usize> {
        let sql =
            "SELECT metadata_location FROM iceberg_tables WHERE metadata_location IS NOT NULL";
        let locations: Vec<String> = sqlx::query_scalar(sql).fetch_all(&self.pool).await?;
        let paths = locations.iter().filter_map(|location| local_path(location));
        Ok(paths.filter(|path| path.starts_with(folder)).count())
    }

    /// Every table, in order of name.
    pub(crate) async fn entries(&self) -> Result<Vec<Entry>> {
        let sql = format!(
            "SELECT table_namespace, table_name, metadata_location FROM iceberg_tables
             WHERE catalog_name = $1 {} ORDER BY 1, 2",
            self.only_tables()
        );
        let rows: Vec<(String, String, String)> =
            sqlx::query_as(&sql).bind(&self.name).fetch_all(&self.pool).await?;
        let entry = |(namespace, name, metadata_location)| Entry {
            name: TableName { namespace, name },
            metadata_location,
        };
        Ok(rows.into_iter().map(entry).collect())
    }

    /// The table of exactly this name, else the one that differs from it only by letter case.
    pub(crate) async fn find(&self, name: &TableName) -> Result<Option<Entry>> {
        if let Some(metadata_location) = self.location(name).await? {
            return Ok(Some(Entry { name: name.clone(), metadata_location }));
        }

        let folded = |name: &TableName| (name.namespace.to_lowercase(), name.name.to_lowercase());
        let mut matches = self.entries().await?;
        matches.retain(|entry| folded(&entry.name) == folded(name));
        if matches.len() > 1 {
            return Err(Error::AmbiguousTable {
                name: name.clone(),
                matches: matches.into_iter().map(|entry| entry.name).collect(),
            });
        }
        Ok(matches.pop())
    }

    /// The metadata file of the table of exactly this name.
    pub(crate) async fn location(&self, name: &TableName) -> Result<Option<String>> {
        let sql = format!(
            "SELECT metadata_location FROM iceberg_tables
             WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3 {}",
            self.only_tables()
        );
        let query = sqlx::query_scalar(&sql).bind(&self.name).bind(&name.namespace);
        Ok(query.bind(&name.name).fetch_optional(&self.pool).await?)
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
        let outcome = sqlx::query(
            "UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5
             WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3 AND metadata_location = $5",
        )
        .bind(&self.name)
        .bind(&name.namespace)
        .bind(&name.name)
        .bind(new)
        .bind(old)
        .execute(&self.pool)
        .await?;
        Ok(outcome.rows_affected() == 1)
    }

    /// Forgets the table if it is still as `entry` has it, and says whether it did.
    pub(crate) async fn remove(&self, entry: &Entry) -> Result<bool> {
        let outcome = sqlx::query(
            "DELETE FROM iceberg_tables
             WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3 AND metadata_location = $4",
        )
        .bind(&self.name)
        .bind(&entry.name.namespace)
        .bind(&entry.name.name)
        .bind(&entry.metadata_location)
        .execute(&self.pool)
        .await?;
        Ok(outcome.rows_affected() == 1)
    }

    async fn insert(&self, name: &TableName, metadata_location: &str) -> Result<bool> {
        let (column, value) = if self.typed { (", iceberg_type", ", 'TABLE'") } else { ("", "") };
        let sql = format!(
            "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location{column})
             VALUES ($1, $2, $3, $4{value}) ON CONFLICT DO NOTHING"
        );
        // The first statement writes, so SQLite waits for the lock rather than failing to upgrade it.
        let mut transaction = self.pool.begin().await?;
        let outcome = sqlx::query(&sql)
            .bind(&self.name)
            .bind(&name.namespace)
            .bind(&name.name)
            .bind(metadata_location)
            .execute(&mut *transaction)
            .await?;
        if outcome.rows_affected() == 0 {
            transaction.rollback().await?;
            return Ok(false);
        }
        sqlx::query(
            "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
             VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING",
        )
        .bind(&self.name)
        .bind(&name.namespace)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok(true)
    }

    fn only_tables(&self) -> &'static str {
        if self.typed { "AND COALESCE(iceberg_type, 'TABLE') = 'TABLE'" } else { "" }
    }
}
