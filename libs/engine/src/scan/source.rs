//! Opens a table's data files through its `FileIO`, counting what is read.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use iceberg::arrow::ArrowFileReader;
use iceberg::io::{FileMetadata, FileRead};
use iceberg::spec::{ManifestEntry, NameMapping, NestedField, NestedFieldRef};
use iceberg::table::Table;
use parquet::file::metadata::ParquetMetaData;

use super::{Footers, Unreadable, defaults, field_ids};
use crate::Reads;

/// What it takes to read one table's files.
#[derive(Debug, Clone)]
pub(super) struct Source {
    pub(super) table: Table,
    pub(super) name_mapping: Option<Arc<NameMapping>>,
    pub(super) footers: Footers,
    pub(super) reads: Reads,
}

/// A file's footer.
pub(super) struct Footer {
    /// With the names that its columns have in the table today.
    pub(super) renamed: ParquetMetaData,
    pub(super) original: Arc<ParquetMetaData>,
}

impl Footer {
    /// Whether the file holds this top-level column of the table.
    pub(super) fn has_column(&self, field: &NestedField) -> bool {
        let columns = self.renamed.file_metadata().schema().get_fields();
        columns.iter().any(|column| column.name() == field.name)
    }
}

impl Source {
    pub(super) async fn open(&self, entry: &ManifestEntry) -> Result<ArrowFileReader, Unreadable> {
        let path = entry.file_path();
        let file = async { self.table.file_io().new_input(path)?.reader().await }.await;
        let file = file.map_err(|error| Unreadable::new(path, error))?;
        let counted = Counted { file, reads: self.reads.clone() };
        Ok(ArrowFileReader::new(
            FileMetadata { size: entry.file_size_in_bytes() },
            Box::new(counted),
        ))
    }

    /// Fails if the file's values of `wanted` would be misread.
    pub(super) async fn footer(
        &self,
        entry: &ManifestEntry,
        file: &mut ArrowFileReader,
        wanted: &[NestedFieldRef],
    ) -> Result<Footer, Unreadable> {
        let path = entry.file_path();
        let original = self.footers.get(path, entry.file_size_in_bytes(), file).await?;
        let fields = self.table.metadata().current_schema().as_struct();
        let renamed = field_ids::rename(&original, fields, self.name_mapping.as_deref())
            .map_err(|error| Unreadable::new(path, error))?;
        let footer = Footer { renamed, original };
        defaults::check(&footer, wanted).map_err(|cause| Unreadable::new(path, cause))?;
        Ok(footer)
    }
}

struct Counted {
    file: Box<dyn FileRead>,
    reads: Reads,
}

#[async_trait]
impl FileRead for Counted {
    async fn read(&self, range: Range<u64>) -> iceberg::Result<Bytes> {
        let bytes = self.file.read(range).await?;
        self.reads.add(bytes.len() as u64);
        Ok(bytes)
    }
}
