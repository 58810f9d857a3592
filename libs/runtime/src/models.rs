//! The project's model, kept up to date with its files.

use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread;
use std::time::Duration;

use noctua_api::ErrorKind;
use noctua_model::{Fault, Model, ModelFile};
use tracing::{info, warn};

use crate::error::lines;
use crate::{Error, Project, compute};

/// Polling works on every file system, mounted volumes included, where notifications do not.
const POLL: Duration = Duration::from_secs(1);
/// Changed files must rest this long, so that half of a save or a checkout is not served.
const REST: Duration = Duration::from_millis(100);

/// The newest valid model of a project. Clones share it.
#[derive(Clone)]
pub struct Models(Arc<Shared>);

struct Shared {
    project: Project,
    served: RwLock<Served>,
    /// The files as last read, or why they could not be. Locked for the whole of a reload.
    seen: Mutex<Result<Vec<ModelFile>, String>>,
}

#[derive(Clone)]
struct Served {
    model: Arc<Model>,
    /// Empty once any valid model has been read.
    faults: Arc<[Fault]>,
}

impl Served {
    fn read(files: &[ModelFile]) -> Self {
        let reading = noctua_model::read(files);
        Self { model: Arc::new(reading.model), faults: reading.faults.into() }
    }
}

impl Models {
    /// Reads the project's model, valid or not, and reloads it whenever its files change.
    ///
    /// Must be called inside [`block_on`](crate::block_on).
    pub fn watch(project: &Project) -> Result<Self, Error> {
        let files = project.model_files()?;
        let shared = Arc::new(Shared {
            project: project.clone(),
            served: RwLock::new(Served::read(&files)),
            seen: Mutex::new(Ok(files)),
        });
        let watched = Arc::downgrade(&shared);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(POLL).await;
                let Some(shared) = watched.upgrade() else { break };
                Self(shared).reload().await;
            }
        });
        Ok(Self(shared))
    }

    /// The model to answer from, or its faults if there has never been a valid one.
    pub fn current(&self) -> Result<Arc<Model>, noctua_api::Error> {
        match self.reading() {
            (model, faults) if faults.is_empty() => Ok(model),
            (_, faults) => Err(noctua_api::Error::invalid_model(faults)),
        }
    }

    /// The model to answer from or, if there has never been one, what could be read and its faults.
    pub fn reading(&self) -> (Arc<Model>, Vec<Fault>) {
        let served = self.0.served();
        (served.model, served.faults.to_vec())
    }

    /// Fails with every fault unless there is a valid model, as a server must before it listens.
    pub fn require_valid(&self) -> Result<(), Error> {
        let (_, faults) = self.reading();
        if faults.is_empty() { Ok(()) } else { Err(Error::Model(faults)) }
    }

    /// The model of that version, for a request from another service, which may have seen a
    /// change first.
    pub async fn at(&self, version: &str) -> Result<Arc<Model>, noctua_api::Error> {
        if !self.current().is_ok_and(|model| model.version() == version) {
            self.reload().await;
        }
        let model = self.current()?;
        if model.version() == version {
            return Ok(model);
        }
        let message = format!(
            "the services hold different models: versions {version} and {}",
            model.version()
        );
        Err(noctua_api::Error::new(ErrorKind::Conflict, message)
            .with_help("if this lasts, give every service the same valid model files"))
    }

    /// Looks at the files now rather than at the next poll.
    pub async fn reload(&self) {
        let shared = Arc::clone(&self.0);
        if let Err(error) = compute(move || shared.reload()).await {
            warn!("keeping the old model: {error}");
        }
    }
}

impl Shared {
    fn served(&self) -> Served {
        self.served.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn reload(&self) {
        let look = || self.project.model_files().map_err(|error| error.to_string());
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let found = look();
        if found == *seen {
            return;
        }
        thread::sleep(REST);
        if found != look() {
            return;
        }
        *seen = found;
        match &*seen {
            Ok(files) if files.is_empty() => warn!("keeping the old model: model/ has no files"),
            Ok(files) => self.offer(Served::read(files)),
            Err(error) => warn!("keeping the old model: {error}"),
        }
    }

    fn offer(&self, new: Served) {
        if new.faults.is_empty() {
            info!(version = new.model.version(), "reloaded the model");
        } else if self.served().faults.is_empty() {
            warn!("keeping the old model, since the new one is not valid:{}", lines(&new.faults));
            return;
        }
        *self.served.write().unwrap_or_else(PoisonError::into_inner) = new;
    }
}
