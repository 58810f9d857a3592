//! The catalog: which metadata file each table is at.

mod rest;
mod sql;
mod updates;

use std::collections::BTreeMap;
use std::path::Path;

use futures::future::try_join_all;
use noctua_sql::TableName;

pub(crate) use self::rest::RestCatalog;
use self::sql::SqlCatalog;
use crate::{Error, Result};

const NAMES_AT_ONCE: usize = 32;

/// Where the catalog and the tables' files are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogConfig {
    /// The catalog's name. Other engines see the same tables when they use the same name.
    pub name: String,
    /// A `sqlite:` or `postgres:` database, or a REST catalog. A `%` or `?` in a path is percent-encoded.
    pub uri: String,
    /// The folder for new tables: an `s3:` URL, or a path with or without `file://`. Never encoded.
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

/// A table as the catalog has it.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) name: TableName,
    pub(crate) metadata_location: String,
}

#[derive(Debug, Clone)]
pub(crate) enum Catalog {
    Sql(SqlCatalog),
    Rest(RestCatalog),
}

impl Catalog {
    pub(crate) async fn open(
        config: &CatalogConfig,
        properties: &BTreeMap<String, String>,
    ) -> Result<Self> {
        match config.uri.split_once(':').map(|(scheme, _)| scheme) {
            Some("sqlite") => SqlCatalog::sqlite(config).await.map(Self::Sql),
            Some("postgres" | "postgresql") => SqlCatalog::postgres(config).await.map(Self::Sql),
            Some("http" | "https") => {
                RestCatalog::open(&config.uri, properties).await.map(Self::Rest)
            }
            // It may hold a password, so it is not repeated.
            _ => Err(Error::Config(
                "its URI must start with `sqlite:`, `postgres:`, `http:` or `https:`".to_owned(),
            )),
        }
    }

    /// Whether just one table or view is known to keep its metadata in `folder`.
    pub(crate) async fn has_one_in(&self, folder: &str) -> Result<bool> {
        match self {
            Self::Sql(catalog) => Ok(catalog.count_in(folder).await? == 1),
            // Asking would take a request for every table.
            Self::Rest(_) => Ok(false),
        }
    }

    /// Every table's name, in order.
    pub(crate) async fn tables(&self) -> Result<Vec<TableName>> {
        let mut tables = match self {
            Self::Sql(catalog) => catalog.tables().await?,
            Self::Rest(catalog) => catalog.tables().await?,
        };
        tables.sort();
        Ok(tables)
    }

    /// The table of exactly this name, else the one that differs from it only by letter case.
    pub(crate) async fn find(&self, name: &TableName) -> Result<Option<Entry>> {
        if let Some(metadata_location) = self.location(name).await? {
            return Ok(Some(Entry { name: name.clone(), metadata_location }));
        }
        let folded = |name: &TableName| (name.namespace.to_lowercase(), name.name.to_lowercase());
        let mut matches = self.tables().await?;
        matches.retain(|table| folded(table) == folded(name));
        if matches.len() > 1 {
            return Err(Error::AmbiguousTable { name: name.clone(), matches });
        }
        let Some(name) = matches.pop() else { return Ok(None) };
        Ok(self.location(&name).await?.map(|metadata_location| Entry { name, metadata_location }))
    }

    /// The metadata file of the table of exactly this name.
    pub(crate) async fn location(&self, name: &TableName) -> Result<Option<String>> {
        let entry = self.entries(std::slice::from_ref(name)).await?.pop();
        Ok(entry.map(|entry| entry.metadata_location))
    }

    /// The tables of exactly these names that exist, in any order.
    pub(crate) async fn entries(&self, names: &[TableName]) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for names in names.chunks(NAMES_AT_ONCE) {
            match self {
                Self::Sql(catalog) => entries.extend(catalog.entries(names).await?),
                Self::Rest(catalog) => {
                    let found =
                        try_join_all(names.iter().map(|name| catalog.location(name))).await?;
                    entries.extend(names.iter().zip(found).filter_map(|(name, location)| {
                        Some(Entry { name: name.clone(), metadata_location: location? })
                    }));
                }
            }
        }
        Ok(entries)
    }

    /// Forgets the table if it is still as `entry` has it, and says whether it did.
    pub(crate) async fn remove(&self, entry: &Entry) -> Result<bool> {
        match self {
            Self::Sql(catalog) => catalog.remove(entry).await,
            Self::Rest(catalog) => catalog.remove(entry).await,
        }
    }
}
