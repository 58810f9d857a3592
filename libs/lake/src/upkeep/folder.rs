//! The files in a table's folder, and which of them its snapshots refer to.
//!
//! Nothing outside the folder is ever deleted. Files are told by name alone, since writers may spell
//! one path in several ways, and taking two files for one only keeps a file that could have gone.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use iceberg::spec::SnapshotRef;
use iceberg::table::Table;
use noctua_sql::TableName;
use tokio::task::spawn_blocking;

use crate::lake::local_path;
use crate::{Error, Lake, Result};

/// The names of some files.
#[derive(Default)]
pub(super) struct Names(HashSet<OsString>);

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
        self.0.extend(Path::new(location).file_name().map(OsStr::to_owned));
    }

    pub(super) fn has(&self, file: &Found) -> bool {
        file.path.file_name().is_some_and(|name| self.0.contains(name))
    }
}

/// A file in a table's folder.
pub(super) struct Found {
    path: PathBuf,
    pub(super) modified: SystemTime,
}

/// A table's folder, as it was when listed.
pub(super) struct Folder {
    path: PathBuf,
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
        let path = local_path(metadata.location())
            .ok_or_else(|| Error::refused(name, "only files in local folders can be deleted"))?
            .to_owned();
        // The one table there must be this one, whose metadata may be elsewhere.
        let is_here = table.metadata_location().and_then(local_path);
        let is_exclusive = path.starts_with(&lake.warehouse)
            && is_here.is_some_and(|metadata| metadata.starts_with(&path))
            && lake.catalog.count_in(&path).await? == 1;
        let roots = [path.join("data"), path.join("metadata")];
        let files = in_background(&path, move || {
            let mut files = Vec::new();
            roots.iter().try_for_each(|root| list(root, &mut files)).map(|()| files)
        });
        let files = files.await?;
        Ok(Self { path, files, is_exclusive })
    }

    /// Deletes the files that pass `test`, and the folders that this empties. Says how many files went.
    pub(super) async fn delete(mut self, test: impl Fn(&Found) -> bool) -> Result<u64> {
        self.files.retain(test);
        let (root, files) = (self.path.clone(), self.files);
        let deleted = in_background(&self.path, move || {
            for Found { path, .. } in &files {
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

fn list(folder: &Path, files: &mut Vec<Found>) -> std::io::Result<()> {
    for entry in unless_gone(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        match unless_gone(entry.metadata())? {
            Some(found) if found.is_dir() => list(&entry.path(), files)?,
            Some(found) if found.is_file() => {
                files.push(Found { path: entry.path(), modified: found.modified()? });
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
