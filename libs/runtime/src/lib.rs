//! What every service needs: the project and its configuration, the model as it changes,
//! deadlines, logging, and serving gRPC on a port or in memory.

mod config;
mod deadline;
mod denormalize;
mod error;
mod history;
mod models;
mod process;
mod project;
mod refresh;
mod server;
mod stopping;

pub use crate::config::{Catalog, Config, Engine, State};
pub use crate::deadline::Deadline;
pub use crate::denormalize::{Denormalize, parse_budget};
pub use crate::error::Error;
pub use crate::history::{Elasticsearch, History};
pub use crate::models::Models;
pub use crate::process::{Options, block_on, compute, init_logging};
pub use crate::project::Project;
pub use crate::refresh::Refresh;
pub use crate::server::{Server, connect};
pub use crate::stopping::{Stopping, stop_signals};
