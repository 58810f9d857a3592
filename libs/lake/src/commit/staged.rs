//! Files that are written but not yet committed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::lake::local_path;
use crate::{Error, Result};

/// Removes its files when the last clone is dropped, unless told to keep them.
#[derive(Clone)]
pub(crate) struct Staged(Arc<Mutex<Files>>);

struct Files {
    warehouse: PathBuf,
    paths: Vec<PathBuf>,
    keep: bool,
}

impl Staged {
    pub(crate) fn new(warehouse: &Path) -> Self {
        Self(Arc::new(Mutex::new(Files {
            warehouse: warehouse.to_owned(),
            paths: Vec::new(),
            keep: false,
        })))
    }

    /// Notes a file that is about to be written, and hands its location back.
    pub(crate) fn add(&self, location: String) -> String {
        self.files().paths.extend(local_path(&location).map(Path::to_owned));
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
        for path in &self.paths {
            let _ = std::fs::remove_file(path);
            let inside =
                |folder: &&Path| folder.starts_with(&self.warehouse) && *folder != self.warehouse;
            let _ = path.ancestors().skip(1).take_while(inside).try_for_each(std::fs::remove_dir);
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
