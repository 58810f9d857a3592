//! Serving gRPC, on a port or in memory.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use futures::{FutureExt, StreamExt};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::server::NamedService;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint};
use tonic_health::ServingStatus;
use tower::{BoxError, Service, service_fn};
use tracing::{info, warn};

use crate::edge::{self, Request, Response};
use crate::{Error, Gate, Link, Stopping, gate, monitor, stop_signals};

/// How long running calls get to finish: under the 30 seconds that orchestrators allow.
const DRAIN: Duration = Duration::from_secs(25);
/// How long a peer may be silent before it is pinged, and then before it is taken to have gone.
pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(20);
const PIPE_BYTES: usize = 256 << 10;

type Work<With> = Arc<dyn Fn(With) -> BoxFuture<'static, ()> + Send + Sync>;

/// Some gRPC services, ready to be served together.
#[derive(Clone, Default)]
pub struct Server {
    routes: Routes,
    names: Vec<&'static str>,
    gate: Option<Gate>,
    companions: Vec<Work<Stopping>>,
    last_words: Vec<Work<()>>,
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
        S: Service<Request, Response = Response, Error = Infallible>,
        S: NamedService + Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
    {
        self.names.push(S::NAME);
        Self { routes: self.routes.add_service(service), ..self }
    }

    /// Has every call pass `gate`.
    #[must_use]
    pub fn behind(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Adds work, such as another protocol's port, that [`Self::serve`] starts and then drains.
    #[must_use]
    pub fn beside<F>(mut self, work: impl FnOnce(Stopping) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let work = std::sync::Mutex::new(Some(work));
        self.companions.push(Arc::new(move |stopping| {
            let work = work.lock().ok().and_then(|mut work| work.take());
            futures::future::OptionFuture::from(work.map(|work| work(stopping))).map(drop).boxed()
        }));
        self
    }

    /// Adds work for [`Self::serve`] to do last, when no call is left.
    #[must_use]
    pub fn finally<F>(mut self, work: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.last_words.push(Arc::new(move |()| work().boxed()));
        self
    }

    /// Serves over pipes in this process, for as long as the channel or a clone of it lives.
    pub fn in_memory(self) -> Channel {
        let (routes, gate) = (self.routes.prepare(), self.gate);
        piped(move |request| edge::pass(routes.clone(), gate.clone(), request))
    }

    /// As [`Self::in_memory`], by plain calls. They run in the caller's task.
    pub fn linked(self) -> Link {
        let (routes, gate) = (self.routes.prepare(), self.gate);
        Link::new(move |request| edge::pass(routes.clone(), gate.clone(), request))
    }

    /// Serves on a port, with health and reflection, until SIGTERM or ctrl-c, and then lets running
    /// calls finish. Prints `listening on http://ADDRESS` once it is ready.
    pub async fn serve(self, address: SocketAddr) -> Result<(), Error> {
        let listener = match &self.gate {
            Some(gate) => gate.bind(address).await?,
            None => gate::bind(address).await?,
        };
        self.listen(listener).await.map_err(|cause| match cause.downcast() {
            Ok(own) => *own,
            Err(cause) => Error::Listen { address, cause: io::Error::other(cause) },
        })
    }

    async fn listen(self, listener: TcpListener) -> Result<(), BoxError> {
        let (mut health, health_service) = tonic_health::server::health_reporter();
        let Self { routes, names, gate, companions, last_words } =
            self.with(health_service.clone());
        for name in &names {
            health.set_service_status(name, ServingStatus::Serving).await;
        }
        let routes = routes
            .add_service(reflection(&names).build_v1()?)
            .add_service(reflection(&names).build_v1alpha()?)
            .prepare();

        let mut stop_asked = stop_signals()?;
        if let Some(address) = gate.as_ref().and_then(|gate| gate.exposure.monitor) {
            monitor::start(address, Routes::new(health_service)).await?;
        }
        let acceptor = gate.as_ref().and_then(|gate| gate.acceptor("h2"));
        announce(
            if acceptor.is_some() { "listening on https://" } else { "listening on http://" },
            &listener,
        );

        let (stop, stopping) = watch::channel(false);
        let stopping = Stopping(Some(stopping));
        let stopped = stopping.clone().asked();
        let companions = join_all(companions.iter().map(|work| work(stopping.clone())));
        let service = service_fn(move |mut request: Request| {
            request.extensions_mut().insert(stopping.clone());
            edge::pass(routes.clone(), gate.clone(), request).map(Ok::<_, Infallible>)
        });
        let transport = tonic::transport::Server::builder()
            .http2_keepalive_interval(Some(KEEP_ALIVE))
            .http2_keepalive_timeout(Some(KEEP_ALIVE));
        let serving = match acceptor {
            Some(acceptor) => {
                let incoming = gate::encrypted(listener, acceptor).map(Ok::<_, Infallible>);
                transport.serve_with_incoming_shutdown(service, incoming, stopped).boxed()
            }
            None => {
                let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
                transport.serve_with_incoming_shutdown(service, incoming, stopped).boxed()
            }
        };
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
            served = futures::future::try_join(serving, companions.map(Ok)) => served.map(drop)?,
            () = draining => warn!("stopped with calls still running"),
        }
        for work in last_words {
            work(()).await;
        }
        Ok(())
    }
}

/// A channel whose calls are answered by `answer`, over pipes in this process.
pub(crate) fn piped<F>(answer: impl Fn(Request) -> F + Clone + Send + Sync + 'static) -> Channel
where
    F: Future<Output = Response> + Send + 'static,
{
    let (dial, accept) = mpsc::unbounded_channel();
    let incoming = UnboundedReceiverStream::new(accept).map(Ok::<_, Infallible>);
    let service = service_fn(move |request| answer(request).map(Ok::<_, Infallible>));
    // One connection carries every call, so it must not be what bounds them.
    let transport = tonic::transport::Server::builder().max_concurrent_streams(Some(u32::MAX));
    tokio::spawn(transport.serve_with_incoming(service, incoming));
    let connector = service_fn(move |_| {
        let (client, server) = tokio::io::duplex(PIPE_BYTES);
        std::future::ready(dial.send(server).map(|()| TokioIo::new(client)))
    });
    // Nor must a few callers who have stopped reading use up its window.
    let endpoint = Endpoint::from_static("http://in-memory").initial_connection_window_size(WINDOW);
    endpoint.connect_with_connector_lazy(connector)
}

/// The most bytes that HTTP/2 lets a connection have in flight. Each call has a far smaller bound.
pub(crate) const WINDOW: u32 = u32::MAX >> 1;

fn reflection(names: &[&str]) -> tonic_reflection::server::Builder<'static> {
    let builder = tonic_reflection::server::Builder::configure()
        .register_encoded_file_descriptor_set(noctua_api::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET);
    // Arrow's crate does not have Flight's descriptors.
    let described = names.iter().filter(|name| !name.starts_with("arrow."));
    described.fold(builder, |builder, name| builder.with_service_name(*name))
}

/// Prints a port's address after `words`, for whoever started the process and asked for any free one.
pub fn announce(words: &str, listener: &TcpListener) {
    // A closed stdout is no reason not to serve.
    let _ = listener.local_addr().and_then(|address| writeln!(io::stdout(), "{words}{address}"));
}
