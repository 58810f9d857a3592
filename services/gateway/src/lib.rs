//! The service that clients call: it composes the others and runs the query.
//!
//! `rpc` is the edge, which the other `protocols` call too. It makes a `question` of a request, and
//! `discretion` keeps from the answer what a caller under a policy should not learn.
//!
//! `run` is the way from there. `plan` asks the rewriter and the selector,
//! through `peers`, for physical SQL over pinned tables; `keys` proves that its joins cannot inflate
//! a number; the engine runs it, unless `cache` has the rows; and `answer` streams them. `attempts`
//! starts again if the model moves or a dataset fails. A `witness` notes all this for query history.

mod answer;
mod attempts;
mod cache;
mod catalogue;
mod discretion;
mod keys;
mod peers;
mod plan;
mod protocols;
mod question;
mod rpc;
mod run;
mod validate;
mod witness;

use std::path::PathBuf;
use std::sync::Arc;

use noctua_api::v1::gateway_service_server::{GatewayService, GatewayServiceServer};
use noctua_api::{Error, ErrorKind, MAX_MESSAGE_BYTES};
use noctua_engine::Engine;
use noctua_history::Recorder;
use noctua_lake::Lake;
use noctua_runtime::{Limits, Link, Models, Project};
use tokio::sync::Semaphore;

use crate::cache::Results;
use crate::catalogue::KnownTypes;
use crate::keys::KeyVerdicts;
pub use crate::peers::Peers;
use crate::plan::SchemaHints;
pub use crate::protocols::Protocols;

/// Where the gateway listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7420";

/// The gateway, to add to a [`noctua_runtime::Server`]. With no recorder, it keeps no history.
pub fn service<C: Into<Link>>(
    project: &Project,
    models: Models,
    lake: Lake,
    Peers { rewriter, source_selector }: Peers<C>,
    recorder: Option<Recorder>,
) -> Result<GatewayServiceServer<impl GatewayService + use<C>>, Error> {
    let config = project.config();
    let spill_dir = project.folder().join(&config.engine.spill_dir);
    let gateway = Gateway {
        engine: noctua_engine::open(project, lake.clone()).map_err(engine_error)?,
        limits: config.limits,
        running: Arc::new(Semaphore::new(config.limits.queries)),
        types: KnownTypes::new(),
        default_settings: config.settings.clone().into_iter().collect(),
        key_verdicts: KeyVerdicts::new(),
        schema_hints: SchemaHints::new(),
        results: Results::new(config.cache.size),
        spill_dir,
        models,
        lake,
        peers: Peers { rewriter: rewriter.into(), source_selector: source_selector.into() },
        recorder,
    };
    Ok(GatewayServiceServer::new(gateway).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

struct Gateway {
    models: Models,
    lake: Lake,
    peers: Peers<Link>,
    recorder: Option<Recorder>,
    engine: Arc<dyn Engine>,
    limits: Limits,
    /// A place for each query that may be running.
    running: Arc<Semaphore>,
    types: KnownTypes,
    default_settings: Vec<(String, String)>,
    key_verdicts: KeyVerdicts,
    schema_hints: SchemaHints,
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
