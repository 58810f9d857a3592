//! Calls the gateway on behalf of a Flight client.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use noctua_api::{CALLER_HEADER, Error, GatewayClient};
use tonic::{
    Request, Status,
    metadata::{AsciiMetadataValue, MetadataMap},
};

pub(crate) const AUTHORIZATION: &str = "authorization";

const FORWARDED: [&str; 5] =
    [AUTHORIZATION, "traceparent", "tracestate", "grpc-timeout", CALLER_HEADER];

/// The gateway, and the headers that say who is asking.
pub(crate) struct Caller {
    gateway: GatewayClient,
    headers: MetadataMap,
}

impl Caller {
    pub(crate) fn new(gateway: &GatewayClient, sent: &MetadataMap) -> Self {
        let mut headers = MetadataMap::new();
        for name in FORWARDED {
            if let Some(value) = sent.get(name) {
                headers.insert(name, value.clone());
            }
        }
        if let Some(bearer) = sent.get(AUTHORIZATION).and_then(as_bearer) {
            headers.insert(AUTHORIZATION, bearer);
        }
        Self { gateway: gateway.clone(), headers }
    }

    pub(crate) fn gateway(&self) -> GatewayClient {
        self.gateway.clone()
    }

    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.headers.clone(), Default::default(), message)
    }

    pub(crate) fn credential(&self) -> Option<AsciiMetadataValue> {
        self.headers.get(AUTHORIZATION).cloned()
    }
}

/// `Bearer token` for `Basic user:token`. Some clients leave out the padding.
fn as_bearer(header: &AsciiMetadataValue) -> Option<AsciiMetadataValue> {
    let (scheme, encoded) = header.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("basic").then_some(())?;
    let pair = STANDARD_NO_PAD.decode(encoded.trim().trim_end_matches('=')).ok()?;
    let (_user, token) = str::from_utf8(&pair).ok()?.split_once(':')?;
    let mut bearer: AsciiMetadataValue = format!("Bearer {token}").parse().ok()?;
    bearer.set_sensitive(true);
    Some(bearer)
}

/// The gateway's failure for `sql`, with the place and the fix in its message, since Flight
/// clients show nothing else.
pub(crate) fn explained(status: Status, sql: &str) -> Status {
    let code = status.code();
    let Error { mut message, help, span, .. } = status.into();
    if let Some((line, column)) = span.map(|span| span.line_column(sql)) {
        message += &format!(" (line {line}, column {column})");
    }
    if let Some(help) = help {
        message += &format!("; help: {help}");
    }
    // A header may triple in length when it is escaped, and clients refuse more than 8 KiB.
    message.truncate(message.floor_char_boundary(2_400));
    Status::new(code, message)
}
