//! What every call passes on its way to a service: a span, the gate, and the count of how it ended.

use std::sync::LazyLock;
use std::time::Instant;

use http_body_util::BodyExt;
use noctua_api::{ErrorKind, MAX_MESSAGE_BYTES};
use noctua_sql::MAX_SQL_BYTES;
use opentelemetry::KeyValue;
use opentelemetry::metrics::Histogram;
use tokio::sync::OwnedSemaphorePermit;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::{Code, Status};
use tower::ServiceExt;
use tracing::field::Empty;
use tracing::{Instrument, Span, info, info_span};

use crate::access::Method;
use crate::{Gate, telemetry};

pub(crate) type Request = http::Request<Body>;
pub(crate) type Response = http::Response<Body>;

static DURATION: LazyLock<Histogram<f64>> = LazyLock::new(|| {
    let bounds =
        [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0];
    let meter = telemetry::meter();
    let histogram = meter.f64_histogram("noctua.rpc.duration").with_unit("s");
    histogram
        .with_description("Calls, from arrival to last message")
        .with_boundaries(bounds.into())
        .build()
});

/// A running call. It is over when its response's body is dropped.
struct Call {
    method: Method,
    started: Instant,
    code: Code,
    span: Span,
    _place: Option<OwnedSemaphorePermit>,
}

pub(crate) async fn pass(routes: Routes, gate: Option<Gate>, request: Request) -> Response {
    if request.uri().path().starts_with("/grpc.health.v1.Health/") {
        return route(routes, request).await;
    }
    let (mut parts, body) = request.into_parts();
    let method = Method::at(parts.uri.path());
    let span = info_span!(
        "grpc",
        otel.name = format!("{}/{}", method.service, method.name),
        otel.kind = "server",
        trace_id = Empty,
    );
    telemetry::follow(&span, &parts.headers);
    let (started, code) = (Instant::now(), Code::Cancelled);
    let mut call = Call { method, started, code, span: span.clone(), _place: None };
    let answer = async {
        if let Some(gate) = gate {
            match gate.admit(method, &parts).await {
                Ok((caller, place)) => {
                    parts.extensions.insert(caller);
                    call._place = Some(place);
                }
                Err(refusal) => {
                    info!("refused a call: {refusal}");
                    return Status::from(refusal).into_http();
                }
            }
        }
        explain_size_limit(route(routes, Request::from_parts(parts, body)).await)
    };
    let response = answer.instrument(span).await;
    call.hear(response.headers());
    response.map(|body| {
        Body::new(body.map_frame(move |frame| {
            frame.trailers_ref().into_iter().for_each(|trailers| call.hear(trailers));
            frame
        }))
    })
}

async fn route(routes: Routes, request: Request) -> Response {
    let Ok(response) = routes.oneshot(request).await;
    response
}

impl Call {
    fn hear(&mut self, headers: &http::HeaderMap) {
        self.code = code_in(headers).unwrap_or(self.code);
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        telemetry::conclude(&self.span, self.code);
        let labels = [
            KeyValue::new("rpc.service", self.method.service),
            KeyValue::new("rpc.method", self.method.name),
            KeyValue::new("code", format!("{:?}", self.code)),
        ];
        DURATION.record(self.started.elapsed().as_secs_f64(), &labels);
    }
}

pub(crate) fn code_in(headers: &http::HeaderMap) -> Option<Code> {
    headers.get(Status::GRPC_STATUS).map(|value| Code::from_bytes(value.as_bytes()))
}

/// tonic refuses an oversized request by its length alone, with the only OUT_OF_RANGE that a
/// Noctua server sends. This says so in the user's terms.
fn explain_size_limit(response: Response) -> Response {
    if code_in(response.headers()) != Some(Code::OutOfRange) {
        return response;
    }
    let message = format!(
        "the request is too large: the limit is {} MiB for SQL, and {} MiB for a whole request",
        MAX_SQL_BYTES >> 20,
        MAX_MESSAGE_BYTES >> 20
    );
    Status::from(noctua_api::Error::new(ErrorKind::Limit, message)).into_http()
}
