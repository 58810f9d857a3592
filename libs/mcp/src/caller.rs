//! Calls the gateway on behalf of an agent.

use std::{io, time::Duration};

use axum::http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use noctua_api::{CALLER_HEADER, GatewayClient};
use tonic::{Request, metadata::MetadataMap};

/// An agent may never give up on a call, so each has a deadline.
const DEADLINE: Duration = Duration::from_secs(120);

const FORWARDED: [&str; 4] = ["authorization", "traceparent", "tracestate", CALLER_HEADER];

/// The gateway, and the headers that say who is asking.
#[derive(Clone)]
pub(crate) struct Caller {
    gateway: GatewayClient,
    headers: HeaderMap,
}

impl Caller {
    pub(crate) fn new(gateway: GatewayClient, sent: &HeaderMap) -> Self {
        let mut headers = HeaderMap::new();
        headers.insert(CALLER_HEADER, HeaderValue::from_static("mcp"));
        for name in FORWARDED {
            if let Some(value) = sent.get(name) {
                headers.insert(name, value.clone());
            }
        }
        Self { gateway, headers }
    }

    pub(crate) fn with_token(gateway: GatewayClient, token: Option<String>) -> io::Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
                .map_err(|_| io::Error::other("the token holds a control character"))?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }
        Ok(Self::new(gateway, &headers))
    }

    pub(crate) fn gateway(&self) -> GatewayClient {
        self.gateway.clone()
    }

    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        let headers = MetadataMap::from_headers(self.headers.clone());
        let mut request = Request::from_parts(headers, Default::default(), message);
        request.set_timeout(DEADLINE);
        request
    }
}
