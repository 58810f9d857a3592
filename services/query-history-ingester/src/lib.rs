//! The service that remembers every query.
//!
//! `rpc` is the edge. `record` appends events to the log in the state database, which any number of
//! replicas may share, and `subscribe` follows it. `upkeep` copies the log into the `index`, if
//! Elasticsearch is configured, and trims both. `search` and `workload` ask the index if there is
//! one, and else the log.

mod cursor;
mod filter;
mod index;
mod record;
mod rpc;
mod search;
mod subscribe;
mod time;
mod upkeep;
mod workload;

use std::sync::Arc;

use noctua_api::v1::query_history_service_server::{
    QueryHistoryService, QueryHistoryServiceServer,
};
use noctua_api::{Error, ErrorKind, MAX_MESSAGE_BYTES};
use noctua_runtime::Project;
use noctua_state::State;
use tokio::sync::{OnceCell, watch};

use crate::index::Index;
use crate::upkeep::Upkeep;

/// Where `noctua-query-history-ingester` listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7425";

/// A response takes no more once it has reached this. With one more event it is still under 4 MiB.
const PAGE_BYTES: usize = 2 << 20;

type Result<T, E = Error> = std::result::Result<T, E>;

/// A project's query history. It opens its stores when a call first needs them, so a process that
/// embeds it starts no slower, and answers queries whatever state they are in.
#[derive(Clone)]
pub struct Ingester(Arc<History>);

impl Ingester {
    /// An ingester that works only when it is called.
    pub fn new(project: &Project) -> Self {
        Self(Arc::new(History {
            project: project.clone(),
            state: OnceCell::new(),
            index: OnceCell::new(),
            appended: watch::Sender::new(()),
            upkeep: Upkeep::default(),
        }))
    }

    /// For a server: opens the stores now, and for as long as the ingester lives, fills
    /// Elasticsearch and applies retention unasked. Elasticsearch need not be up.
    pub async fn keep_up(&self) -> Result<()> {
        self.0.index().await?;
        self.0.state().await?;
        tokio::spawn(upkeep::keep_trimming(Arc::downgrade(&self.0)));
        tokio::spawn(upkeep::keep_copying(Arc::downgrade(&self.0)));
        upkeep::follow_backlog(Arc::downgrade(&self.0));
        Ok(())
    }

    /// The service, to add to a [`noctua_runtime::Server`].
    pub fn service(&self) -> QueryHistoryServiceServer<impl QueryHistoryService + use<>> {
        QueryHistoryServiceServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

struct History {
    project: Project,
    state: OnceCell<State>,
    index: OnceCell<Index>,
    /// Signals this process's appends. Those of other processes are found by polling.
    appended: watch::Sender<()>,
    upkeep: Upkeep,
}

impl History {
    async fn state(&self) -> Result<&State> {
        let opened = self.state.get_or_try_init(|| self.project.open_state()).await;
        opened.map_err(|error| Error::new(ErrorKind::Unavailable, error.to_string()))
    }

    async fn index(&self) -> Result<Option<&Index>> {
        let Some(config) = &self.project.config().history.elasticsearch else { return Ok(None) };
        let open = async || Index::new(config, self.project.folder());
        self.index.get_or_try_init(open).await.map(Some)
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// A message that this service stored.
fn decode<M: prost::Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|error| Error::internal(format!("query history is damaged: {error}")))
}
