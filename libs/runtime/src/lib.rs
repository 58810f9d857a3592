//! What every service needs: the project and its configuration, the model as it changes,
//! deadlines, telemetry, access, and serving gRPC on a port or in memory.

mod access;
mod client;
mod config;
mod deadline;
mod denormalize;
mod edge;
mod engine;
mod error;
mod gate;
mod history;
mod limits;
mod link;
mod models;
mod monitor;
mod process;
mod project;
mod refresh;
mod server;
mod stopping;
pub mod telemetry;
mod tls;

pub use crate::access::{Access, Caller, Jwt, Role, Token};
pub use crate::client::connect;
pub use crate::config::{Catalog, Config, State};
pub use crate::deadline::Deadline;
pub use crate::denormalize::{Denormalize, parse_budget};
pub use crate::engine::{Engine, Trino};
pub use crate::error::Error;
pub use crate::gate::{Exposure, Gate, encrypted};
pub use crate::history::{Elasticsearch, History};
pub use crate::limits::Limits;
pub use crate::link::Link;
pub use crate::models::Models;
pub use crate::process::{Options, block_on, compute};
pub use crate::project::Project;
pub use crate::refresh::Refresh;
pub use crate::server::{Server, announce};
pub use crate::stopping::{Stopping, stop_signals};
pub use crate::telemetry::init_logging;
pub use crate::tls::Tls;
