//! The folder where events wait for the ingester.
//!
//! Any number of processes may share it, with no lock: a file never changes once it has its name,
//! and sending one twice does no harm. Each name is `ID.COUNT.KIND`, where the kinds are
//!
//! - `v1`: COUNT events, as a `RecordRequest`;
//! - `part`: the same while it is being written;
//! - `lost`: empty. COUNT events were dropped.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use noctua_api::v1::{Loss, QueryEvent, RecordRequest};
use prost::Message;
use tracing::warn;
use uuid::Uuid;

use crate::event::check;

const EVENTS: &str = "v1";
const PART: &str = "part";
const LOST: &str = "lost";
/// What even the smallest file takes of a disk.
const BLOCK_BYTES: u64 = 4096;
/// A part this old was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_mins(10);

pub(crate) struct Spool {
    folder: PathBuf,
    limit: u64,
    /// The bytes that the last listing found, and that this process has added and removed since.
    used: Option<u64>,
}

/// A file that is ready to be sent.
pub(crate) struct Parcel {
    name: String,
    id: Uuid,
    pub(crate) events: u32,
    pub(crate) bytes: u64,
}

impl Spool {
    pub(crate) fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, used: None }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Stores the events durably, unless that would take the spool past its limit.
    pub(crate) fn write(&mut self, events: Vec<QueryEvent>) -> io::Result<()> {
        let stem = format!("{}.{}", Uuid::now_v7(), events.len());
        let content = RecordRequest { events, losses: Vec::new() }.encode_to_vec();
        if self.used.is_none() {
            self.list()?;
        }
        let used = self.used.unwrap_or_default() + on_disk(content.len() as u64);
        if used > self.limit {
            return Err(io::Error::other("it has reached `history.spool_limit`"));
        }
        fs::create_dir_all(&self.folder)?;
        let part = self.folder.join(format!("{stem}.{PART}"));
        let written = File::create_new(&part)
            .and_then(|mut file| file.write_all(&content).and_then(|()| file.sync_data()))
            .and_then(|()| fs::rename(&part, part.with_extension(EVENTS)));
        match written {
            Ok(()) => self.used = Some(used),
            Err(_) => fs::remove_file(&part).unwrap_or_default(),
        }
        written
    }

    /// Notes that the drops counted under `id` have gone from `before` to `total`.
    pub(crate) fn note_loss(&self, id: Uuid, before: u32, total: u32) -> io::Result<()> {
        let path = |events| self.folder.join(format!("{id}.{events}.{LOST}"));
        fs::create_dir_all(&self.folder)?;
        File::create(path(total))?;
        unless_gone(fs::remove_file(path(before))).map(drop)
    }

    /// What is ready to be sent, oldest first. Files of other names are left alone.
    pub(crate) fn list(&mut self) -> io::Result<Vec<Parcel>> {
        let mut parcels = Vec::new();
        for entry in unless_gone(fs::read_dir(&self.folder))?.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let Some((id, events, kind)) = read_name(&name) else { continue };
            let Some(file) = unless_gone(entry.metadata())? else { continue };
            let age = file.modified()?.elapsed().unwrap_or_default();
            if kind == EVENTS || kind == LOST || (kind == PART && age > ABANDONED_AFTER) {
                parcels.push(Parcel { name, id, events, bytes: on_disk(file.len()) });
            }
        }
        parcels.sort_by_key(|parcel| parcel.id);
        self.used = Some(parcels.iter().map(|parcel| parcel.bytes).sum());
        Ok(parcels)
    }

    /// What the parcels hold. A damaged one holds the loss of its events.
    pub(crate) fn read(&self, parcels: &[Parcel]) -> io::Result<RecordRequest> {
        let mut request = RecordRequest::default();
        for Parcel { name, id, events, .. } in parcels {
            let path = self.folder.join(name);
            let Some(content) = unless_gone(fs::read(&path))? else { continue };
            let whole = RecordRequest::decode(&*content).ok().filter(|held| {
                held.events.len() == *events as usize
                    && held.events.iter().all(|e| check(e).is_ok())
            });
            if let Some(held) = whole {
                request.events.extend(held.events);
                continue;
            }
            if !name.ends_with(LOST) {
                warn!("{} is damaged; its {events} events are counted as dropped", path.display());
            }
            request.losses.push(Loss { id: id.to_string(), events: (*events).into() });
        }
        Ok(request)
    }

    pub(crate) fn remove(&mut self, parcels: &[Parcel]) -> io::Result<()> {
        for parcel in parcels {
            unless_gone(fs::remove_file(self.folder.join(&parcel.name)))?;
            self.used = self.used.map(|used| used.saturating_sub(parcel.bytes));
        }
        Ok(())
    }
}

