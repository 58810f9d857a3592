//! A write that has not yet been committed.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use noctua_sql::TableName;

use super::columns::Conformer;
use super::files::FileWriter;
use super::{Mode, WriteOptions, plan};
use crate::commit::{Chosen, Commit, Removal, Staged, Target};
use crate::files::StoredFile;
use crate::{Committed, Error, Lake, Lineage, Pin, Precondition, Result, Scratch, lineage};

/// Rows on their way into a table, which only the draft's own pins can see. Dropping it removes
/// its files, and leaves the lake as it was.
pub struct Draft {
    lake: Lake,
    target: Target,
    mode: Mode,
    summary: BTreeMap<String, String>,
    precondition: Precondition,
    conformer: Conformer,
    writer: FileWriter,
    chosen: Chosen,
    staged: Staged,
}

impl Lake {
    /// Starts a write of batches that all have `schema`, to a table that need not exist yet.
    ///
    /// Columns are matched by name, ignoring case and order, and must have the table's types.
    pub async fn draft(
        &self,
        name: &TableName,
        options: WriteOptions,
        schema: &Schema,
    ) -> Result<Draft> {
        let target = plan::target(self, name, &options, schema).await?;
        let staged = Staged::new(self);
        Ok(Draft {
            lake: self.clone(),
            mode: options.mode,
            summary: options.summary,
            precondition: options.precondition,
            conformer: Conformer::new(&target, schema)?,
            writer: FileWriter::new(target.clone(), staged.clone())?,
            chosen: Chosen::default(),
            staged,
            target,
        })
    }
}

impl Draft {
    /// Adds rows.
    pub async fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.push(self.conformer.conform(batch)?).await
    }

    /// An empty table with this one's field ids and partitioning, for another engine to insert into.
    /// Its files go into this table's folder, and no reader sees them.
    pub async fn stage(&self) -> Result<Scratch> {
        let like = self.target.builder()?.build()?.metadata;
        self.lake.scratch(&like, Some(self.target.data_folder()), &[]).await
    }

    /// Adds the files that a [staging table](Self::stage) has been given.
    pub async fn adopt(&mut self, staged: Scratch) -> Result<()> {
        for file in self.lake.all_files(&self.lake.pin(staged.name()).await?).await? {
            self.writer.adopt(file.entry.data_file().clone());
        }
        Ok(())
    }

    /// Removes the files of `files`, which is a pin of this table or a [part](Lake::narrow) of one.
    /// The commit then fails unless the table is still at that pin's snapshot.
    pub async fn remove(&mut self, files: &Pin) -> Result<()> {
        let Target { name, base, .. } = &self.target;
        if self.mode == Mode::ReplacePartitions {
            return Err(Error::refused(name, "one write cannot replace both partitions and files"));
        }
        let unchanged = Precondition::Unchanged(files.clone());
        unchanged.check(name, base)?;
        self.chosen.extend(&self.lake.all_files(files).await?);
        self.precondition = unchanged;
        Ok(())
    }

    /// States what the table's rows will have been computed from. It commits even with no rows.
    pub fn set_lineage(&mut self, lineage: &Lineage) {
        self.summary.insert(lineage::PROPERTY.to_owned(), lineage.encode());
    }

    /// The rows pushed so far.
    pub async fn added(&mut self) -> Result<Pin> {
        self.writer.flush().await?;
        self.pin_with(Vec::new())
    }

    /// The whole table, as it would be if the draft were committed with no other writer in between.
    pub async fn preview(&mut self) -> Result<Pin> {
        self.writer.flush().await?;
        let Target { name, base, .. } = &self.target;
        let mut kept = Vec::new();
        if let Some(location) = base.metadata_location() {
            let removal = self.removal();
            let pin = Pin::new(name.clone(), location.to_owned(), base.metadata());
            for file in self.lake.all_files(&pin).await? {
                if !removal.removes(file.entry.data_file(), &file.spec, &self.target)? {
                    kept.push(file);
                }
            }
        }
        self.pin_with(kept)
    }

    /// Commits, as an `append` if nothing is removed.
    pub async fn commit(self) -> Result<Committed> {
        self.finish(false).await
    }

    /// Commits rows that are just those of the removed files.
    pub(crate) async fn commit_as_compaction(self) -> Result<Committed> {
        self.finish(true).await
    }

    async fn finish(mut self, compacts: bool) -> Result<Committed> {
        self.writer.flush().await?;
        let commit = Commit {
            removal: self.removal(),
            added: self.writer.into_written(),
            target: self.target,
            compacts,
            summary: self.summary,
            precondition: self.precondition,
        };
        commit.run(&self.lake, &self.staged).await
    }

    fn removal(&self) -> Removal {
        match self.mode {
            Mode::Append if self.chosen.is_empty() => Removal::Nothing,
            Mode::Append => Removal::Files(self.chosen.clone()),
            Mode::Replace => Removal::Everything,
            Mode::ReplacePartitions => Removal::partitions_of(self.writer.written()),
        }
    }

    /// A pin of `files` and the written ones, with the columns that the table will have.
    fn pin_with(&self, mut files: Vec<StoredFile>) -> Result<Pin> {
        let target = &self.target;
        files.extend(self.writer.written().iter().map(|file| {
            StoredFile::uncommitted(file.clone(), target.spec().clone(), target.schema().clone())
        }));
        let table = self.lake.table(&target.name, target.builder()?.build()?.metadata, None)?;
        Ok(Pin::new(target.name.clone(), String::new(), table.metadata()).over(table, files))
    }
}

impl std::fmt::Debug for Draft {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Draft").field("table", &self.target.name).finish_non_exhaustive()
    }
}
