//! Lists the data files of a snapshot that may hold rows for a scan.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, Result, ScalarValue};
use datafusion::physical_optimizer::pruning::PruningPredicate;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::scan::FileScanTaskDeleteFile;
use iceberg::spec::{
    DataFileFormat, Literal, ManifestContentType, ManifestEntryRef, ManifestFile, NestedField,
    PartitionSpecRef, Transform,
};

use super::condition::Condition;
use super::deletes::Deletes;
use super::ranges::{Range, partitioned_by};
use super::value::scalar;
use super::{PinnedTable, Unreadable};

const MANIFESTS_AT_ONCE: usize = 16;

/// A data file, or a delete file, with the spec that it was written under.
pub(super) struct ScanFile {
    pub(super) entry: ManifestEntryRef,
    pub(super) spec: PartitionSpecRef,
    pub(super) deletes: Vec<FileScanTaskDeleteFile>,
}

impl ScanFile {
    /// DataFusion's Parquet scan knows neither Iceberg's deletes nor its encryption.
    pub(super) fn needs_iceberg_reader(&self) -> bool {
        !self.deletes.is_empty() || self.entry.data_file().key_metadata().is_some()
    }

    /// The value of `field` in every row, if the file is partitioned by it. The file itself need
    /// not hold such a column.
    pub(super) fn constant(&self, field: &NestedField) -> Option<ScalarValue> {
        partitioned_by(&self.spec, field, self.entry.data_file().partition().iter()).find_map(
            |part| match part {
                (Transform::Identity, Some(Literal::Primitive(value))) => scalar(value, field),
                _ => None,
            },
        )
    }
}

pub(super) async fn list(
    table: &PinnedTable,
    condition: Option<Condition>,
) -> Result<Vec<ScanFile>> {
    let Some(snapshot) = &table.snapshot else {
        return Ok(Vec::new());
    };
    let pruner = Pruner {
        table,
        predicate: condition
            .and_then(|condition| PruningPredicate::try_new(condition, table.schema.clone()).ok()),
    };

    let list = table.caches.manifest_list(&table.table, snapshot).await?;
    let (mut data, mut deletes) = (Vec::new(), Vec::new());
    for file in list.entries() {
        let id = file.partition_spec_id;
        let spec = (table.table.metadata().partition_spec_by_id(id).cloned()).ok_or_else(|| {
            Unreadable::new(&file.manifest_path, format!("the table has no partition spec {id}"))
        })?;
        match file.content {
            ManifestContentType::Data => data.push((file.clone(), spec)),
            ManifestContentType::Deletes => deletes.push((file.clone(), spec)),
        }
    }

    pruner.retain(
        &mut data,
        |_| None,
        |(manifest, spec), field| Range::in_manifest(manifest, spec, field),
    );
    let mut files = live_files(table, data).await?;
    pruner.retain(
        &mut files,
        |file| Some(file.entry.record_count()),
        |file, field| Range::in_file(file.entry.data_file(), &file.spec, field),
    );

    let deletes = Deletes::new(live_files(table, deletes).await?);
    for file in &mut files {
        let format = file.entry.file_format();
        if format != DataFileFormat::Parquet {
            let cause = format!("it is {format}; rewrite the table's files as Parquet");
            return Err(Unreadable::new(file.entry.file_path(), cause).into());
        }
        file.deletes = deletes.applying_to(file);
    }
    Ok(files)
}

async fn live_files(
    table: &PinnedTable,
    manifests: Vec<(ManifestFile, PartitionSpecRef)>,
) -> Result<Vec<ScanFile>, Unreadable> {
    stream::iter(manifests)
        .map(|(file, spec)| async move {
            let manifest = table.caches.manifest(&table.table, &file).await?;
            let live = manifest.entries().iter().filter(|entry| entry.is_alive());
            Ok(live
                .map(|entry| ScanFile {
                    entry: entry.clone(),
                    spec: spec.clone(),
                    deletes: Vec::new(),
                })
                .collect::<Vec<_>>())
        })
        .buffered(MANIFESTS_AT_ONCE)
        .try_concat()
        .await
}

struct Pruner<'a> {
    table: &'a PinnedTable,
    predicate: Option<PruningPredicate>,
}

impl Pruner<'_> {
    /// Drops the items whose ranges rule the condition out.
    fn retain<T>(
        &self,
        items: &mut Vec<T>,
        rows: fn(&T) -> Option<u64>,
        range: fn(&T, &NestedField) -> Range,
    ) {
        let Some(predicate) = &self.predicate else {
            return;
        };
        // This fails when a bound does not survive a cast, which rules nothing out.
        if let Ok(keep) = predicate.prune(&Ranges { table: self.table, items, rows, range }) {
            let mut keep = keep.into_iter();
            items.retain(|_| keep.next().unwrap_or(true));
        }
    }
}

/// The ranges of some files or manifests, in the shape that DataFusion's pruning reads.
struct Ranges<'a, T> {
    table: &'a PinnedTable,
    items: &'a [T],
    rows: fn(&T) -> Option<u64>,
    range: fn(&T, &NestedField) -> Range,
}

impl<T> Ranges<'_, T> {
    fn of(&self, column: &Column) -> Option<impl Iterator<Item = Range>> {
        let field = &self.table.fields()[self.table.schema.index_of(&column.name).ok()?];
        Some(self.items.iter().map(|item| (self.range)(item, field)))
    }

    fn bounds(&self, column: &Column, bound: fn(Range) -> Option<ScalarValue>) -> Option<ArrayRef> {
        let unknown = ScalarValue::try_from(
            self.table.schema.field_with_name(&column.name).ok()?.data_type(),
        )
        .ok()?;
        ScalarValue::iter_to_array(
            self.of(column)?.map(|range| bound(range).unwrap_or_else(|| unknown.clone())),
        )
        .ok()
    }
}

impl<T> PruningStatistics for Ranges<'_, T> {
    fn num_containers(&self) -> usize {
        self.items.len()
    }

    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column, |range| range.min)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column, |range| range.max)
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.of(column)?.map(|range| range.nulls).collect::<UInt64Array>()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.items.iter().map(self.rows).collect::<UInt64Array>()))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
