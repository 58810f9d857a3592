//! Calling a service that has replicas.
//!
//! One HTTP/2 connection would keep every call on one replica. So a channel leads, in memory, to a
//! relay that spreads calls over the [`replicas`], and passes over one that is down or overloaded.

mod replicas;

use std::error::Error as _;
use std::sync::Arc;
use std::{env, iter};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use http::header::{AUTHORIZATION, HeaderValue};
use http::request::Parts;
use http_body::Frame;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use noctua_api::ErrorKind;
use tonic::body::Body;
use tonic::transport::Channel;
use tonic::{Code, ConnectError, Status};
use tower::ServiceExt;

use self::replicas::Replicas;
use crate::edge::{Request, Response, code_in};
use crate::server::piped;
use crate::{Config, Error, Link, Project, Tls};

/// The methods that must not run twice. Every other reads, or knows a repeat by its id.
const ONCE_ONLY: [&str; 2] = ["/Capture", "/ResetCheckpoints"];
/// The services whose answers are one message, which is awaited whole so that it can be asked again.
const UNARY: [&str; 2] = ["/noctua.v1.RewriterService/", "/noctua.v1.SourceSelectorService/"];

/// A channel to the replicas at `http://HOST:PORT`, `https://HOST:PORT` or `HOST:PORT`, or at several
/// such with commas between. It connects when first used, and again whenever a connection is lost.
///
/// Calls carry `NOCTUA_TOKEN` unless they have a credential, and TLS is as `NOCTUA_TLS_*` says.
pub fn connect(address: &str) -> Result<Channel, Error> {
    let mut config = Config::default();
    for (variable, value) in env::vars_os() {
        if let Some(variable) = variable.to_str().filter(|name| name.starts_with("NOCTUA_TLS_")) {
            config.apply(variable, &value.to_string_lossy())?;
        }
    }
    relayed(address, config.tls).map(piped)
}

impl Project {
    /// As [`connect`], with the project's `tls`.
    pub fn connect(&self, address: &str) -> Result<Channel, Error> {
        relayed(address, self.config().tls.within(self.folder())).map(piped)
    }

    /// As [`Self::connect`], for calls that are many and short.
    pub fn link(&self, address: &str) -> Result<Link, Error> {
        relayed(address, self.config().tls.within(self.folder())).map(Link::new)
    }
}

fn relayed(
    address: &str,
    tls: Tls,
) -> Result<impl Fn(Request) -> BoxFuture<'static, Response> + Clone + use<>, Error> {
    let relay =
        Arc::new(Relay { replicas: Replicas::new(address, tls)?, credential: credential()? });
    Ok(move |request| {
        let relay = relay.clone();
        async move { relay.call(request).await.unwrap_or_else(Status::into_http) }.boxed()
    })
}

fn credential() -> Result<Option<HeaderValue>, Error> {
    let Some(token) = env::var("NOCTUA_TOKEN").ok().filter(|it| !it.trim().is_empty()) else {
        return Ok(None);
    };
    let mut header =
        HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| Error::Config {
            place: "NOCTUA_TOKEN".into(),
            message: "it holds a control character".into(),
        })?;
    header.set_sensitive(true);
    Ok(Some(header))
}

struct Relay {
    replicas: Replicas,
    credential: Option<HeaderValue>,
}

/// Why a replica gave no answer.
struct Broken {
    cause: String,
    may_have_run: bool,
}

impl Relay {
    async fn call(&self, request: Request) -> Result<Response, Status> {
        let (mut parts, body) = request.into_parts();
        let message = body.collect().await?.to_bytes();
        if let Some(credential) = &self.credential {
            parts.headers.entry(AUTHORIZATION).or_insert_with(|| credential.clone());
        }
        let once_only = ONCE_ONLY.iter().any(|method| parts.uri.path().ends_with(method));
        let mut outcome = Err(Status::unavailable("its name has no address"));
        // The second round is with the addresses as they are now, and new connections.
        for afresh in [false, true] {
            for replica in self.replicas.in_turn(afresh).await? {
                match send(replica.channel.clone(), &parts, &message).await {
                    Ok(response) if is_overloaded(&response) => outcome = Ok(response),
                    Ok(response) => return Ok(response),
                    Err(Broken { cause, may_have_run }) => {
                        self.replicas.rest(&replica);
                        if may_have_run && once_only {
                            return Err(Status::unavailable(cause));
                        }
                        outcome = outcome.map_err(|_| Status::unavailable(cause));
                    }
                }
            }
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}

async fn send(channel: Channel, parts: &Parts, message: &Bytes) -> Result<Response, Broken> {
    let request = Request::from_parts(parts.clone(), Body::new(Full::new(message.clone())));
    let response = match channel.oneshot(request).await {
        Ok(response) => response,
        Err(error) => {
            let causes = || iter::successors(error.source(), |&cause| cause.source());
            if causes().any(|cause| cause.is::<tonic::TimeoutExpired>()) {
                return Ok(Status::from(noctua_api::Error::deadline()).into_http());
            }
            let cause = causes().last().map_or_else(|| error.to_string(), ToString::to_string);
            return Err(Broken {
                cause,
                may_have_run: !causes().any(|it| it.is::<ConnectError>()),
            });
        }
    };
    let (head, body) = response.into_parts();
    if UNARY.iter().any(|service| parts.uri.path().starts_with(service)) {
        let whole = body.collect().await;
        let whole =
            whole.map_err(|error| Broken { cause: error.message().into(), may_have_run: true })?;
        return Ok(Response::from_parts(head, Body::new(whole)));
    }
    let frames = BodyStream::new(body).map(|frame| {
        frame.or_else(|error| {
            let mut trailers = http::HeaderMap::new();
            let lost = Status::unavailable(format!("the connection was lost: {}", error.message()));
            lost.add_header(&mut trailers).map(|()| Frame::trailers(trailers))
        })
    });
    Ok(Response::from_parts(head, Body::new(StreamBody::new(frames))))
}

fn is_overloaded(response: &Response) -> bool {
    code_in(response.headers()) == Some(Code::ResourceExhausted)
        && Status::from_header_map(response.headers())
            .is_some_and(|status| noctua_api::Error::from(status).kind == ErrorKind::Overloaded)
}
