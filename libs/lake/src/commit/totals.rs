//! The `total-*` properties of a snapshot's summary.

use iceberg::spec::{DataContentType, DataFile, Summary};

const KEYS: [&str; 6] = [
    "total-data-files",
    "total-delete-files",
    "total-records",
    "total-position-deletes",
    "total-equality-deletes",
    "total-files-size",
];

/// Sums over a snapshot's live files, in the order of [`KEYS`].
#[derive(Debug, Default)]
pub(super) struct Totals([u64; 6]);

impl Totals {
    /// The totals that a summary states. They are optional, and some writers leave them out.
    pub(super) fn stated_in(summary: &Summary) -> Option<Self> {
        let mut totals = Self::default();
        for (total, key) in totals.0.iter_mut().zip(KEYS) {
            *total = summary.additional_properties.get(key)?.parse().ok()?;
        }
        Some(totals)
    }

    pub(super) fn add(&mut self, file: &DataFile) {
        self.count(file, u64::saturating_add);
    }

    pub(super) fn remove(&mut self, file: &DataFile) {
        self.count(file, u64::saturating_sub);
    }

    fn count(&mut self, file: &DataFile, by: fn(u64, u64) -> u64) {
        let [data_files, delete_files, records, position_deletes, equality_deletes, bytes] =
            &mut self.0;
        let (files, rows) = match file.content_type() {
            DataContentType::Data => (data_files, records),
            DataContentType::PositionDeletes => (delete_files, position_deletes),
            DataContentType::EqualityDeletes => (delete_files, equality_deletes),
        };
        *files = by(*files, 1);
        *rows = by(*rows, file.record_count());
        *bytes = by(*bytes, file.file_size_in_bytes());
    }

    pub(super) fn properties(&self) -> impl Iterator<Item = (String, String)> {
        KEYS.into_iter().zip(self.0).map(|(key, total)| (key.to_owned(), total.to_string()))
    }
}
