//! Where files are: on this machine, or on S3. Each location says which, so one table may have both.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use iceberg::io::{
    FileIO, FileIOBuilder, FileMetadata, FileRead, FileWrite, InputFile, LocalFsStorage,
    OutputFile, Storage, StorageConfig, StorageFactory,
};
use iceberg::{Error, ErrorKind, Result};
use iceberg_storage_opendal::OpenDalStorageFactory;
use serde::{Deserialize, Serialize};

/// Reads and writes both, with Iceberg's `s3.*` among `properties`.
pub(crate) fn file_io(properties: &BTreeMap<String, String>) -> FileIO {
    let own =
        properties.iter().filter(|(key, _)| key.starts_with("s3.") || key.starts_with("client."));
    FileIOBuilder::new(Arc::new(Either)).with_props(own).build()
}

/// The path that an Iceberg location names, if it is on this machine.
pub(crate) fn local_path(location: &str) -> Option<&Path> {
    match location.strip_prefix("file://").or_else(|| location.strip_prefix("file:")) {
        Some(path) => Some(Path::new(path)),
        None => (!location.contains("://")).then(|| Path::new(location)),
    }
}

/// The bucket and key that a location names, if it is on S3.
pub(crate) fn s3_path(location: &str) -> Option<&Path> {
    let (scheme, path) = location.split_once("://")?;
    matches!(scheme, "s3" | "s3a" | "s3n").then(|| Path::new(path))
}

/// Whether a location is `folder` or inside it, however each is spelt.
pub(crate) fn is_within(location: &str, folder: &str) -> bool {
    [local_path, s3_path].into_iter().any(|path| {
        path(location).zip(path(folder)).is_some_and(|(path, folder)| path.starts_with(folder))
    })
}

#[derive(Debug, Serialize, Deserialize)]
struct Either;

#[typetag::serde(name = "NoctuaStorageFactory")]
impl StorageFactory for Either {
    fn build(&self, config: &StorageConfig) -> Result<Arc<dyn Storage>> {
        let s3 = OpenDalStorageFactory::S3 { customized_credential_load: None }.build(config)?;
        Ok(Arc::new(Routed { s3 }))
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Routed {
    s3: Arc<dyn Storage>,
}

impl Routed {
    fn of(&self, location: &str) -> Result<&dyn Storage> {
        if local_path(location).is_some() {
            Ok(&LocalFsStorage)
        } else if s3_path(location).is_some() {
            Ok(&*self.s3)
        } else {
            let message = format!("{location} is neither a local file nor on S3");
            Err(Error::new(ErrorKind::FeatureUnsupported, message))
        }
    }
}

#[async_trait]
#[typetag::serde(name = "NoctuaStorage")]
impl Storage for Routed {
    async fn exists(&self, path: &str) -> Result<bool> {
        self.of(path)?.exists(path).await
    }

    async fn metadata(&self, path: &str) -> Result<FileMetadata> {
        self.of(path)?.metadata(path).await
    }

    async fn read(&self, path: &str) -> Result<Bytes> {
        self.of(path)?.read(path).await
    }

    async fn reader(&self, path: &str) -> Result<Box<dyn FileRead>> {
        self.of(path)?.reader(path).await
    }

    async fn write(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.of(path)?.write(path, bytes).await
    }

    async fn writer(&self, path: &str) -> Result<Box<dyn FileWrite>> {
        self.of(path)?.writer(path).await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        self.of(path)?.delete(path).await
    }

    async fn delete_prefix(&self, path: &str) -> Result<()> {
        self.of(path)?.delete_prefix(path).await
    }

    async fn delete_stream(&self, mut paths: BoxStream<'static, String>) -> Result<()> {
        while let Some(path) = paths.next().await {
            self.delete(&path).await?;
        }
        Ok(())
    }

    fn new_input(&self, path: &str) -> Result<InputFile> {
        self.of(path)?.new_input(path)
    }

    fn new_output(&self, path: &str) -> Result<OutputFile> {
        self.of(path)?.new_output(path)
    }
}
