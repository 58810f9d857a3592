//! Serving gRPC, on a port or in memory, and reaching other servers.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::rt::TokioIo;
use noctua_api::{ErrorKind, MAX_MESSAGE_BYTES};
use noctua_sql::MAX_SQL_BYTES;
use tokio::sync::{mpsc, watch};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};
use tonic_health::ServingStatus;
use tower::util::{MapRequest, MapResponse};
use tower::{BoxError, Service};
use tracing::{info, info_span, warn};

use crate::{Error, Stopping, stop_signals};

/// How long running calls get to finish: under the 30 seconds that orchestrators allow.
const DRAIN: Duration = Duration::from_secs(25);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PIPE_BYTES: usize = 256 << 10;

type Response = http::Response<Body>;
type LastWords = Arc<dyn Fn() -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>;

/// Some gRPC services, ready to be served together.
#[derive(Clone, Default)]
pub struct Server {
    routes: Routes,
    names: Vec<&'static str>,
    last_words: Vec<LastWords>,
}

impl Server {
    /// A server with no services yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a service.
    #[must_use]
    pub fn with<S>(mut self, service: S) -> Self
    where
        S: Service<http::Request<Body>, Response = Response, Error = Infallible>,
        S: NamedService + Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
    {
        self.names.push(S::NAME);
        Self { routes: self.routes.add_service(service), ..self }
    }

    /// Adds work for [`Self::serve`] to do last, when no call is left.
    #[must_use]
    pub fn finally<F>(mut self, work: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.last_words.push(Arc::new(move || Box::pin(work())));
        self
    }

    /// Serves over pipes in this process, for as long as the channel or a clone of it lives.
    pub fn in_memory(self) -> Channel {
        let (dial, accept) = mpsc::unbounded_channel();
        let incoming = UnboundedReceiverStream::new(accept).map(Ok::<_, Infallible>);
        tokio::spawn(transport().serve_with_incoming(finish(self.routes), incoming));
        let connector = tower::service_fn(move |_| {
            let (client, server) = tokio::io::duplex(PIPE_BYTES);
            std::future::ready(dial.send(server).map(|()| TokioIo::new(client)))
        });
        Endpoint::from_static("http://in-memory").connect_with_connector_lazy(connector)
    }

    /// Serves on a port, with health and reflection, until SIGTERM or ctrl-c, and then lets running
    /// calls finish. Prints `listening on http://ADDRESS` once it is ready.
    pub async fn serve(self, address: SocketAddr) -> Result<(), Error> {
        self.listen(address)
            .await
            .map_err(|cause| Error::Listen { address, cause: io::Error::other(cause) })
    }

    async fn listen(self, address: SocketAddr) -> Result<(), BoxError> {
        let (mut health, health_service) = tonic_health::server::health_reporter();
        let Self { routes, names, last_words } = self.with(health_service);
        for name in &names {
            health.set_service_status(name, ServingStatus::Serving).await;
        }
        let routes = routes
            .add_service(reflection(&names).build_v1()?)
            .add_service(reflection(&names).build_v1alpha()?);

        let mut stop_asked = stop_signals()?;
        let incoming = TcpIncoming::bind(address)?.with_nodelay(Some(true));
        announce(incoming.local_addr()?);

        let (stop, stopping) = watch::channel(false);
        let stopping = Stopping(Some(stopping));
        let stopped = stopping.clone().asked();
        let service = MapRequest::new(finish(routes), move |mut request: http::Request<Body>| {
            request.extensions_mut().insert(stopping.clone());
            request
        });
        let serving = transport().serve_with_incoming_shutdown(service, incoming, stopped);
        let draining = async {
            stop_asked().await;
            info!("stopping once running calls have finished");
            for name in names.iter().chain(&[""]) {
                health.set_service_status(name, ServingStatus::NotServing).await;
                // Ends the streams that watch this status, which would otherwise never finish.
                health.clear_service_status(name).await;
            }
            stop.send_replace(true);
            // A second signal cuts the wait short.
            tokio::time::timeout(DRAIN, stop_asked()).await.unwrap_or_default();
        };
        tokio::select! {
            served = serving => served?,
            () = draining => warn!("stopped with calls still running"),
        }
        for work in last_words {
            work().await;
        }
        Ok(())
    }
}

/// A channel to the server at `http://HOST:PORT` or `HOST:PORT`. It connects when first used, and
/// again whenever the connection is lost.
pub fn connect(address: &str) -> Result<Channel, Error> {
    let url = if address.contains("://") { address.into() } else { format!("http://{address}") };
    let endpoint = Endpoint::from_shared(url)
        .ok()
        .filter(|endpoint| endpoint.uri().scheme_str() == Some("http"))
        .ok_or_else(|| Error::Address(address.into()))?;
    Ok(endpoint.connect_timeout(CONNECT_TIMEOUT).connect_lazy())
}

fn transport() -> tonic::transport::Server {
    tonic::transport::Server::builder()
        .trace_fn(|request| info_span!("grpc", method = request.uri().path()))
}

fn finish(routes: Routes) -> MapResponse<Routes, fn(Response) -> Response> {
    MapResponse::new(routes.prepare(), explain_size_limit)
}

fn reflection(names: &[&str]) -> tonic_reflection::server::Builder<'static> {
    let builder = tonic_reflection::server::Builder::configure()
        .register_encoded_file_descriptor_set(noctua_api::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET);
    names.iter().fold(builder, |builder, name| builder.with_service_name(*name))
}

fn announce(address: SocketAddr) {
    if !address.ip().is_loopback() {
        warn!("{address} is not loopback, and anyone who reaches it can query every table");
    }
    // A closed stdout is no reason not to serve.
    writeln!(io::stdout(), "listening on http://{address}").unwrap_or_default();
}

/// tonic refuses an oversized request by its length alone, with the only OUT_OF_RANGE that a
/// Noctua server sends. This says so in the user's terms.
fn explain_size_limit(response: Response) -> Response {
    let code = response.headers().get(Status::GRPC_STATUS).map(|v| Code::from_bytes(v.as_bytes()));
    if code != Some(Code::OutOfRange) {
        return response;
    }
    let message = format!(
        "the request is too large: the limit is {} MiB for SQL, and {} MiB for a whole request",
        MAX_SQL_BYTES >> 20,
        MAX_MESSAGE_BYTES >> 20
    );
    Status::from(noctua_api::Error::new(ErrorKind::Limit, message)).into_http()
}
