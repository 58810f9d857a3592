//! The handle on a catalog and its tables.

use std::collections::BTreeMap;

use arrow::datatypes::Schema;
use futures::future::try_join_all;
use iceberg::arrow::schema_to_arrow_schema;
use iceberg::io::FileIO;
use iceberg::spec::TableMetadata;
use iceberg::table::Table;
use iceberg::{NamespaceIdent, Runtime, TableIdent};
use moka::future::Cache;
use noctua_sql::TableName;

use crate::catalog::{Catalog, Entry};
use crate::files::ManifestCache;
use crate::profile::{self, ProfileCache};
use crate::storage::{self, local_path, s3_path};
use crate::{CatalogConfig, Error, Pin, Result};

const OPEN_TABLES: u64 = 64;

/// A catalog and the tables in it. Clones are cheap and share connections and caches.
#[derive(Debug, Clone)]
pub struct Lake {
    /// The catalog's.
    pub(crate) name: String,
    pub(crate) catalog: Catalog,
    pub(crate) file_io: FileIO,
    /// As a location, with no slash at its end.
    pub(crate) warehouse: String,
    /// By metadata location. A metadata file never changes, so an entry is never stale.
    open_tables: Cache<String, Table>,
    pub(crate) manifest_cache: ManifestCache,
    pub(crate) profiles: ProfileCache,
}

impl Lake {
    /// Opens the lake, creating its database and folders if they are missing.
    /// Several processes may open, read and write one lake at once.
    pub async fn open(config: &CatalogConfig) -> Result<Self> {
        Self::open_with(config, &BTreeMap::new()).await
    }

    /// As [`Self::open`], with Iceberg's properties for S3 and for a REST catalog.
    pub async fn open_with(
        config: &CatalogConfig,
        properties: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let unusable =
            |cause: String| Error::Config(format!("warehouse {}: {cause}", config.warehouse));
        // Metadata holds whole paths, which must not depend on the writer's working directory.
        let folder = local_path(&config.warehouse).map(std::path::absolute).transpose();
        let folder = folder.map_err(|error| unusable(error.to_string()))?;
        let warehouse = match &folder {
            Some(folder) => format!("file://{}", folder.display()),
            None if s3_path(&config.warehouse).is_some() => config.warehouse.clone(),
            None => return Err(unusable("it must be a local folder or start with s3://".into())),
        };
        let warehouse = warehouse.trim_end_matches('/').to_owned();
        let catalog = Catalog::open(config, properties).await?;
        if let Some(folder) = folder {
            tokio::fs::create_dir_all(folder).await.map_err(|error| unusable(error.to_string()))?;
        }
        Ok(Self {
            name: config.name.clone(),
            catalog,
            file_io: storage::file_io(properties),
            warehouse,
            open_tables: Cache::new(OPEN_TABLES),
            manifest_cache: ManifestCache::new(),
            profiles: profile::cache(),
        })
    }

    /// Every table's name, in order.
    pub async fn tables(&self) -> Result<Vec<TableName>> {
        self.catalog.tables().await
    }

    /// Pins the table of exactly this name, else the one that differs only by letter case.
    #[tracing::instrument(level = "debug", skip_all, fields(table = %name))]
    pub async fn pin(&self, name: &TableName) -> Result<Pin> {
        let (_, table) = self.existing(name).await?;
        Ok(Pin::new(name.clone(), table.metadata_location_result()?.to_owned(), table.metadata()))
    }

    /// Pins the table of exactly this name, if there is one. A miss lists no other tables.
    pub async fn pin_exact(&self, name: &TableName) -> Result<Option<Pin>> {
        Ok(self.pin_existing(std::slice::from_ref(name)).await?.pop())
    }

    /// As [`Self::pin_exact`] for each name, in fewer trips to the catalog and in any order.
    pub async fn pin_existing(&self, names: &[TableName]) -> Result<Vec<Pin>> {
        let pin = |Entry { name, metadata_location }| async move {
            let table = self.table_at(&name, &metadata_location).await?;
            Ok(Pin::new(name, metadata_location, table.metadata()))
        };
        try_join_all(self.catalog.entries(names).await?.into_iter().map(pin)).await
    }

    /// The table as it was when pinned, whatever the catalog says now.
    pub async fn open_pin(&self, pin: &Pin) -> Result<Table> {
        match &pin.subset {
            Some(subset) => Ok(Table::clone(&subset.table)),
            None => self.table_at(&pin.name, &pin.metadata_location).await,
        }
    }

    /// The pinned table's columns, as the Arrow types that it stores.
    pub async fn arrow_schema(&self, pin: &Pin) -> Result<Schema> {
        let table = self.open_pin(pin).await?;
        Ok(schema_to_arrow_schema(table.metadata().current_schema())?)
    }

    /// The table as it is now, and its name as the catalog spells it.
    pub(crate) async fn current(&self, name: &TableName) -> Result<Option<(TableName, Table)>> {
        let Some(entry) = self.catalog.find(name).await? else {
            return Ok(None);
        };
        let table = self.table_at(&entry.name, &entry.metadata_location).await?;
        Ok(Some((entry.name, table)))
    }

    pub(crate) async fn existing(&self, name: &TableName) -> Result<(TableName, Table)> {
        match self.current(name).await? {
            Some(found) => Ok(found),
            None => Err(Error::NoSuchTable {
                name: name.clone(),
                nearest: nearest(name, self.tables().await?),
            }),
        }
    }

    pub(crate) async fn table_at(
        &self,
        name: &TableName,
        metadata_location: &str,
    ) -> Result<Table> {
        if let Some(table) = self.open_tables.get(metadata_location).await {
            return Ok(table);
        }
        let metadata = TableMetadata::read_from(&self.file_io, metadata_location).await?;
        let table = self.table(name, metadata, Some(metadata_location))?;
        self.open_tables.insert(metadata_location.to_owned(), table.clone()).await;
        Ok(table)
    }

    /// A table over this metadata, which has no location if it is not yet committed.
    pub(crate) fn table(
        &self,
        name: &TableName,
        metadata: TableMetadata,
        metadata_location: Option<&str>,
    ) -> Result<Table> {
        let namespace = NamespaceIdent::from_strs(name.namespace.split('.'))?;
        let mut builder = Table::builder()
            .identifier(TableIdent::new(namespace, name.name.clone()))
            .metadata(metadata)
            .file_io(self.file_io.clone())
            .runtime(Runtime::try_current()?);
        if let Some(location) = metadata_location {
            builder = builder.metadata_location(location);
        }
        Ok(builder.build()?)
    }
}

/// The same table in another namespace, else the one whose whole name is most alike.
fn nearest(name: &TableName, tables: Vec<TableName>) -> Option<TableName> {
    if let Some(table) = tables.iter().find(|table| table.name.eq_ignore_ascii_case(&name.name)) {
        return Some(table.clone());
    }
    let spellings: Vec<_> = tables.iter().map(TableName::to_string).collect();
    let best = noctua_sql::nearest(&name.to_string(), spellings.iter().map(String::as_str))?;
    tables.into_iter().find(|table| table.to_string() == best)
}
