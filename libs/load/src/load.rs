//! The two passes and the commit.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use futures::{StreamExt, stream};
use noctua_lake::{Lake, WriteOptions};
use noctua_sql::{TableName, TableSchema};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::columns::{Plan, Wanted};
use crate::progress::{Meter, Report};
use crate::source::Source;
use crate::{Error, Fault, LoadOptions, Progress, Stage};

/// How far reading may run ahead of writing.
const BATCHES_IN_FLIGHT: usize = 4;

/// What a load committed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Loaded {
    /// The table, as the catalog spells it.
    pub table: TableName,
    /// Whether the load created it.
    pub created: bool,
    /// The rows added.
    pub rows: u64,
    /// The rows replaced.
    pub removed_rows: u64,
    /// The table's columns.
    pub schema: TableSchema,
    /// The snapshot that the load made.
    pub snapshot_id: Option<i64>,
    /// Choices that the user should know of, such as a title line that was skipped.
    pub notes: Vec<String>,
}

/// Loads the files into the table in one commit, creating the table and its namespace if need be.
///
/// If the load fails or its future is dropped, the lake is left as it was.
pub async fn load(
    lake: &Lake,
    table: &TableName,
    files: &[PathBuf],
    options: &LoadOptions,
    progress: impl Fn(Progress) + Send + Sync + 'static,
) -> Result<Loaded, Error> {
    let report: Arc<Report> = Arc::new(progress);
    let total = total_bytes(files).await?;
    let existing = match lake.pin(table).await {
        Ok(pin) => Some(lake.arrow_schema(&pin).await?),
        Err(noctua_lake::Error::NoSuchTable { .. }) => None,
        Err(error) => return Err(error.into()),
    };
    let wanted = Wanted::new(table.clone(), existing, options.clone())?;

    let (paths, meter) = (files.to_vec(), Meter::new(&report, Stage::Scanning, total));
    let (sources, plan) = spawn_blocking(move || {
        let sources = paths.iter().map(|path| Source::scan(path, &wanted, &meter));
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        Plan::new(&sources, &wanted).map(|plan| (sources, Arc::new(plan)))
    })
    .await??;

    let (sender, mut receiver) = mpsc::channel(BATCHES_IN_FLIGHT);
    let (reader_plan, meter) = (plan.clone(), Meter::new(&report, Stage::Loading, total));
    let reader = spawn_blocking(move || {
        let mut emit =
            |batch| sender.blocking_send(batch).map_err(|_| Fault::new("the load was cancelled"));
        let mut notes = Vec::new();
        for source in sources {
            notes.extend(source.read(&reader_plan, &meter, &mut emit)?);
        }
        Ok::<_, Error>(notes)
    });

    // The channel also closes when the reader fails, so the stream ends only once the reader has succeeded.
    let mut notes = Vec::new();
    let outcome = stream::once(async {
        notes = reader.await??;
        Ok(())
    });
    let failure =
        outcome.filter_map(|outcome: Result<(), Error>| std::future::ready(outcome.err().map(Err)));
    let batches =
        stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(failure);

    let write = WriteOptions {
        mode: options.mode,
        partition_by: options.partition_by.clone(),
        ..WriteOptions::default()
    };
    let committed = lake.write(table, write, &plan.schema, batches).await?;
    notes.extend_from_slice(&plan.notes);
    Ok(Loaded {
        table: committed.pin.name,
        created: committed.created,
        rows: committed.added_rows,
        removed_rows: committed.removed_rows,
        schema: committed.pin.schema,
        snapshot_id: committed.pin.snapshot_id,
        notes,
    })
}

/// Checks every file before any is read, so that a mistyped last name is reported at once.
async fn total_bytes(files: &[PathBuf]) -> Result<u64, Error> {
    if files.is_empty() {
        return Err(Error::Options("there are no files to load".to_owned()));
    }
    let (mut total, mut seen) = (0, HashSet::new());
    for path in files {
        let unreadable = |error| Fault::from(error).in_file(path);
        let metadata = tokio::fs::metadata(path).await.map_err(unreadable)?;
        let problem = if metadata.is_dir() {
            "is a folder; name the files in it"
        } else if !metadata.is_file() {
            "is a pipe or a device, and a load reads its input twice; save it to a file first"
        } else if !seen.insert(tokio::fs::canonicalize(path).await.map_err(unreadable)?) {
            "is named twice, which would double its rows"
        } else {
            total += metadata.len();
            continue;
        };
        return Err(Fault::new(problem).in_file(path));
    }
    Ok(total)
}