fn read_name(name: &str) -> Option<(Uuid, u32, &str)> {
    let (id, rest) = name.split_once('.')?;
    let (events, kind) = rest.split_once('.')?;
    Some((id.parse().ok()?, events.parse().ok()?, kind))
}

fn on_disk(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK_BYTES)
}

/// A missing file is no fault: another process has sent it.
fn unless_gone<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use tempfile::TempDir;

    use super::*;
    use crate::event::tests::event;

    /// The SQL of each event that waits, and the size of each loss.
    fn waiting(spool: &mut Spool) -> (Vec<String>, Vec<u64>) {
        let parcels = spool.list().unwrap();
        let RecordRequest { events, losses } = spool.read(&parcels).unwrap();
        (events.into_iter().map(|e| e.sql).collect(), losses.iter().map(|l| l.events).collect())
    }

    #[test]
    fn the_limit_counts_what_other_processes_left_and_frees_what_is_sent() {
        let folder = TempDir::new().unwrap();
        let open = || Spool::new(folder.path().join("spool"), 2 * BLOCK_BYTES);
        open().write(vec![event("a"), event("b")]).unwrap();
        let mut spool = open();
        spool.write(vec![event("c")]).unwrap();
        assert!(spool.write(vec![event("d")]).unwrap_err().to_string().contains("spool_limit"));
        assert_eq!(waiting(&mut open()).0, ["a", "b", "c"]);

        let parcels = spool.list().unwrap();
        spool.remove(&parcels[..1]).unwrap();
        spool.write(vec![event("e")]).unwrap();
        assert_eq!(waiting(&mut open()).0, ["c", "e"]);
        // What was listed may have been sent by someone else since.
        assert_eq!(spool.read(&parcels).unwrap().events.len(), 1);
        spool.remove(&parcels).unwrap();
    }

    #[test]
    fn a_file_cut_short_anywhere_is_a_loss_of_all_its_events() {
        let folder = TempDir::new().unwrap();
        let mut spool = Spool::new(folder.path().into(), u64::MAX);
        spool.write(vec![event("a"), event("b")]).unwrap();
        let path = folder.path().join(&spool.list().unwrap()[0].name);
        spool.write(vec![event("c")]).unwrap();
        let content = fs::read(&path).unwrap();
        for length in 0..content.len() {
            fs::write(&path, &content[..length]).unwrap();
            assert_eq!(waiting(&mut spool), (vec!["c".into()], vec![2]), "{length}");
        }
    }

    #[test]
    fn a_part_is_taken_only_once_its_writer_must_have_died() {
        let folder = TempDir::new().unwrap();
        let mut spool = Spool::new(folder.path().into(), u64::MAX);
        spool.write(vec![event("a")]).unwrap();
        let path = folder.path().join(&spool.list().unwrap()[0].name);
        fs::copy(&path, path.with_extension("v2")).unwrap();
        fs::rename(&path, path.with_extension(PART)).unwrap();
        assert_eq!(waiting(&mut spool), (vec![], vec![]));
        let part = File::options().write(true).open(path.with_extension(PART)).unwrap();
        part.set_modified(SystemTime::now() - 2 * ABANDONED_AFTER).unwrap();
        assert_eq!(waiting(&mut spool), (vec!["a".into()], vec![]));
    }

    #[test]
    fn a_growing_loss_is_one_file() {
        let folder = TempDir::new().unwrap();
        let (mut spool, id) = (Spool::new(folder.path().into(), 0), Uuid::now_v7());
        spool.note_loss(id, 0, 3).unwrap();
        spool.note_loss(id, 3, 7).unwrap();
        assert_eq!(waiting(&mut spool), (vec![], vec![7]));
    }
}
