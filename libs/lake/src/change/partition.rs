//! The partitions that some files are in, under whichever specs they were written.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use iceberg::spec::{PartitionField, TableMetadata, Transform};

use crate::Touched;
use crate::files::{Narrowing, PartitionKey, StoredFile, partition_key};

/// One partition of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    /// The partitioning that it belongs to, which need not be the table's present one.
    pub spec_id: i32,
    /// Each partition field's name and value, where none is NULL. With no fields, it is the whole table.
    pub values: Vec<(String, Option<String>)>,
}

/// As in `at_day=2024-01-15/region=eu`.
impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, (name, value)) in self.values.iter().enumerate() {
            let separator = if at == 0 { "" } else { "/" };
            write!(f, "{separator}{name}={}", value.as_deref().unwrap_or("null"))?;
        }
        Ok(())
    }
}

/// A set of partitions, by spec, each with one of its files to stand for it.
pub(super) struct Partitions<'a>(BTreeMap<i32, HashMap<PartitionKey, &'a StoredFile>>);

impl<'a> Partitions<'a> {
    pub(super) fn of(files: impl IntoIterator<Item = &'a StoredFile>) -> Self {
        let mut specs = BTreeMap::<_, HashMap<_, _>>::new();
        for file in files {
            let key = partition_key(file.entry.data_file());
            specs.entry(file.spec.spec_id()).or_default().insert(key, file);
        }
        Self(specs)
    }

    pub(super) fn describe(&self) -> Vec<Partition> {
        let in_order = self.0.values().flat_map(|partitions| {
            let mut partitions: Vec<_> = partitions.iter().collect();
            partitions.sort_by(|a, b| a.0.partial_cmp(b.0).unwrap_or(Ordering::Equal));
            partitions
        });
        in_order.map(|(_, file)| describe(file)).collect()
    }

    /// Rules out many of the manifests and files that have no row in these partitions.
    pub(super) fn narrowing(&self, table: &TableMetadata) -> Narrowing {
        narrowing(self.0.values().flat_map(HashMap::values).copied().collect(), table)
    }

    /// Keeps the files that may have a row in one of these partitions.
    pub(super) fn retain(&self, files: &mut Vec<StoredFile>, table: &TableMetadata) {
        let each: BTreeMap<_, Vec<_>> = (self.0.iter())
            .map(|(spec_id, partitions)| {
                let alone = |file: &&'a StoredFile| (*file, narrowing(vec![file], table));
                (spec_id, partitions.values().map(alone).collect())
            })
            .collect();
        files.retain(|file| {
            let (own, key) = (file.spec.spec_id(), partition_key(file.entry.data_file()));
            let mut of_other_specs = each.iter().filter(|(id, _)| ***id != own).flat_map(|it| it.1);
            self.0.get(&own).is_some_and(|partitions| partitions.contains_key(&key))
                || of_other_specs.any(|(other, values)| agree(file, other) && values.admits(file))
        });
    }
}

/// The values that the partitions of `files` allow in the columns that they divide.
fn narrowing(files: Vec<&StoredFile>, table: &TableMetadata) -> Narrowing {
    let sources: BTreeSet<_> =
        files.iter().flat_map(|file| file.spec.fields()).map(|field| field.source_id).collect();
    let fields = sources.into_iter().filter_map(|id| table.current_schema().field_by_id(id));
    let values = fields.map(|field| {
        (field.clone(), files.iter().map(|file| Touched::of(&file.partition(), field)).collect())
    });
    Narrowing(values.collect())
}

/// Whether two files have the same value in each partition field that their specs share.
fn agree(a: &StoredFile, b: &StoredFile) -> bool {
    let fields = |file: &StoredFile| -> Vec<_> {
        let meanings = file.spec.fields().iter().map(|field| (field.source_id, field.transform));
        meanings.zip(partition_key(file.entry.data_file())).collect()
    };
    let (a, b) = (fields(a), fields(b));
    a.iter().all(|a| b.iter().all(|b| a.0 != b.0 || a.1 == b.1))
}

fn describe(file: &StoredFile) -> Partition {
    let text = |field: &PartitionField, value| {
        let source = file.schema.field_by_id(field.source_id)?;
        let ty = field.transform.result_type(&source.field_type).ok()?;
        Some(field.transform.to_human_string(&ty, Some(value)))
    };
    let values = (file.spec.fields().iter().zip(file.entry.data_file().partition().iter()))
        .filter(|(field, _)| field.transform != Transform::Void)
        .map(|(field, value)| (field.name.clone(), value.and_then(|value| text(field, value))));
    Partition { spec_id: file.spec.spec_id(), values: values.collect() }
}
