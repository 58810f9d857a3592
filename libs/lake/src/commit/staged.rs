//! Files that are written but not yet committed.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{StreamExt, stream};
use iceberg::io::FileIO;

use crate::storage::local_path;
use crate::{Error, Lake, Result, chores};

/// Removes its files when the last clone is dropped, unless told to keep them.
#[derive(Clone)]
pub(crate) struct Staged(Arc<Mutex<Files>>);

struct Files {
    io: FileIO,
    warehouse: String,
    locations: Vec<String>,
    keep: bool,
}

impl Staged {
    pub(crate) fn new(lake: &Lake) -> Self {
        Self(Arc::new(Mutex::new(Files {
            io: lake.file_io.clone(),
            warehouse: lake.warehouse.clone(),
            locations: Vec::new(),
            keep: false,
        })))
    }

    /// Notes a file that is about to be written, and hands its location back.
    pub(crate) fn add(&self, location: String) -> String {
        self.files().locations.push(location.clone());
        location
    }

    pub(super) fn keep(&self, keep: bool) {
        self.files().keep = keep;
    }

    fn files(&self) -> MutexGuard<'_, Files> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        if self.keep {
            return;
        }
        // Failures are ignored: a file may never have been started, and a folder that is in use must stay.
        let warehouse = local_path(&self.warehouse);
        for path in self.locations.iter().filter_map(|location| local_path(location)) {
            let _ = std::fs::remove_file(path);
            let inside = |folder: &&Path| {
                warehouse.is_some_and(|it| folder.starts_with(it) && *folder != it)
            };
            let _ = path.ancestors().skip(1).take_while(inside).try_for_each(std::fs::remove_dir);
        }
        self.locations.retain(|location| local_path(location).is_none());
        if !self.locations.is_empty() {
            let (io, remote) = (self.io.clone(), stream::iter(std::mem::take(&mut self.locations)));
            chores::later(async move { io.delete_stream(remote.boxed()).await });
        }
    }
}

/// Makes a file survive a power cut. The iceberg crate does so for every file but the metadata.
pub(super) async fn sync(location: &str) -> Result<()> {
    let Some(path) = local_path(location) else {
        return Ok(());
    };
    let synced =
        async { tokio::fs::OpenOptions::new().write(true).open(path).await?.sync_all().await };
    synced.await.map_err(|error| Error::unexpected(format!("cannot flush {location}: {error}")))
}
