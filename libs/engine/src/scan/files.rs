//! Lists the data files of a snapshot that may hold rows for a scan.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, Result, ScalarValue};
use datafusion::physical_optimizer::pruning::PruningPredicate;
use iceberg::spec::{DataFileFormat, PrimitiveLiteral};
use noctua_lake::files::{Described, Extent, Pruner, StoredFile};

use super::condition::Condition;
use super::value::scalar;
use super::{PinnedTable, Unreadable};

pub(super) async fn list(
    table: &PinnedTable,
    condition: Option<Condition>,
) -> Result<Vec<StoredFile>> {
    let pruner = ByCondition {
        table,
        predicate: condition
            .and_then(|condition| PruningPredicate::try_new(condition, table.schema.clone()).ok()),
    };
    let files = table.lake.files(&table.pin, &pruner).await.map_err(|error| match error {
        noctua_lake::Error::Unreadable { what, cause } => Unreadable::new(&what, cause),
        other => Unreadable::new(&table.name().to_string(), other),
    })?;
    if let Some(file) = files.iter().find(|it| it.entry.file_format() != DataFileFormat::Parquet) {
        let format = file.entry.file_format();
        let cause = format!("it is {format}; rewrite the table's files as Parquet");
        return Err(Unreadable::new(file.entry.file_path(), cause).into());
    }
    Ok(files)
}

/// Drops the items whose extents rule the condition out.
struct ByCondition<'a> {
    table: &'a PinnedTable,
    predicate: Option<PruningPredicate>,
}

impl Pruner for ByCondition<'_> {
    fn retain<T: Described>(&self, items: &mut Vec<T>) {
        let Some(predicate) = &self.predicate else {
            return;
        };
        // This fails when a bound does not survive a cast, which rules nothing out.
        if let Ok(keep) = predicate.prune(&Extents { table: self.table, items }) {
            let mut keep = keep.into_iter();
            items.retain(|_| keep.next().unwrap_or(true));
        }
    }
}

/// The extents of some files or manifests, in the shape that DataFusion's pruning reads.
struct Extents<'a, T> {
    table: &'a PinnedTable,
    items: &'a [T],
}

impl<T: Described> Extents<'_, T> {
    fn bounds(
        &self,
        column: &Column,
        bound: fn(Extent) -> Option<PrimitiveLiteral>,
    ) -> Option<ArrayRef> {
        let at = self.table.schema.index_of(&column.name).ok()?;
        let field = &self.table.fields()[at];
        let unknown = ScalarValue::try_from(self.table.schema.field(at).data_type()).ok()?;
        let known = |item: &T| scalar(&bound(item.extent(field))?, field);
        let values = self.items.iter().map(|item| known(item).unwrap_or_else(|| unknown.clone()));
        ScalarValue::iter_to_array(values).ok()
    }
}

impl<T: Described> PruningStatistics for Extents<'_, T> {
    fn num_containers(&self) -> usize {
        self.items.len()
    }

    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column, |extent| extent.min)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column, |extent| extent.max)
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        let field = &self.table.fields()[self.table.schema.index_of(&column.name).ok()?];
        let nulls = self.items.iter().map(|item| item.extent(field).nulls);
        Some(Arc::new(nulls.collect::<UInt64Array>()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.items.iter().map(T::rows).collect::<UInt64Array>()))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
