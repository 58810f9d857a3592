//! The gateway behind PostgreSQL's wire protocol.
//!
//! This is a plain client of the gateway. It sends the user's credential with every call, so
//! authentication, policy, cache and history are the gateway's. It answers by itself only what is
//! about the session, and queries of PostgreSQL's own catalog.

mod cancel;
mod catalog;
mod connection;
mod failure;
mod gateway;
mod session;
mod startup;
mod statement;
mod values;
mod wire;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use noctua_api::GatewayClient;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::cancel::Cancellers;

/// The most sessions at once. Further clients are told so.
const MAX_SESSIONS: usize = 500;
/// The most connections that are not yet sessions. A full server still takes cancellations.
const MAX_STARTING: usize = 250;
/// The pause after a failure to accept, which is mostly a lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// How clients connect.
#[derive(Clone, Default)]
pub struct Options {
    /// With it, connections in plain text are refused.
    pub tls: Option<tokio_rustls::TlsAcceptor>,
    /// Whether to ask for a password, which is an API token or a JWT.
    pub asks_password: bool,
}

/// What all connections share.
struct Server {
    gateway: GatewayClient,
    options: Options,
    seats: Semaphore,
    cancellers: Cancellers,
    stopping: CancellationToken,
}

/// Serves clients until `stop` ends. Then it lets running statements finish, closes idle sessions
/// and returns.
///
/// A client that reads slowly holds its answer's HTTP/2 window, so the gateway's channel needs a
/// connection window far larger than a stream's.
pub async fn serve(
    listener: TcpListener,
    gateway: GatewayClient,
    options: Options,
    stop: impl Future<Output = ()> + Send,
) {
    let server = Arc::new(Server {
        gateway,
        options,
        seats: Semaphore::new(MAX_SESSIONS),
        cancellers: Cancellers::default(),
        stopping: CancellationToken::new(),
    });
    // Connections end even if this future is dropped.
    let stopping = server.stopping.clone().drop_guard();
    let (connections, lobby) = (TaskTracker::new(), Arc::new(Semaphore::new(MAX_STARTING)));
    let mut stop = pin!(stop);
    loop {
        let next = async { (lobby.clone().acquire_owned().await, listener.accept().await) };
        tokio::select! {
            () = &mut stop => break,
            next = next => match next {
                (Ok(place), Ok((socket, _))) => {
                    connections.spawn(connection::serve(server.clone(), socket, place));
                }
                (_, accepted) => {
                    tracing::warn!(error = ?accepted.err(), "cannot accept a PostgreSQL client");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop((listener, stopping));
    connections.close();
    connections.wait().await;
}
