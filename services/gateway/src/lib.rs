//! The service that clients call: it composes the others and runs the query.
//!
//! `rpc` is the edge, and `run` the way from there. `plan` asks the rewriter and the selector,
//! through `peers`, for physical SQL over pinned tables; `keys` proves that its joins cannot inflate
//! a number; the engine runs it, unless `cache` has the rows; and `answer` streams them. `attempts`
//! starts again if the model moves or a dataset fails. A `witness` notes all this for query history.

mod answer;
mod attempts;
mod cache;
mod keys;
mod peers;
mod plan;
mod rpc;
mod run;
mod validate;
mod witness;

use std::path::PathBuf;

use noctua_api::v1::gateway_service_server::{GatewayService, GatewayServiceServer};
use noctua_api::{Error, ErrorKind, MAX_MESSAGE_BYTES};
use noctua_engine::{Embedded, EmbeddedConfig, Engine};
use noctua_history::Recorder;
use noctua_lake::Lake;
use noctua_runtime::{Models, Project};

use crate::cache::Results;
use crate::keys::KeyVerdicts;
pub use crate::peers::Peers;
use crate::plan::TableHints;

/// Where the gateway listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7420";

/// The gateway, to add to a [`noctua_runtime::Server`]. With no recorder, it keeps no history.
pub fn service(
    project: &Project,
    models: Models,
    lake: Lake,
    peers: Peers,
    recorder: Option<Recorder>,
) -> Result<GatewayServiceServer<impl GatewayService + use<>>, Error> {
    let config = project.config();
    let limits = EmbeddedConfig {
        memory_limit: config.engine.memory_limit,
        spill_dir: project.folder().join(&config.engine.spill_dir),
    };
    let gateway = Gateway {
        engine: Box::new(Embedded::new(lake.clone(), &limits).map_err(engine_error)?),
        default_settings: config.settings.clone().into_iter().collect(),
        key_verdicts: KeyVerdicts::new(),
        table_hints: TableHints::new(),
        results: Results::new(config.cache.size),
        spill_dir: limits.spill_dir,
        models,
        lake,
        peers,
        recorder,
    };
    Ok(GatewayServiceServer::new(gateway).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

struct Gateway {
    models: Models,
    lake: Lake,
    peers: Peers,
    recorder: Option<Recorder>,
    engine: Box<dyn Engine>,
    default_settings: Vec<(String, String)>,
    key_verdicts: KeyVerdicts,
    table_hints: TableHints,
    results: Results,
    spill_dir: PathBuf,
}

fn engine_error(error: noctua_engine::Error) -> Error {
    let kind = match error {
        noctua_engine::Error::Query(_) => ErrorKind::Execution,
        noctua_engine::Error::Exhausted(_) => ErrorKind::Memory,
        noctua_engine::Error::Storage(_) => ErrorKind::Unavailable,
        noctua_engine::Error::Internal(_) => ErrorKind::Internal,
    };
    Error::new(kind, error.to_string())
}
