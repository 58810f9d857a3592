//! The streamable HTTP transport. It has no sessions, so any replica can take any request, and no
//! request can borrow another's credential.

use std::{fmt::Debug, io, sync::Arc};

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header::WWW_AUTHENTICATE},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    serve::Listener,
};
use noctua_api::{Error, GatewayClient, v1};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use tonic::Code;

use crate::{caller::Caller, tools::Tools};

/// The web pages that may call. A server goes by any name, so `Host` is not checked. DNS rebinding
/// needs a browser, and a browser gives `Origin` with every POST.
const ORIGINS: [&str; 3] = ["http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"];

/// Serves at `/mcp` until `stop`, and then finishes the calls in progress.
pub async fn serve_http(
    listener: impl Listener<Addr: Debug>,
    gateway: GatewayClient,
    stop: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .with_allowed_origins(ORIGINS);
    let tools = Tools::new(Caller::new(gateway.clone(), &HeaderMap::new()));
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(tools.clone()), sessions, config);
    let router = Router::new()
        .route_service("/mcp", service)
        .route_layer(middleware::from_fn_with_state(gateway, authenticate));
    axum::serve(listener, router).with_graceful_shutdown(stop).await
}

/// Has the gateway judge the credential first, as clients look for a refusal in the HTTP status.
/// Any other failure is left for the tool to meet and explain.
async fn authenticate(
    State(gateway): State<GatewayClient>,
    request: Request,
    next: Next,
) -> Response {
    let caller = Caller::new(gateway, request.headers());
    let check = v1::CompileRequest { sql: "SELECT 1".to_owned(), ..Default::default() };
    match caller.gateway().compile(caller.request(check)).await {
        Err(status) if status.code() == Code::Unauthenticated => {
            let challenge = [(WWW_AUTHENTICATE, "Bearer realm=\"noctua\"")];
            (StatusCode::UNAUTHORIZED, challenge, Error::from(status).message).into_response()
        }
        Err(status) if status.code() == Code::PermissionDenied => {
            (StatusCode::FORBIDDEN, Error::from(status).message).into_response()
        }
        _ => next.run(request).await,
    }
}
