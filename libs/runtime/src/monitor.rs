//! The port for Kubernetes's probes and Prometheus, neither of which brings a credential.

use std::net::SocketAddr;

use axum::routing::get;
use http::header::CONTENT_TYPE;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;

use crate::server::announce;
use crate::{Error, gate, telemetry};

/// Serves `health` and `/metrics`, until the process ends.
pub(crate) async fn start(address: SocketAddr, health: Routes) -> Result<(), Error> {
    let listener = gate::bind(address).await?;
    announce("metrics on http://", &listener);
    telemetry::expect_readers();
    let metrics = async || ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], telemetry::as_text());
    let routes = Routes::from(health.into_axum_router().route("/metrics", get(metrics)));
    let server = tonic::transport::Server::builder().accept_http1(true);
    tokio::spawn(server.serve_with_incoming(routes, TcpIncoming::from(listener)));
    Ok(())
}
