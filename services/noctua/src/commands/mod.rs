//! A module for each command: its arguments, and what it does.

pub(crate) mod capture;
mod datasets;
pub(crate) mod denormalize;
pub(crate) mod explain;
pub(crate) mod history;
pub(crate) mod import;
pub(crate) mod init;
pub(crate) mod list;
pub(crate) mod load;
pub(crate) mod mcp;
mod metrics;
pub(crate) mod pipeline;
pub(crate) mod query;
pub(crate) mod refresh;
mod statement;
pub(crate) mod up;
pub(crate) mod validate;
