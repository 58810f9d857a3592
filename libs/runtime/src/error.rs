//! Why a process could not start or serve.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use noctua_model::Fault;

/// Why a process could not start or serve. The message is complete: it includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder of the project cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The configuration is wrong.
    #[error("{place}: {message}")]
    Config {
        /// A file with its line and column, or an environment variable.
        place: String,
        /// What is wrong, and the fix.
        message: String,
    },
    /// A server was asked to start without a valid model.
    #[error("the model is not valid:{}", lines(.0))]
    Model(Vec<Fault>),
    /// The catalog cannot be opened.
    #[cfg(feature = "lake")]
    #[error(transparent)]
    Lake(#[from] noctua_lake::Error),
    /// The state database cannot be opened.
    #[cfg(feature = "state")]
    #[error(transparent)]
    State(#[from] noctua_state::Error),
    /// A service cannot be set up.
    #[error(transparent)]
    Service(#[from] noctua_api::Error),
    /// The address of another service is not one.
    #[error(
        "`{0}` is not the address of a service; write it as http://HOST:PORT or https://HOST:PORT"
    )]
    Address(String),
    /// A server was asked to listen beyond loopback, with no credentials to ask for.
    #[error(
        "anyone who reaches {0} could query every table; configure `access`, or pass --allow-anonymous"
    )]
    Exposed(SocketAddr),
    /// The port cannot be had, or serving on it failed.
    #[error("cannot listen on {address}: {cause}; choose another address with --listen")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
}

/// Each fault on a line of its own.
pub(crate) fn lines(faults: &[Fault]) -> String {
    faults.iter().map(|fault| format!("\n  {fault}")).collect()
}
