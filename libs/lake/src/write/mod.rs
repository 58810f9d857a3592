//! Writing batches to a table in one commit.

mod columns;
mod draft;
mod files;
mod partition_by;
mod partitioner;
mod plan;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use futures::{Stream, TryStreamExt};
use noctua_sql::TableName;

pub use self::draft::Draft;
pub use self::partition_by::PartitionBy;
pub(crate) use self::partition_by::is_avro_name;
pub(crate) use self::partitioner::day_of;
use crate::{Committed, Error, Lake, Precondition};

/// What becomes of the rows that a table already has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// They stay.
    #[default]
    Append,
    /// They go, and the table takes the new rows' columns.
    Replace,
    /// Those in the partitions that the new rows fall in go.
    ReplacePartitions,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Append => "append",
            Self::Replace => "replace",
            Self::ReplacePartitions => "replace-partitions",
        })
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::Append, Self::Replace, Self::ReplacePartitions]
            .into_iter()
            .find(|mode| mode.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| "expected append, replace or replace-partitions".to_owned())
    }
}

/// How to write. The default appends, and follows other writers' commits.
#[derive(Debug, Clone, Default)]
pub struct WriteOptions {
    /// What becomes of the rows already there.
    pub mode: Mode,
    /// The partitioning of a new or replaced table. Otherwise it must be empty or the table's own.
    pub partition_by: PartitionBy,
    /// Properties to store in the snapshot's summary, so that they commit with the rows.
    pub summary: BTreeMap<String, String>,
    /// What must hold of the table at the moment of the commit.
    pub precondition: Precondition,
}

impl Lake {
    /// Writes the batches, which all have `schema`, in one commit. Creates a missing table and namespace.
    ///
    /// This is a [draft](Self::draft) that is committed at the end of the stream.
    /// If the stream yields an error, the write fails or the future is dropped, the lake is left as it was.
    #[tracing::instrument(skip_all, fields(table = %name, mode = %options.mode))]
    pub async fn write<E: From<Error>>(
        &self,
        name: &TableName,
        options: WriteOptions,
        schema: &Schema,
        batches: impl Stream<Item = Result<RecordBatch, E>>,
    ) -> Result<Committed, E> {
        let mut draft = self.draft(name, options, schema).await?;
        let mut batches = std::pin::pin!(batches);
        while let Some(batch) = batches.try_next().await? {
            draft.push(&batch).await?;
        }
        Ok(draft.commit().await?)
    }
}
