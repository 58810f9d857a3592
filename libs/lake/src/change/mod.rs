//! What changed in a table between two snapshots, from manifests alone.
//!
//! The [history] between them is a list of steps, and each step's [difference] is read from the
//! manifests that it did not share with the snapshot before. So the cost follows the change, not the table.

mod activity;
mod difference;
mod history;
mod partition;
mod table;

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::table::Table;

pub use self::activity::Activity;
use self::difference::Difference;
pub(crate) use self::history::ancestors;
pub use self::history::{Break, Position};
pub use self::partition::Partition;
pub(crate) use self::table::emptied;
pub use self::table::{ChangeRows, ChangeTable};
use crate::files::StoredFile;
use crate::{Counts, Lake, Pin, Result, Touched};

const STEPS_AT_ONCE: usize = 8;

/// What became of a table's rows between a [`Position`] and a [`Pin`].
///
/// A commit is judged by what it did, not by what its writer called it: an `overwrite` that only
/// added files is an append. Compaction (a `replace` snapshot) is no change. Since a table's
/// [origin](Pin::origin), all that it holds is one append.
#[derive(Debug, Clone)]
pub struct Change {
    pin: Pin,
    table: Table,
    since: Position,
    /// Oldest first, and none of them empty.
    differences: Arc<[Difference]>,
    restatements: Vec<Restatement>,
    first_commit: Option<DateTime<Utc>>,
    needed: Vec<i64>,
}

/// A commit that did more than add rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Restatement {
    /// The snapshot that it made.
    pub snapshot_id: i64,
    /// What it did.
    pub kind: RestatementKind,
}

/// What a [`Restatement`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RestatementKind {
    /// It removed rows and wrote others, as a merge or an update does.
    Overwrite,
    /// It only removed rows.
    Delete,
    /// The snapshots before it have expired, and files were removed among them. Which of the new
    /// files were appended, and which only compacted, can no longer be told.
    Expired,
}

impl fmt::Display for RestatementKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Overwrite => "overwrite",
            Self::Delete => "delete",
            Self::Expired => "expired history",
        })
    }
}

impl Lake {
    /// What changed between `since` and the pin. It opens no data file.
    ///
    /// Fails with [`Error::Broken`](crate::Error::Broken) if the pin does not follow from `since`.
    #[tracing::instrument(level = "debug", skip_all, fields(table = %pin.name))]
    pub async fn changes(&self, pin: &Pin, since: Position) -> Result<Change> {
        let table = self.open_pin(pin).await?;
        let steps = history::steps(pin, &table, since)?;
        let manifests = self.manifests(&table);
        let reads: Vec<_> = steps.iter().map(|step| Difference::of(manifests, step)).collect();
        let read: Vec<_> = stream::iter(reads).buffered(STEPS_AT_ONCE).try_collect().await?;

        let (mut differences, mut restatements, mut needed) = (Vec::new(), Vec::new(), Vec::new());
        let mut first_commit = None;
        for (step, difference) in steps.iter().zip(read) {
            if let Some(kind) = difference.restates {
                restatements.push(Restatement { snapshot_id: step.to.snapshot_id(), kind });
            }
            if !difference.is_empty() {
                first_commit = first_commit.or(DateTime::from_timestamp_millis(step.earliest_ms));
                differences.push(difference);
            }
            // Files live on into later snapshots, until a step removes them.
            if !differences.is_empty() {
                needed.extend(step.removes_from());
            }
        }
        needed.extend(pin.snapshot_id);
        Ok(Change {
            pin: pin.clone(),
            table: table.clone(),
            since,
            differences: differences.into(),
            restatements,
            first_commit,
            needed,
        })
    }
}

impl Change {
    /// Where the change starts.
    pub fn since(&self) -> Position {
        self.since
    }

    /// The table where the change ends.
    pub fn pin(&self) -> &Pin {
        &self.pin
    }

    /// Whether the table has the very rows that it had.
    pub fn is_empty(&self) -> bool {
        self.differences.is_empty()
    }

    /// When the rows first changed; where history has expired, the earliest that it may have been.
    pub fn first_commit(&self) -> Option<DateTime<Utc>> {
        self.first_commit
    }

    /// The commits that did more than add rows, oldest first.
    pub fn restatements(&self) -> &[Restatement] {
        &self.restatements
    }

    /// The snapshots to [retain](Lake::retain) while the change's files are read, ending with the pinned one.
    pub fn snapshots_needed(&self) -> Vec<i64> {
        self.needed.clone()
    }

    /// The rows of the commits that only added rows, even those that a restatement then removed.
    pub fn appended(&self) -> Pin {
        self.over(self.appended_files())
    }

    /// The rows of the files that restatements changed, as they were.
    ///
    /// The old rows, plus [`after`](Self::after), less these, are the new rows, counting repeats.
    /// A row that only moved to another file is in both.
    pub fn before(&self) -> Pin {
        self.over(self.differences.iter().flat_map(Difference::before))
    }

    /// The appended rows, and the rows of the files that restatements changed, as they left them.
    pub fn after(&self) -> Pin {
        self.over(self.differences.iter().flat_map(Difference::after))
    }

    /// The size of the [appended](Self::appended) files.
    pub fn appended_counts(&self) -> Counts {
        Counts::of(self.appended_files())
    }

    /// The size of all the data files added, by appends and by restatements.
    pub fn added_counts(&self) -> Counts {
        Counts::of(self.differences.iter().flat_map(|difference| &difference.added))
    }

    /// The size of the data files removed and of the delete files added.
    pub fn removed_counts(&self) -> Counts {
        let differences = self.differences.iter();
        Counts::of(differences.flat_map(|it| it.removed.iter().chain(&it.new_deletes)))
    }

    /// The values of `column` in the rows that were added, overwritten or deleted.
    pub fn touched(&self, column: &str) -> Result<Touched> {
        let field = self.pin.field(&self.table, column)?;
        Ok(self.differences.iter().flat_map(|difference| difference.touched(field)).collect())
    }

    /// As [`touched`](Self::touched), for the [restatements](Self::restatements) alone.
    pub fn restated(&self, column: &str) -> Result<Touched> {
        let field = self.pin.field(&self.table, column)?;
        let restating = self.differences.iter().filter(|difference| difference.restates.is_some());
        Ok(restating.flat_map(|difference| difference.touched(field)).collect())
    }

    /// The partitions in which rows were added, overwritten or deleted, in order.
    pub fn partitions(&self) -> Vec<Partition> {
        partition::Partitions::of(self.changed_files()).describe()
    }

    fn appended_files(&self) -> impl Iterator<Item = &StoredFile> {
        let appends = self.differences.iter().filter(|difference| difference.restates.is_none());
        appends.flat_map(|difference| &difference.added)
    }

    fn changed_files(&self) -> impl Iterator<Item = &StoredFile> {
        self.differences.iter().flat_map(|it| it.before().chain(&it.added))
    }

    fn over<'a>(&self, files: impl Iterator<Item = &'a StoredFile>) -> Pin {
        self.pin.over(self.table.clone(), files.cloned().collect())
    }
}
