//! Which delete files apply to a data file, as the Iceberg spec's "Scan Planning" has it.

use std::collections::HashMap;

use iceberg::metadata_columns::RESERVED_FIELD_ID_DELETE_FILE_PATH;
use iceberg::spec::{DataContentType, DataFile, Datum, PrimitiveLiteral};

use super::{PartitionKey, StoredFile, partition_key};

/// The data files that a delete file can reach.
#[derive(PartialEq, Eq, Hash)]
enum Scope {
    Table,
    Partition(i32, PartitionKey),
    File(String),
}

impl Scope {
    fn of_delete(delete: &StoredFile) -> Self {
        let file = delete.entry.data_file();
        match (file.content_type(), file.referenced_data_file(), targets(file)) {
            (DataContentType::EqualityDeletes, ..) if delete.spec.is_unpartitioned() => Self::Table,
            (DataContentType::EqualityDeletes, ..) => Self::partition(delete),
            (_, Some(path), _) => Self::File(path),
            (_, _, Some((first, last))) if first == last => Self::File(first.to_owned()),
            _ => Self::partition(delete),
        }
    }

    fn partition(file: &StoredFile) -> Self {
        Self::Partition(file.spec.spec_id(), partition_key(file.entry.data_file()))
    }
}

/// Bounds on the paths of the data files that a position delete file is about.
fn targets(delete: &DataFile) -> Option<(&str, &str)> {
    fn path(bounds: &HashMap<i32, Datum>) -> Option<&str> {
        match bounds.get(&RESERVED_FIELD_ID_DELETE_FILE_PATH)?.literal() {
            PrimitiveLiteral::String(path) => Some(path),
            _ => None,
        }
    }
    path(delete.lower_bounds()).zip(path(delete.upper_bounds()))
}

/// Some delete files, ready to be matched with data files.
pub(crate) struct Deletes(HashMap<Scope, Vec<StoredFile>>);

impl Deletes {
    pub(crate) fn new(files: impl IntoIterator<Item = StoredFile>) -> Self {
        let mut by_scope = HashMap::<_, Vec<_>>::new();
        for file in files {
            by_scope.entry(Scope::of_delete(&file)).or_default().push(file);
        }
        Self(by_scope)
    }

    pub(crate) fn attach_to(&self, files: &mut [StoredFile]) {
        for file in files {
            file.deletes = self.applying_to(file);
        }
    }

    pub(crate) fn applying_to(&self, data: &StoredFile) -> Vec<StoredFile> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let written = data.entry.sequence_number();
        [Scope::Table, Scope::partition(data), Scope::File(data.entry.file_path().into())]
            .iter()
            .filter_map(|scope| self.0.get(scope))
            .flatten()
            // An equality delete spares the rows of its own commit, which is how upserts work.
            .filter(|delete| match delete.entry.content_type() {
                DataContentType::EqualityDeletes => delete.entry.sequence_number() > written,
                _ => delete.entry.sequence_number() >= written,
            })
            .cloned()
            .collect()
    }
}
