//! The replicas behind some names: each address that one resolves to.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::Uri;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};

use crate::server::{KEEP_ALIVE, WINDOW};
use crate::{Error, Tls};

/// How soon a new replica is found.
const LOOK_UP_EVERY: Duration = Duration::from_secs(5);
/// How long one that failed is tried only after the others.
const REST: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Replicas {
    names: Arc<[Uri]>,
    tls: Arc<Tls>,
    known: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    replicas: Vec<Replica>,
    looked_up: Option<Instant>,
}

#[derive(Clone)]
pub(super) struct Replica {
    pub(super) channel: Channel,
    address: SocketAddr,
    failed: Option<Instant>,
}

impl Replicas {
    pub(super) fn new(addresses: &str, tls: Tls) -> Result<Self, Error> {
        let name = |address: &str| {
            let scheme = if address.contains("://") { "" } else { "http://" };
            let uri = format!("{scheme}{}", address.trim()).parse().ok().filter(|uri: &Uri| {
                matches!(uri.scheme_str(), Some("http" | "https"))
                    && uri.host().is_some_and(|it| !it.is_empty())
            });
            let uri = uri.ok_or_else(|| Error::Address(address.into()))?;
            // A missing certificate is told of now, and not at the first call.
            is_secure(&uri).then(|| tls.client("")).transpose()?;
            Ok(uri)
        };
        let names = addresses.split(',').map(name).collect::<Result<_, Error>>()?;
        Ok(Self { names, tls: Arc::new(tls), known: Arc::default() })
    }

    /// Every replica, starting with any that has not failed. Only the first call, and one that
    /// asks `afresh`, waits for a name to be looked up.
    pub(super) async fn in_turn(&self, afresh: bool) -> Result<Vec<Replica>, Status> {
        if afresh || self.known().replicas.is_empty() {
            self.look_up().await?;
        }
        let mut known = self.known();
        if known.looked_up.is_some_and(|at| at.elapsed() > LOOK_UP_EVERY) {
            known.looked_up = Some(Instant::now());
            let all = self.clone();
            tokio::spawn(async move { all.look_up().await });
        }
        let rests = |replica: &Replica| replica.failed.is_some_and(|at| at.elapsed() < REST);
        let (resting, mut ready): (Vec<_>, Vec<_>) =
            known.replicas.iter().cloned().partition(rests);
        // In strict turns, a query's first call would always go to one, and its second to the other.
        let first = rand::random_range(0..ready.len().max(1));
        ready.rotate_left(first);
        Ok([ready, resting].concat())
    }

    pub(super) fn rest(&self, failed: &Replica) {
        for replica in self.known().replicas.iter_mut().filter(|it| it.address == failed.address) {
            replica.failed = Some(Instant::now());
        }
    }

    /// If no name can be looked up, the replicas stay as they were.
    async fn look_up(&self) -> Result<(), Status> {
        let (mut found, mut failure) = (Vec::new(), None);
        for name in self.names.iter() {
            let host = name.host().unwrap_or_default().trim_matches(['[', ']']);
            let port = name.port_u16().unwrap_or(if is_secure(name) { 443 } else { 80 });
            match tokio::net::lookup_host((host, port)).await {
                Ok(addresses) => found.extend(addresses.map(|address| (name, address))),
                Err(error) => failure = Some(format!("cannot look up {host}: {error}")),
            }
        }
        let old = self.known().replicas.clone();
        if let Some(failure) = failure.filter(|_| found.is_empty()) {
            return if old.is_empty() { Err(Status::unavailable(failure)) } else { Ok(()) };
        }
        let replica =
            |(name, address): (&Uri, SocketAddr)| match old.iter().find(|it| it.address == address)
            {
                Some(sound) if sound.failed.is_none() => Ok(sound.clone()),
                // A new channel has the certificates as they are now.
                other => {
                    let failed = other.and_then(|it| it.failed).filter(|at| at.elapsed() < REST);
                    Ok(Replica { channel: self.channel(name, address)?, address, failed })
                }
            };
        let replicas: Result<_, tower::BoxError> = found.into_iter().map(replica).collect();
        let mut known = self.known();
        known.replicas = replicas.map_err(|error| Status::unavailable(error.to_string()))?;
        known.looked_up = Some(Instant::now());
        Ok(())
    }

    fn channel(&self, name: &Uri, address: SocketAddr) -> Result<Channel, tower::BoxError> {
        let scheme = name.scheme_str().unwrap_or_default();
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))?
            .origin(name.clone())
            .connect_timeout(CONNECT_TIMEOUT)
            .initial_connection_window_size(WINDOW)
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE);
        if is_secure(name) {
            endpoint = endpoint.tls_config(self.tls.client(name.host().unwrap_or_default())?)?;
        }
        Ok(endpoint.connect_lazy())
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_secure(name: &Uri) -> bool {
    name.scheme_str() == Some("https")
}
