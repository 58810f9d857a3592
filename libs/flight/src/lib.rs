//! The gateway behind Arrow Flight SQL.
//!
//! This is a client of the gateway like any other, and passes each caller's credential on. It keeps
//! no state: a handle or a ticket holds the SQL and its parameters, so any replica can take the
//! next call, and a forged one can do only what its sender could ask for outright.

mod caller;
mod catalogue;
mod parameters;
mod service;
mod statement;

use arrow_flight::flight_service_server::{FlightService, FlightServiceServer};
use noctua_api::GatewayClient;

type Result<T> = std::result::Result<T, tonic::Status>;

/// Flight SQL, answered by `gateway`.
pub fn service(gateway: GatewayClient) -> FlightServiceServer<impl FlightService> {
    FlightServiceServer::new(service::Flight { gateway })
}
