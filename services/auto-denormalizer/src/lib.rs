//! The service that chooses and builds precomputed datasets, and keeps them current.
//!
//! A [`Refresher`] works out each dataset's design (`designs`), takes its `lease`, runs it as a
//! pipeline (`recipe`), and then tidies its table (`upkeep`). `watch` does that unasked when inputs
//! change, `status` says how datasets stand, and `rpc` is the edge. A [`Denormalizer`] adds the
//! datasets that query history calls for (`automatic`).

mod automatic;
mod designs;
mod errors;
mod lag;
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

pub use crate::automatic::Denormalizer;
pub use crate::refresher::{Policy, Progress, Refreshed, Refresher};

/// Where `noctua-auto-denormalizer` listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7424";

/// The auto-denormalizer, to add to a [`noctua_runtime::Server`]. It works only when asked.
pub fn service(
    denormalizer: Denormalizer,
    models: Models,
) -> AutoDenormalizerServiceServer<impl AutoDenormalizerService> {
    AutoDenormalizerServiceServer::new(rpc::Edge { denormalizer, models })
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
}

/// From now on, refreshes datasets as their inputs or the model change, and chooses automatic ones
/// on a schedule. The project's `refresh.every` and `denormalize.every` can each be `never`.
pub fn keep_up(project: &Project, denormalizer: &Denormalizer, models: &Models) {
    lag::follow(denormalizer.refresher.clone(), models.clone());
    if let Some(every) = project.config().refresh.every {
        tokio::spawn(watch::watch(denormalizer.refresher.clone(), models.clone(), every));
    }
    if let Some(every) = denormalizer.config.every {
        tokio::spawn(denormalizer.clone().schedule(models.clone(), every));
    }
}

type Result<T, E = noctua_api::Error> = std::result::Result<T, E>;
