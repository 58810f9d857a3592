//! A table's files, as an engine needs them: which are live, what they may hold, and their deletes.

mod avro_names;
pub(crate) mod counts;
mod deletes;
mod extent;
mod manifests;
mod narrow;

use std::sync::Arc;

use iceberg::spec::{
    DataContentType, DataFile, Literal, ManifestContentType, ManifestEntry, ManifestEntryRef,
    ManifestStatus, NestedField, PartitionSpecRef, PrimitiveLiteral, SchemaRef, TableMetadata,
    Transform,
};

pub(crate) use self::avro_names::plainly_named;
pub(crate) use self::deletes::Deletes;
pub use self::extent::Extent;
pub(crate) use self::manifests::{Listed, ManifestCache, Manifests};
pub(crate) use self::narrow::Narrowing;
use crate::{Lake, Pin, Result};

/// Some rows that metadata describes: those of a file, or of all the files in a manifest.
pub trait Described {
    /// How many there are, if that is known.
    fn rows(&self) -> Option<u64>;

    /// What is known of their values of `field`.
    fn extent(&self, field: &NestedField) -> Extent;
}

/// Tells from metadata which rows a reader can do without.
pub trait Pruner: Sync {
    /// Drops the items that cannot hold a wanted row.
    fn retain<T: Described>(&self, items: &mut Vec<T>);
}

/// A data file or a delete file.
#[derive(Debug, Clone)]
pub struct StoredFile {
    /// Its entry in a manifest.
    pub entry: ManifestEntryRef,
    /// The partitioning that it was written under.
    pub spec: PartitionSpecRef,
    /// The delete files that a reader must apply to it.
    pub deletes: Vec<StoredFile>,
    /// Its manifest's schema, which gives the types of its bounds and partition values.
    pub(crate) schema: SchemaRef,
    /// Its manifest's location. None until it is committed.
    pub(crate) manifest: Option<Arc<str>>,
}

/// A partition's value for each field of its spec.
pub(crate) type PartitionKey = Vec<Option<PrimitiveLiteral>>;

impl StoredFile {
    pub(crate) fn uncommitted(file: DataFile, spec: PartitionSpecRef, schema: SchemaRef) -> Self {
        let entry = ManifestEntry::builder().status(ManifestStatus::Added).data_file(file).build();
        Self { entry: Arc::new(entry), spec, deletes: Vec::new(), schema, manifest: None }
    }

    /// The value of `field` in every row, if the file is partitioned by it. The file itself need
    /// not hold such a column.
    pub fn constant(&self, field: &NestedField) -> Option<&PrimitiveLiteral> {
        let values = self.entry.data_file().partition().iter();
        extent::partitioned_by(&self.spec, field, values).find_map(|part| match part {
            (Transform::Identity, Some(Literal::Primitive(value))) => Some(value),
            _ => None,
        })
    }

    /// Tells files apart. One file may hold several deletion vectors, and a file that is removed
    /// and added again is subject to other deletes.
    pub(crate) fn identity(&self) -> (&str, Option<i64>, Option<i64>) {
        let entry = &self.entry;
        (entry.file_path(), entry.data_file().content_offset(), entry.sequence_number())
    }

    pub(crate) fn is_data(&self) -> bool {
        self.entry.content_type() == DataContentType::Data
    }
}

/// Whether `field` is nested, and some files may give it other members than it has now. Iceberg's
/// reader goes by field id only at the top level, and could mix those up.
pub fn members_changed(table: &TableMetadata, field: &NestedField) -> bool {
    let mut versions = table.schemas_iter().filter_map(|schema| schema.field_by_id(field.id));
    field.field_type.is_nested() && versions.any(|version| version.field_type != field.field_type)
}

pub(crate) fn partition_key(file: &DataFile) -> PartitionKey {
    let values = file.partition().iter();
    values.map(|value| value.and_then(Literal::as_primitive_literal).map(widened)).collect()
}

/// A column may have been promoted since a file was written, so values are compared at their widest.
pub(crate) fn widened(value: PrimitiveLiteral) -> PrimitiveLiteral {
    match value {
        PrimitiveLiteral::Int(value) => PrimitiveLiteral::Long(value.into()),
        PrimitiveLiteral::Float(value) => PrimitiveLiteral::Double(f64::from(value.0).into()),
        other => other,
    }
}

impl Lake {
    /// The pin's data files that `pruner` keeps, each with its deletes.
    pub async fn files(&self, pin: &Pin, pruner: &impl Pruner) -> Result<Vec<StoredFile>> {
        if let Some(subset) = &pin.subset {
            let mut files = subset.files.to_vec();
            pruner.retain(&mut files);
            return Ok(files);
        }
        let table = self.open_pin(pin).await?;
        let Some(snapshot) = pin.snapshot(&table)? else {
            return Ok(Vec::new());
        };
        let manifests = self.manifests(&table);
        let list = manifests.list(snapshot).await?;
        let mut files = manifests.data_files(&list, pruner).await?;
        Deletes::new(manifests.delete_files(&list).await?).attach_to(&mut files);
        Ok(files)
    }

    pub(crate) async fn all_files(&self, pin: &Pin) -> Result<Vec<StoredFile>> {
        self.files(pin, &Narrowing::default()).await
    }
}

impl Manifests<'_> {
    /// The live data files that `pruner` keeps, without their deletes.
    pub(crate) async fn data_files(
        &self,
        list: &[Listed],
        pruner: &impl Pruner,
    ) -> Result<Vec<StoredFile>> {
        let mut data = holding(list, ManifestContentType::Data);
        pruner.retain(&mut data);
        let mut files = self.live_files(&data).await?;
        pruner.retain(&mut files);
        Ok(files)
    }

    pub(crate) async fn delete_files(&self, list: &[Listed]) -> Result<Vec<StoredFile>> {
        self.live_files(&holding(list, ManifestContentType::Deletes)).await
    }
}

fn holding(list: &[Listed], content: ManifestContentType) -> Vec<Listed> {
    list.iter().filter(|listed| listed.file.content == content).cloned().collect()
}
