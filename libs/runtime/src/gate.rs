//! What stands between a port and the services behind it: TLS, credentials and a bound on calls.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt};
use noctua_api::ErrorKind;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tonic::transport::server::{TcpConnectInfo, TcpIncoming, TlsConnectInfo};
use tracing::{debug, warn};

use crate::access::{Authenticator, Method};
use crate::{Access, Caller, Error, Project};

const HANDSHAKES: usize = 1024;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// The flags that every server takes.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Exposure {
    /// Also serve Prometheus's /metrics and gRPC health here, in plain text and to anyone
    #[arg(long, env = "NOCTUA_MONITOR", value_name = "ADDRESS")]
    pub(crate) monitor: Option<SocketAddr>,
    /// Listen beyond loopback though nobody is authenticated
    #[arg(long, env = "NOCTUA_ALLOW_ANONYMOUS", value_parser = clap::builder::BoolishValueParser::new())]
    allow_anonymous: bool,
}

impl Exposure {
    /// That of a server with no flag but the one that allows anonymous callers.
    pub fn anonymous(is_allowed: bool) -> Self {
        Self { monitor: None, allow_anonymous: is_allowed }
    }
}

/// A project's defences. Clones share them.
#[derive(Clone)]
pub struct Gate {
    pub(crate) exposure: Exposure,
    authenticator: Option<Arc<Authenticator>>,
    tls: Option<ServerConfig>,
    calls: Arc<Semaphore>,
}

impl Gate {
    /// Reads the certificates that the project names.
    pub fn open(project: &Project, exposure: &Exposure) -> Result<Self, Error> {
        let config = project.config();
        let authenticates =
            config.access != Access::default() || config.tls.service_ca_file.is_some();
        let authenticator =
            authenticates.then(|| Authenticator::new(&config.access, project.folder()));
        Ok(Self {
            exposure: exposure.clone(),
            authenticator: authenticator.transpose()?.map(Arc::new),
            tls: config.tls.within(project.folder()).server()?,
            calls: Arc::new(Semaphore::new(config.limits.calls)),
        })
    }

    /// Whether callers need a credential.
    pub fn authenticates(&self) -> bool {
        self.authenticator.is_some()
    }

    /// What accepts connections for a protocol, by its name in ALPN, if they are encrypted.
    pub fn acceptor(&self, protocol: &str) -> Option<TlsAcceptor> {
        let mut config = self.tls.clone()?;
        config.alpn_protocols = vec![protocol.into()];
        Some(Arc::new(config).into())
    }

    /// Takes a port, unless that would open the project to a network unasked.
    pub async fn bind(&self, address: SocketAddr) -> Result<TcpListener, Error> {
        if !address.ip().is_loopback() {
            match (self.authenticates(), self.exposure.allow_anonymous) {
                (false, false) => return Err(Error::Exposed(address)),
                (false, true) => warn!("anyone who reaches {address} can query every table"),
                (true, _) if self.tls.is_none() => warn!("{address} takes credentials without TLS"),
                (true, _) => {}
            }
        }
        bind(address).await
    }

    /// Tells a request's caller, checks their role, and takes one of the places for running calls.
    pub(crate) async fn admit(
        &self,
        method: Method,
        request: &http::request::Parts,
    ) -> Result<(Caller, OwnedSemaphorePermit), noctua_api::Error> {
        let mut caller = Caller::default();
        if let Some(authenticator) = &self.authenticator {
            // Only a certificate of the services' authority gets through the handshake.
            let connection = request.extensions.get::<TlsConnectInfo<TcpConnectInfo>>();
            let is_service = connection.is_some_and(|it| it.peer_certs().is_some());
            let credential = request.headers.get(http::header::AUTHORIZATION);
            caller = authenticator.caller(credential, is_service).await?;
            method.admit(&caller)?;
        }
        let place = self.calls.clone().try_acquire_owned().map_err(|_| {
            noctua_api::Error::new(
                ErrorKind::Overloaded,
                "the server has all the calls that it may",
            )
            .with_help("try again shortly; `limits.calls` sets how many")
        })?;
        Ok((caller, place))
    }
}

pub(crate) async fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    TcpListener::bind(address).await.map_err(|cause| Error::Listen { address, cause })
}

/// The connections that get through a handshake. A slow one holds up no other.
pub fn encrypted(
    listener: TcpListener,
    acceptor: TlsAcceptor,
) -> impl Stream<Item = TlsStream<TcpStream>> + Send {
    let shake = move |connection: std::io::Result<TcpStream>| {
        let acceptor = acceptor.clone();
        async move {
            let Ok(connection) = connection else {
                // The process is out of files, which trying again at once would not mend.
                tokio::time::sleep(Duration::from_millis(100)).await;
                return None;
            };
            let shaken = tokio::time::timeout(HANDSHAKE_TIME, acceptor.accept(connection)).await;
            shaken.ok()?.inspect_err(|error| debug!("a TLS handshake failed: {error}")).ok()
        }
    };
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
    connections.map(shake).buffer_unordered(HANDSHAKES).filter_map(std::future::ready)
}
