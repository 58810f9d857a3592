//! The service that builds precomputed datasets and keeps them current.
//!
//! A [`Refresher`] works out each dataset's design (`designs`), takes its `lease`, runs it as a
//! pipeline (`recipe`), and then tidies its table (`upkeep`). `watch` does that unasked when inputs
//! change, `status` says how datasets stand, and `rpc` is the edge.

mod designs;
mod errors;
mod lease;
mod recipe;
mod refresher;
mod rpc;
mod status;
mod upkeep;
mod watch;

use noctua_api::MAX_MESSAGE_BYTES;
use noctua_api::v1::auto_denormalizer_service_server::{
    AutoDenormalizerService, AutoDenormalizerServiceServer,
};
use noctua_runtime::{Models, Project};

pub use crate::refresher::{Policy, Progress, Refreshed, Refresher};

/// Where `noctua-auto-denormalizer` listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7424";

/// The auto-denormalizer, to add to a [`noctua_runtime::Server`]. It refreshes only when asked.
pub fn service(
    refresher: Refresher,
    models: Models,
) -> AutoDenormalizerServiceServer<impl AutoDenormalizerService> {
    AutoDenormalizerServiceServer::new(rpc::Edge { refresher, models })
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
}

/// From now on, refreshes datasets as their inputs or the model change, unless the project's
/// `refresh.every` is `never`.
pub fn keep_fresh(project: &Project, refresher: Refresher, models: Models) {
    if let Some(every) = project.config().refresh.every {
        tokio::spawn(watch::watch(refresher, models, every));
    }
}

type Result<T, E = noctua_api::Error> = std::result::Result<T, E>;
