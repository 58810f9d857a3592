//! The service that tells consumers what changed in Iceberg tables. It opens no data file.
//!
//! `rpc` is the edge. `lifecycle` opens and closes captures in the state database, which any number
//! of replicas may share. `capture` works out what one holds, with `ranges`; `checkpoints` says
//! where it starts; and `traces` removes the tags and change tables that it leaves in the lake.

mod access;
mod capture;
mod checkpoints;
mod lag;
mod lifecycle;
mod ranges;
mod rpc;
mod traces;
mod watch;

use std::sync::Arc;

use noctua_api::MAX_MESSAGE_BYTES;
use noctua_api::v1::incremental_capture_service_server::{
    IncrementalCaptureService, IncrementalCaptureServiceServer,
};
use noctua_lake::Lake;
use noctua_state::State;

/// Where `noctua-incremental-capture` listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7423";

/// Incremental capture, to add to a [`noctua_runtime::Server`]. For as long as it lives, it clears
/// up after captures that time out.
pub fn service(
    lake: Lake,
    state: State,
) -> IncrementalCaptureServiceServer<impl IncrementalCaptureService> {
    let capturer = Arc::new(Capturer { lake, state });
    tokio::spawn(traces::keep_clearing(Arc::downgrade(&capturer)));
    lag::follow(Arc::downgrade(&capturer));
    IncrementalCaptureServiceServer::from_arc(capturer).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

#[derive(Clone)]
struct Capturer {
    lake: Lake,
    state: State,
}

type Result<T, E = noctua_api::Error> = std::result::Result<T, E>;
