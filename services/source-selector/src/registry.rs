//! The automatic datasets that are ready to serve.
//!
//! The state database is read in the background, so that no query waits for it or fails with it.
//! A list that is out of date costs only speed: a dataset's lineage says whether it is right, and a
//! retired one's table stays for long after.

use std::sync::Arc;
use std::time::Duration;

use noctua_runtime::Project;
use noctua_selection::Contents;
use noctua_state::State;
use noctua_state::registry::{Entry, Stage};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::warn;

/// How often the registry is read.
const POLL: Duration = Duration::from_secs(1);

/// For how long after the start queries wait for the first reading. A command may have only one.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Automatic {
    pub(crate) name: String,
    pub(crate) contents: Arc<Contents>,
}

type Reading = Option<Arc<[Automatic]>>;

pub(crate) struct Registry {
    latest: watch::Receiver<Reading>,
    patience: Instant,
}

impl Registry {
    /// Follows the project's registry for as long as this lives.
    pub(crate) fn follow(project: &Project) -> Self {
        let (readings, latest) = watch::channel(None);
        tokio::spawn(poll(project.clone(), readings));
        Self { latest, patience: Instant::now() + PATIENCE }
    }

    pub(crate) async fn ready(&self) -> Arc<[Automatic]> {
        if self.latest.borrow().is_none() {
            _ = timeout_at(self.patience, self.latest.clone().wait_for(Option::is_some)).await;
        }
        self.latest.borrow().clone().unwrap_or_default()
    }
}

async fn poll(project: Project, readings: watch::Sender<Reading>) {
    let (mut state, mut known, mut is_failing) = (None, None, false);
    while !readings.is_closed() {
        match read(&project, &mut state).await {
            Ok(entries) => {
                is_failing = false;
                if known.as_ref() != Some(&entries) {
                    readings.send_replace(Some(entries.iter().filter_map(ready).collect()));
                    known = Some(entries);
                }
            }
            Err(error) if !std::mem::replace(&mut is_failing, true) => {
                warn!("automatic datasets are served as they were last known: {error}");
                readings.send_modify(|reading| _ = reading.get_or_insert_default());
            }
            Err(_) => {}
        }
        sleep(POLL).await;
    }
}

async fn read(project: &Project, state: &mut Option<State>) -> Result<Vec<Entry>, String> {
    let state = match state {
        Some(state) => state,
        None => state.insert(project.open_state().await.map_err(|error| error.to_string())?),
    };
    state.registry().await.map_err(|error| error.to_string())
}

fn ready(entry: &Entry) -> Option<Automatic> {
    let contents = noctua_api::stored_contents(&entry.contents)?;
    (entry.stage == Stage::Ready)
        .then(|| Automatic { name: entry.name.clone(), contents: Arc::new(contents) })
}
