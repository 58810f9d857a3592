//! Turns batches into Parquet files, one partition to a file, in bounded memory.
//!
//! Rows are held until they fill a buffer, which is then written out a few partitions at a time.
//! So neither memory nor open files grow with the number of partitions, as they would with a writer for each.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::interleave_record_batch;
use futures::{StreamExt, stream};
use iceberg::io::OutputFile;
use iceberg::spec::{DataFile, Datum, PrimitiveLiteral, Struct};
use iceberg::writer::file_writer::{FileWriter as _, FileWriterBuilder, ParquetWriterBuilder};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use uuid::Uuid;

use super::partitioner::Partitioner;
use crate::commit::{Staged, Target};
use crate::{Error, Result};

/// The most memory that waiting rows take, and so about the largest file before compression.
const BUFFER_BYTES: usize = 256 << 20;
/// Small enough that a file's row groups can be pruned and scanned in parallel.
const ROW_GROUP_ROWS: usize = 128 << 10;
const FILES_AT_ONCE: usize = 4;
/// Longer bounds are left out of manifests, which every query reads.
const MAX_BOUND_BYTES: usize = 128;

/// A row in the buffer: the position of its batch, then its position in that batch.
type RowAt = (usize, usize);

pub(super) struct FileWriter {
    target: Target,
    staged: Staged,
    partitioner: Partitioner,
    batches: Vec<RecordBatch>,
    partitions: HashMap<Struct, Vec<RowAt>>,
    buffered_bytes: usize,
    written: Vec<DataFile>,
    /// Whether a flush failed or was dropped, with the rows that it had taken.
    interrupted: bool,
}

impl FileWriter {
    pub(super) fn new(target: Target, staged: Staged) -> Result<Self> {
        Ok(Self {
            partitioner: Partitioner::new(target.spec(), target.schema())?,
            target,
            staged,
            batches: Vec::new(),
            partitions: HashMap::new(),
            buffered_bytes: 0,
            written: Vec::new(),
            interrupted: false,
        })
    }

    pub(super) async fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let at = self.batches.len();
        for (partition, rows) in self.partitioner.split(&batch)? {
            self.partitions
                .entry(partition)
                .or_default()
                .extend(rows.into_iter().map(|row| (at, row)));
        }
        self.buffered_bytes +=
            batch.get_array_memory_size() + batch.num_rows() * size_of::<RowAt>();
        self.batches.push(batch);
        if self.buffered_bytes >= BUFFER_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    /// The files as of the last flush.
    pub(super) fn written(&self) -> &[DataFile] {
        &self.written
    }

    /// Counts a file that another engine wrote among them.
    pub(super) fn adopt(&mut self, file: DataFile) {
        self.staged.add(file.file_path().to_owned());
        self.written.push(file);
    }

    pub(super) fn into_written(self) -> Vec<DataFile> {
        self.written
    }

    /// Writes out the rows that are waiting.
    pub(super) async fn flush(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.interrupted, true) {
            return Err(Error::refused(
                &self.target.name,
                "some rows were lost; start the write again",
            ));
        }
        let batches: Arc<[RecordBatch]> = std::mem::take(&mut self.batches).into();
        self.buffered_bytes = 0;

        let folder = self.target.data_folder();
        let mut jobs = Vec::new();
        for (partition, rows) in self.partitions.drain() {
            let location = self.staged.add(format!("{folder}/{}.parquet", Uuid::now_v7()));
            jobs.push(Job {
                output: self.target.base.file_io().new_output(location)?,
                parquet: ParquetWriterBuilder::new(properties(), self.target.schema().clone()),
                spec_id: self.target.spec().spec_id(),
                partition,
                batches: batches.clone(),
                rows,
                _staged: self.staged.clone(),
            });
        }
        // Every task is awaited, even after one fails, so that none is writing when the files are removed.
        let tasks = stream::iter(jobs).map(Job::spawn).buffered(FILES_AT_ONCE);
        for outcome in tasks.collect::<Vec<_>>().await {
            self.written.extend(outcome.map_err(|error| Error::unexpected(error.to_string()))??);
        }
        self.interrupted = false;
        Ok(())
    }
}

fn properties() -> WriterProperties {
    WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        // The iceberg crate skips a row group with truncated statistics when it works out a file's bounds.
        // Those bounds would be too narrow, and readers would lose rows.
        .set_statistics_truncate_length(None)
        .build()
}

/// One file to write.
struct Job {
    output: OutputFile,
    parquet: ParquetWriterBuilder,
    spec_id: i32,
    partition: Struct,
    batches: Arc<[RecordBatch]>,
    rows: Vec<RowAt>,
    /// If the write is dropped, its files are removed only when this one is no longer being written.
    _staged: Staged,
}

impl Job {
    fn spawn(self) -> tokio::task::JoinHandle<Result<Option<DataFile>>> {
        tokio::spawn(self.write())
    }

    async fn write(self) -> Result<Option<DataFile>> {
        const ROWS_AT_ONCE: usize = 16 << 10;
        let batches: Vec<_> = self.batches.iter().collect();
        let mut writer = self.parquet.build(self.output).await?;
        for rows in self.rows.chunks(ROWS_AT_ONCE) {
            writer.write(&interleave_record_batch(&batches, rows)?).await?;
            tokio::task::yield_now().await;
        }
        let Some(mut file) = writer.close().await?.pop() else {
            return Ok(None);
        };
        let incomplete =
            |error| Error::unexpected(format!("a data file cannot be described: {error}"));
        let whole = file
            .partition(self.partition)
            .partition_spec_id(self.spec_id)
            .build()
            .map_err(incomplete)?;
        file.lower_bounds(short(whole.lower_bounds())).upper_bounds(short(whole.upper_bounds()));
        file.build().map(Some).map_err(incomplete)
    }
}

fn short(bounds: &HashMap<i32, Datum>) -> HashMap<i32, Datum> {
    let mut bounds = bounds.clone();
    bounds.retain(|_, bound| match bound.literal() {
        PrimitiveLiteral::String(text) => text.len() <= MAX_BOUND_BYTES,
        PrimitiveLiteral::Binary(bytes) => bytes.len() <= MAX_BOUND_BYTES,
        _ => true,
    });
    bounds
}
