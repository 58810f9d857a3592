//! PostgreSQL's protocol and Flight SQL. Each is a client of the gateway, so there is one path through
//! authentication, policy, the cache and history.

use std::net::SocketAddr;

use noctua_api::gateway_client;
use noctua_api::v1::gateway_service_server::{GatewayService, GatewayServiceServer};
use noctua_runtime::{Error, Gate, Server, announce};

/// The flags of the gateway's other protocols.
#[derive(clap::Args, Debug)]
pub struct Protocols {
    /// Also speak PostgreSQL's protocol, on this address
    #[arg(long, env = "NOCTUA_POSTGRES", value_name = "ADDRESS")]
    postgres: Option<SocketAddr>,
}

impl Protocols {
    /// Adds to `server` the gateway, Flight SQL, and PostgreSQL's protocol if that was asked for.
    pub async fn add(
        &self,
        gateway: GatewayServiceServer<impl GatewayService>,
        server: Server,
        gate: &Gate,
    ) -> Result<Server, Error> {
        let client = gateway_client(Server::new().with(gateway.clone()).behind(gate).in_memory());
        let server = server.with(gateway).with(noctua_flight::service(client.clone()));
        let Some(address) = self.postgres else { return Ok(server) };
        let listener = gate.bind(address).await?;
        announce("postgres on ", &listener);
        let options = noctua_postgres::Options {
            tls: gate.acceptor("postgresql"),
            asks_password: gate.authenticates(),
        };
        Ok(server.beside(move |stopping| {
            noctua_postgres::serve(listener, client, options, stopping.asked())
        }))
    }
}
