//! Tests that drive Noctua's binaries as users do.
