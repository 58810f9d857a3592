//! How far a load has got.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

/// Which pass over the files is under way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Learning the columns and their types.
    Scanning,
    /// Converting and writing the rows.
    Loading,
}

/// How much of the files a stage has read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// The pass under way. Each counts from zero.
    pub stage: Stage,
    /// Bytes read so far, as they are on disk.
    pub done: u64,
    /// The size of all the files.
    pub total: u64,
}

pub(crate) type Report = dyn Fn(Progress) + Send + Sync;

/// Counts one stage's bytes. Only the load itself owns the report, so the meter also
/// tells a reading thread when the load has been dropped.
pub(crate) struct Meter {
    report: Weak<Report>,
    stage: Stage,
    done: AtomicU64,
    total: u64,
}

impl Meter {
    pub(crate) fn new(report: &Arc<Report>, stage: Stage, total: u64) -> Self {
        Self { report: Arc::downgrade(report), stage, done: AtomicU64::new(0), total }
    }

    pub(crate) fn advance(&self, bytes: u64) -> io::Result<()> {
        let report =
            self.report.upgrade().ok_or_else(|| io::Error::other("the load was cancelled"))?;
        let done = self.done.fetch_add(bytes, Ordering::Relaxed) + bytes;
        report(Progress { stage: self.stage, done: done.min(self.total), total: self.total });
        Ok(())
    }

    pub(crate) fn watch<R: Read>(&self, reader: R) -> impl Read {
        Metered { meter: self, reader }
    }
}

struct Metered<'a, R> {
    meter: &'a Meter,
    reader: R,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.reader.read(buffer)?;
        self.meter.advance(bytes as u64)?;
        Ok(bytes)
    }
}
