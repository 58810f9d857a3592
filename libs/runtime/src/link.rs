//! A way to a service that, unlike a `Channel`, may be a plain call.

use std::convert::Infallible;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use tonic::Status;
use tonic::transport::Channel;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt, service_fn};

use crate::edge::{Request, Response};

/// What a gRPC client sends its calls through. Unlike a [`Channel`], it needs no HTTP/2
/// connection to reach something in this process.
#[derive(Clone, Debug)]
pub struct Link(BoxCloneSyncService<Request, Response, BoxError>);

impl Link {
    pub(crate) fn new<F>(answer: impl Fn(Request) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let service = service_fn(move |request| answer(request).map(Ok::<_, Infallible>));
        Self(BoxCloneSyncService::new(service.map_err(Into::into)))
    }
}

impl From<Channel> for Link {
    fn from(channel: Channel) -> Self {
        Self(BoxCloneSyncService::new(channel.map_err(Into::into)))
    }
}

impl Service<Request> for Link {
    type Response = Response;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response, Self::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.0.poll_ready(cx).map_err(Status::from_error)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        self.0.call(request).map(|answer| answer.map_err(Status::from_error)).boxed()
    }
}
