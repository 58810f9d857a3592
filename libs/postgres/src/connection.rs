//! One connection's life: what may interrupt it, and how it ends.

use std::sync::Arc;
use std::time::Duration;

use pgwire::messages::PgWireFrontendMessage;
use pgwire::messages::startup::{BackendKeyData, SecretKey};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, timeout_at};

use crate::failure::{Failure, Result, state};
use crate::session::Session;
use crate::startup::{self, Greeting};
use crate::wire::{self, Incoming, Outgoing};
use crate::{MAX_SESSIONS, Server};

/// The time from connecting to being authenticated.
const STARTUP_TIME: Duration = Duration::from_secs(30);

pub(crate) async fn serve(server: Arc<Server>, socket: TcpStream, place: OwnedSemaphorePermit) {
    let deadline = Instant::now() + STARTUP_TIME;
    let (socket, greeting) =
        match starting(&server, deadline, startup::greet(&server, socket)).await {
            Ok(Some(greeted)) => greeted,
            Ok(None) => return,
            Err(failure) => {
                return tracing::debug!(failure.message, "a PostgreSQL client did not start");
            }
        };
    let (mut incoming, mut outgoing) = wire::split(socket, server.stopping.clone());
    let ended = converse(&server, greeting, deadline, place, &mut incoming, &mut outgoing).await;
    let why = ended.err().filter(|failure| failure.state != state::CONNECTION_FAILURE);
    if let Some(Failure { state, message, .. }) = &why {
        tracing::debug!(state, message, "closing a PostgreSQL connection");
    }
    wire::close(incoming, outgoing, why).await;
}

async fn starting<T>(
    server: &Server,
    deadline: Instant,
    step: impl Future<Output = Result<T>>,
) -> Result<T> {
    let late = || Failure::new(state::QUERY_CANCELED, "canceling authentication due to timeout");
    tokio::select! {
        done = timeout_at(deadline, step) => done.map_err(|_| late())?,
        () = server.stopping.cancelled() => Err(shutdown()),
    }
}

async fn converse(
    server: &Server,
    greeting: Greeting,
    deadline: Instant,
    place: OwnedSemaphorePermit,
    incoming: &mut Incoming,
    outgoing: &mut Outgoing,
) -> Result<()> {
    let authenticated = startup::authenticate(server, greeting, incoming, outgoing);
    let (gateway, parameters) = starting(server, deadline, authenticated).await?;
    let _seat = server.seats.try_acquire().map_err(|_| {
        let message = format!("too many clients: the limit is {MAX_SESSIONS}");
        Failure::new(state::TOO_MANY_CONNECTIONS, message)
    })?;
    drop(place);
    let mut cancellable = server.cancellers.enrol();
    let (pid, secret) = cancellable.key;
    outgoing.send(BackendKeyData::new(pid, SecretKey::I32(secret)))?;
    let mut session = Session::new(gateway, &parameters, pid, outgoing)?;
    session.ready().await?;
    loop {
        let was_waiting = incoming.next_tag().is_none();
        let is_idle = session.is_idle();
        let message = tokio::select! {
            biased;
            () = server.stopping.cancelled(), if is_idle => return Err(shutdown()),
            message = incoming.message() => message?,
            () = wire::patience(&server.stopping) => return Err(shutdown()),
        };
        if matches!(message, PgWireFrontendMessage::Terminate(_)) {
            return Ok(());
        } else if was_waiting && is_idle {
            cancellable.forget();
        }
        let executes_next = incoming.next_tag() == Some(b'E');
        let outcome = tokio::select! {
            biased;
            outcome = session.handle(message, executes_next) => outcome,
            // Rows that are always ready would otherwise use up the task's turn before this.
            () = unconstrained(cancellable.requested()) => {
                Err(Failure::new(state::QUERY_CANCELED, "canceling statement due to user request"))
            }
            failure = incoming.hangup() => Err(failure),
        };
        match outcome {
            Err(failure) if failure.state == state::CONNECTION_FAILURE => return Err(failure),
            // The token has expired or been revoked. A pool replaces only a connection that closes.
            Err(failure) if failure.state == state::INVALID_PASSWORD => return Err(failure),
            outcome => session.conclude(outcome).await?,
        }
    }
}

fn shutdown() -> Failure {
    Failure::new(state::ADMIN_SHUTDOWN, "terminating connection because the server is stopping")
}
