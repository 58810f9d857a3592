//! Noctua's gRPC API, and its conversions to and from the pure types.
