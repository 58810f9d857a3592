//! The files in a table's folder, and which of them its snapshots refer to.
//!
//! Nothing outside the folder is ever deleted. Files are told by name alone, since writers may spell
//! one path in several ways, and taking two files for one only keeps a file that could have gone.
//! A folder on S3 is not listed, so there only files that some snapshot named are deleted.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::io::FileIO;
use iceberg::spec::SnapshotRef;
use iceberg::table::Table;
use noctua_sql::TableName;
use tokio::task::spawn_blocking;

use crate::storage::{is_within, local_path};
use crate::{Error, Lake, Result};

/// Some files' locations, by their names.
#[derive(Default)]
pub(super) struct Names(HashMap<String, String>);

impl Names {
    /// The files that these snapshots need.
    pub(super) async fn of(lake: &Lake, table: &Table, snapshots: &[&SnapshotRef]) -> Result<Self> {
        let (manifests, metadata) = (lake.manifests(table), table.metadata());
        let (mut names, mut listed) = (Self::default(), HashMap::new());
        for snapshot in snapshots {
            let id = snapshot.snapshot_id();
            names.add(snapshot.manifest_list());
            if let Some(file) = metadata.statistics_for_snapshot(id) {
                names.add(&file.statistics_path);
            }
            if let Some(file) = metadata.partition_statistics_for_snapshot(id) {
                names.add(&file.statistics_path);
            }
            let list = manifests.list(snapshot).await?.into_iter();
            listed.extend(list.map(|manifest| (manifest.file.manifest_path.clone(), manifest)));
        }
        for (location, manifest) in listed {
            names.add(&location);
            for file in manifests.live_files(&[manifest]).await? {
                names.add(file.entry.file_path());
            }
        }
        Ok(names)
    }

    /// Adds the table's metadata file, and the earlier ones that it lists.
    pub(super) fn add_metadata(&mut self, table: &Table) {
        let earlier = table.metadata().metadata_log().iter().map(|entry| &*entry.metadata_file);
        earlier.chain(table.metadata_location()).for_each(|location| self.add(location));
    }

    fn add(&mut self, location: &str) {
        self.0.insert(file_name(location).to_owned(), location.to_owned());
    }

    pub(super) fn has(&self, file: &Found) -> bool {
        self.0.contains_key(file_name(&file.location))
    }
}

/// A file in a table's folder.
pub(super) struct Found {
    location: String,
    pub(super) modified: SystemTime,
}

/// A table's folder, as it was when listed.
pub(super) struct Folder {
    io: FileIO,
    location: String,
    files: Vec<Found>,
    /// Whether a file that nothing refers to can only be a leftover of this table's writers.
    pub(super) is_exclusive: bool,
}

impl Folder {
    /// Refuses a table whose files may be another's too.
    pub(super) async fn of(lake: &Lake, name: &TableName, table: &Table) -> Result<Self> {
        let metadata = table.metadata();
        let gc = metadata.properties().get("gc.enabled");
        if gc.is_some_and(|enabled| !enabled.eq_ignore_ascii_case("true")) {
            let reason = "its property gc.enabled is false, so its files must not be deleted";
            return Err(Error::refused(name, reason));
        }
        let (io, location) = (lake.file_io.clone(), metadata.location().to_owned());
        let Some(path) = local_path(metadata.location()) else {
            return Ok(Self { io, location, files: Vec::new(), is_exclusive: false });
        };
        // The one table there must be this one, whose metadata may be elsewhere.
        let is_exclusive = is_within(&location, &lake.warehouse)
            && table.metadata_location().is_some_and(|metadata| is_within(metadata, &location))
            && lake.catalog.has_one_in(&location).await?;
        let roots = [path.join("data"), path.join("metadata")];
        let files = in_background(path, move || {
            let mut files = Vec::new();
            roots.iter().try_for_each(|root| list(root, &mut files)).map(|()| files)
        });
        Ok(Self { io, location, files: files.await?, is_exclusive })
    }

    /// Where the folder could not be listed, takes those of `names` that are in it for its files.
    pub(super) fn knowing(mut self, names: &Names) -> Self {
        if local_path(&self.location).is_none() {
            let own = names.0.values().filter(|file| is_within(file, &self.location));
            self.files
                .extend(own.map(|it| Found { location: it.clone(), modified: SystemTime::now() }));
        }
        self
    }

    /// Deletes the files that pass `test`, and the folders that this empties. Says how many files went.
    pub(super) async fn delete(mut self, test: impl Fn(&Found) -> bool) -> Result<u64> {
        const AT_ONCE: usize = 16;
        self.files.retain(test);
        let Some(folder) = local_path(&self.location) else {
            let deletions: Vec<_> =
                self.files.iter().map(|file| self.io.delete(&file.location)).collect();
            stream::iter(deletions).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
            return Ok(self.files.len() as u64);
        };
        let (root, files) = (folder.to_owned(), self.files);
        let deleted = in_background(folder, move || {
            for path in files.iter().map(|file| Path::new(&file.location)) {
                unless_gone(fs::remove_file(path))?;
                // This stops at the first folder that is still in use.
                let folders = path.ancestors().skip(1);
                let _ = folders.take_while(|it| it.starts_with(&root)).try_for_each(fs::remove_dir);
            }
            Ok(files.len() as u64)
        });
        deleted.await
    }
}

fn file_name(location: &str) -> &str {
    location.rsplit(['/', std::path::MAIN_SEPARATOR]).next().unwrap_or(location)
}

fn list(folder: &Path, files: &mut Vec<Found>) -> std::io::Result<()> {
    for entry in unless_gone(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        match unless_gone(entry.metadata())? {
            Some(found) if found.is_dir() => list(&entry.path(), files)?,
            Some(found) if found.is_file() => {
                let location = entry.path().to_string_lossy().into_owned();
                files.push(Found { location, modified: found.modified()? });
            }
            _ => {}
        }
    }
    Ok(())
}

/// Other processes remove files too.
fn unless_gone<T>(outcome: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

async fn in_background<T: Send + 'static>(
    folder: &Path,
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = spawn_blocking(work).await.map_err(std::io::Error::from).flatten();
    outcome.map_err(|error| Error::unexpected(format!("cannot tidy {}: {error}", folder.display())))
}
