//! Carrying a trace from one process to the next, in W3C's headers.

use std::collections::HashMap;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Status, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tonic::Code;
use tonic::metadata::MetadataMap;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const HEADERS: [&str; 2] = ["traceparent", "tracestate"];

/// Makes a call's span, which has not been entered, part of the trace that its headers name.
pub(crate) fn follow(span: &Span, headers: &http::HeaderMap) {
    let header = |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
    let headers: HashMap<_, _> = HEADERS.into_iter().filter_map(header).collect();
    // It fails only where nothing is traced.
    let _ = span.set_parent(
        TraceContextPropagator::new()
            .extract_with_context(&opentelemetry::Context::new(), &headers),
    );
    span.record("trace_id", id_of(span));
}

pub(crate) fn conclude(span: &Span, code: Code) {
    span.set_attribute("rpc.grpc.status_code", code as i64);
    if code != Code::Ok {
        span.set_status(Status::error(code.description()));
    }
}

/// Has a request go on with the current trace.
pub(crate) fn carry(metadata: &mut MetadataMap) {
    let mut headers = current_headers();
    for name in HEADERS {
        if let Some(Ok(value)) =
            headers.remove(name).filter(|it| !it.is_empty()).map(|it| it.parse())
        {
            metadata.insert(name, value);
        }
    }
}

/// The `traceparent` header that goes on with the current trace, if there is one.
pub fn traceparent() -> Option<String> {
    current_headers().remove(HEADERS[0])
}

/// The id of the current trace, if there is one.
pub fn trace_id() -> Option<String> {
    id_of(&Span::current())
}

fn current_headers() -> HashMap<String, String> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut headers);
    headers
}

fn id_of(span: &Span) -> Option<String> {
    let ids = span.context().span().span_context().clone();
    ids.is_valid().then(|| ids.trace_id().to_string())
}
