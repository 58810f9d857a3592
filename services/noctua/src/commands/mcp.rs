//! `noctua mcp`: the gateway as tools for data agents.

use std::net::SocketAddr;
use std::{env, io};

use axum::serve::Listener;
use clap::Args;
use futures::stream::{BoxStream, StreamExt};
use noctua_api::{GatewayClient, gateway_client};
use noctua_runtime::{Exposure, Gate, Project, Server, encrypted, stop_signals};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::failure::Failure;
use crate::report::Report;
use crate::target::{Target, embed};

#[derive(Args)]
pub(crate) struct Mcp {
    /// Serve over HTTP on this address, in place of stdin and stdout
    #[arg(long, value_name = "ADDRESS")]
    http: Option<SocketAddr>,
    /// Listen beyond loopback though the project configures no `access`
    #[arg(long, requires = "http")]
    allow_anonymous: bool,
}

impl Mcp {
    pub(crate) async fn run(self, target: &Target) -> Result<(), Failure> {
        let token = env::var("NOCTUA_TOKEN")
            .ok()
            .map(|it| it.trim().to_owned())
            .filter(|it| !it.is_empty());
        let exposure = Exposure::anonymous(self.allow_anonymous);
        let gate = || Gate::open(&Project::open(target.folder())?, &exposure);
        let Some(address) = self.http else {
            // Whoever can start this on the project can read its files, and so needs no token.
            let gate = (token.is_some() && target.server.is_none()).then(gate).transpose()?;
            let served =
                noctua_mcp::serve_stdio(gateway(target, gate.as_ref()).await?, token).await;
            return served.map_err(Failure::new);
        };
        if token.is_some() && target.server.is_some() {
            let report = Report::new("every agent without a token would be lent NOCTUA_TOKEN");
            return Err(Failure::Usage(Box::new(
                report.help(Some("unset it; each agent sends its own")),
            )));
        }

        let gate = gate()?;
        let (gateway, listener) = (gateway(target, Some(&gate)).await?, gate.bind(address).await?);
        let address = listener.local_addr().map_err(Failure::new)?;
        let mut stop_asked = stop_signals().map_err(Failure::new)?;
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let stopped = async { stopped.await.unwrap_or_default() };
        let serving = async {
            let Some(acceptor) = gate.acceptor("http/1.1") else {
                println!("listening on http://{address}/mcp");
                return noctua_mcp::serve_http(listener, gateway, stopped).await;
            };
            println!("listening on https://{address}/mcp");
            let listener =
                Encrypted { connections: encrypted(listener, acceptor).boxed(), address };
            noctua_mcp::serve_http(listener, gateway, stopped).await
        };
        // A second signal cuts the wait for running calls short.
        let signals = async {
            stop_asked().await;
            drop(stop);
            stop_asked().await;
        };
        tokio::select! {
            served = serving => served.map_err(Failure::new),
            () = signals => Ok(()),
        }
    }
}

/// The server's gateway, or else the project's own, which is behind `gate` if there is one.
async fn gateway(target: &Target, gate: Option<&Gate>) -> Result<GatewayClient, Failure> {
    let Some(gate) = gate.filter(|_| target.server.is_none()) else {
        return target.gateway().await;
    };
    let embedded = embed(target, &target.existing_project()?).await?;
    Ok(gateway_client(Server::new().with(embedded.gateway).behind(gate).in_memory()))
}

struct Encrypted<Io> {
    connections: BoxStream<'static, Io>,
    address: SocketAddr,
}

impl<Io: AsyncRead + AsyncWrite + Unpin + Send + 'static> Listener for Encrypted<Io> {
    type Io = Io;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Io, SocketAddr) {
        match self.connections.next().await {
            Some(connection) => (connection, self.address),
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }
}
