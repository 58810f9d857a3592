//! The gateway as tools for data agents, over the Model Context Protocol.
//!
//! An agent finds names and writes MinervaSQL, and the gateway does the rest. This is a client of
//! the gateway like any other: it holds no model, and passes each caller's credential on.

mod caller;
mod catalogue;
mod failure;
mod http;
mod query;
mod search;
mod tools;
mod values;

use std::io;

use noctua_api::GatewayClient;
use rmcp::{ServiceExt, service::ServerInitializeError};

pub use crate::http::serve_http;
use crate::{caller::Caller, tools::Tools};

/// Serves one client on standard input and output, as the holder of `token`, until the input ends.
pub async fn serve_stdio(gateway: GatewayClient, token: Option<String>) -> io::Result<()> {
    let tools = Tools::new(Caller::with_token(gateway, token)?);
    match tools.serve(rmcp::transport::stdio()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}
