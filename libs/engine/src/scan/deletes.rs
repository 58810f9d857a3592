//! Which delete files apply to a data file, as the Iceberg spec's "Scan Planning" has it.

use std::collections::HashMap;

use iceberg::metadata_columns::RESERVED_FIELD_ID_DELETE_FILE_PATH;
use iceberg::scan::FileScanTaskDeleteFile;
use iceberg::spec::{DataContentType, DataFile, Literal, PrimitiveLiteral};

use super::files::ScanFile;

/// The data files that a delete file can reach.
#[derive(PartialEq, Eq, Hash)]
enum Scope {
    Table,
    Partition(i32, Vec<Option<Literal>>),
    File(String),
}

impl Scope {
    fn of_delete(delete: &ScanFile) -> Self {
        match delete.entry.content_type() {
            DataContentType::EqualityDeletes if delete.spec.is_unpartitioned() => Self::Table,
            DataContentType::EqualityDeletes => Self::partition(delete),
            _ => only_target(delete.entry.data_file())
                .map_or_else(|| Self::partition(delete), Self::File),
        }
    }

    /// Values are widened, since one partition's files may lie either side of a type's promotion.
    fn partition(file: &ScanFile) -> Self {
        let values = file.entry.data_file().partition().iter().map(|value| {
            value.map(|value| match value {
                Literal::Primitive(PrimitiveLiteral::Int(value)) => Literal::long(*value),
                Literal::Primitive(PrimitiveLiteral::Float(value)) => Literal::double(value.0),
                other => other.clone(),
            })
        });
        Self::Partition(file.spec.spec_id(), values.collect())
    }
}

/// The data file that a position delete file is about, if there is known to be just one.
fn only_target(delete: &DataFile) -> Option<String> {
    delete.referenced_data_file().or_else(|| {
        let lower = delete.lower_bounds().get(&RESERVED_FIELD_ID_DELETE_FILE_PATH)?;
        let upper = delete.upper_bounds().get(&RESERVED_FIELD_ID_DELETE_FILE_PATH)?;
        match lower.literal() {
            PrimitiveLiteral::String(path) if lower == upper => Some(path.clone()),
            _ => None,
        }
    })
}

/// The delete files of a snapshot.
pub(super) struct Deletes(HashMap<Scope, Vec<ScanFile>>);

impl Deletes {
    pub(super) fn new(files: Vec<ScanFile>) -> Self {
        let mut by_scope = HashMap::<_, Vec<_>>::new();
        for file in files {
            by_scope.entry(Scope::of_delete(&file)).or_default().push(file);
        }
        Self(by_scope)
    }

    pub(super) fn applying_to(&self, data: &ScanFile) -> Vec<FileScanTaskDeleteFile> {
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
            .map(describe)
            .collect()
    }
}

fn describe(delete: &ScanFile) -> FileScanTaskDeleteFile {
    let file = delete.entry.data_file();
    FileScanTaskDeleteFile::builder()
        .with_file_path(file.file_path().into())
        .with_file_size_in_bytes(file.file_size_in_bytes())
        .with_file_type(file.content_type())
        .with_file_format(file.file_format())
        .with_partition_spec_id(delete.spec.spec_id())
        .with_equality_ids(file.equality_ids())
        .with_referenced_data_file(file.referenced_data_file())
        .with_content_offset(file.content_offset())
        .with_content_size_in_bytes(file.content_size_in_bytes())
        .with_record_count(Some(file.record_count()))
        .with_key_metadata(file.key_metadata().map(Box::from))
        .build()
}
