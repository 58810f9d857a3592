//! Noctua's gRPC API, and its conversions to and from the pure types.
//!
//! A service turns each request into pure types at its edge, and each result back into a message.
//! Every failure crosses the wire as an [`Error`].

mod convert;
mod error;
#[cfg(feature = "lake")]
mod selection;
mod status;
mod stored;

use tonic::transport::Channel;

pub use crate::convert::{all, read_parameters, read_settings, required, settings, try_all};
pub use crate::error::{DuplicateKey, Error, Evidence};
#[cfg(feature = "lake")]
pub use crate::selection::{Demand, ReadFailure, Rejection, Selection, Served, Source};
pub use crate::stored::{store_contents, stored_contents};
pub use crate::v1::ErrorKind;

/// The code generated from `proto/noctua/v1`.
#[allow(missing_docs, reason = "the .proto files document every field that is not obvious")]
pub mod v1 {
    tonic::include_proto!("noctua.v1");
}

/// The API as an encoded `FileDescriptorSet`, for reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The largest message that a service reads. A whole model and physical SQL must fit in it.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// The header in which a client of the gateway gives its user's name, for query history.
pub const CALLER_HEADER: &str = "noctua-caller";

/// A client of the gateway.
pub type GatewayClient = v1::gateway_service_client::GatewayServiceClient<Channel>;

/// A client of the gateway that can read the catalogue or the explanation of any size of model.
pub fn gateway_client(channel: Channel) -> GatewayClient {
    GatewayClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

/// A client of incremental capture.
pub type CaptureClient =
    v1::incremental_capture_service_client::IncrementalCaptureServiceClient<Channel>;

/// A client of incremental capture that can read a change to any number of partitions.
pub fn capture_client(channel: Channel) -> CaptureClient {
    CaptureClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

/// A client of the auto-denormalizer.
pub type DenormalizerClient =
    v1::auto_denormalizer_service_client::AutoDenormalizerServiceClient<Channel>;

/// A client of the auto-denormalizer that can list any number of datasets.
pub fn denormalizer_client(channel: Channel) -> DenormalizerClient {
    DenormalizerClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

/// A client of query history.
pub type HistoryClient = v1::query_history_service_client::QueryHistoryServiceClient<Channel>;

/// A client of query history that can read any response.
pub fn history_client(channel: Channel) -> HistoryClient {
    HistoryClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}
