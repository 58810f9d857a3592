//! Trino's client protocol: a statement is posted, and then each page names the next.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, iter};

use backon::{BackoffBuilder, ExponentialBuilder};
use noctua_lake::chores;
use noctua_runtime::{Trino, telemetry};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Certificate, Method, RequestBuilder, StatusCode, Url};
use serde::Deserialize;
use serde_json::value::RawValue;
use tracing::debug;

use crate::{Error, Reads};

/// Trino answers within a second or two, if only to say that it has no rows yet.
const TIMEOUT: Duration = Duration::from_secs(60);
/// How long to keep trying a request that was not answered.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) type Row = Vec<Box<RawValue>>;

pub(super) struct Client {
    http: reqwest::Client,
    statements: Url,
    config: Trino,
}

/// One that is running. Dropping it cancels it.
pub(super) struct Statement {
    client: Arc<Client>,
    page: Page,
    reads: Reads,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    id: String,
    next_uri: Option<String>,
    columns: Option<Vec<Column>>,
    data: Option<Vec<Row>>,
    stats: Stats,
    error: Option<Failure>,
}

#[derive(Deserialize)]
pub(super) struct Column {
    pub(super) name: String,
    #[serde(rename = "type")]
    pub(super) ty: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stats {
    #[serde(default)]
    physical_input_bytes: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Failure {
    message: Option<String>,
    error_name: String,
    error_type: String,
}

impl Client {
    pub(super) fn new(config: &Trino, folder: &Path) -> Result<Self, Error> {
        let unusable = |key: &str, cause: &dyn ToString| {
            Error::Storage(format!("cannot use engine.trino.{key}: {}", cause.to_string()))
        };
        let statements = Url::parse(&format!("{}/v1/statement", config.url.trim_end_matches('/')));
        let statements = (statements.ok().filter(|url| matches!(url.scheme(), "http" | "https")))
            .ok_or_else(|| {
            unusable("url", &"write it as http://HOST:PORT or https://HOST:PORT")
        })?;
        let is_local = matches!(statements.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        if config.password.as_ref().or(config.token.as_ref()).is_some()
            && statements.scheme() == "http"
            && !is_local
        {
            return Err(unusable("url", &"a password or a token needs https://"));
        }
        let mut http = reqwest::Client::builder().timeout(TIMEOUT);
        if let Some(file) = &config.ca_file {
            let pem = fs::read(folder.join(file)).map_err(|error| unusable("ca_file", &error))?;
            let roots =
                Certificate::from_pem_bundle(&pem).map_err(|error| unusable("ca_file", &error))?;
            http = roots.into_iter().fold(http, reqwest::ClientBuilder::add_root_certificate);
        }
        let http = http.build().map_err(|error| unusable("url", &error))?;
        Ok(Self { http, statements, config: config.clone() })
    }

    pub(super) async fn start(self: &Arc<Self>, sql: String) -> Result<Statement, Error> {
        let Trino { catalog, session, .. } = &self.config;
        let mut request = (self.request(Method::POST, self.statements.as_str()))
            .header("X-Trino-Catalog", catalog)
            .header("X-Trino-Time-Zone", "UTC")
            // Without this, times come rounded to milliseconds.
            .header("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME")
            // They would be of a staging table, and dropped with it.
            .header(
                "X-Trino-Session",
                format!("{catalog}.collect_extended_statistics_on_write=false"),
            );
        for (name, value) in session {
            let value = utf8_percent_encode(value, NON_ALPHANUMERIC);
            request = request.header("X-Trino-Session", format!("{name}={value}"));
        }
        if let Some((parent, id)) = telemetry::traceparent().zip(telemetry::trace_id()) {
            request = request.header("traceparent", parent).header("X-Trino-Trace-Token", id);
        }
        // Posting twice is safe: a statement runs only once its next page is asked for.
        let page = fetch(request.body(sql)).await?;
        debug!(id = page.id, "Trino took a statement");
        Ok(Statement { client: self.clone(), page, reads: Reads::default() })
    }

    fn request(&self, method: Method, url: &str) -> RequestBuilder {
        let Trino { user, password, token, .. } = &self.config;
        let request = self.http.request(method, url).header("X-Trino-Source", "noctua");
        match (token, password) {
            (Some(token), _) => request.bearer_auth(token),
            (None, Some(password)) => request.basic_auth(user, Some(password)),
            (None, None) => request.header("X-Trino-User", user),
        }
    }
}

impl Statement {
    pub(super) fn reads(&self) -> Reads {
        self.reads.clone()
    }

    pub(super) async fn columns(&mut self) -> Result<&[Column], Error> {
        while self.page.columns.is_none() && self.turn().await? {}
        self.page.columns.as_deref().ok_or_else(|| Error::Internal("Trino gave no columns".into()))
    }

    /// The next rows, or none once the statement has succeeded.
    pub(super) async fn rows(&mut self) -> Result<Option<Vec<Row>>, Error> {
        while self.page.data.is_none() && self.turn().await? {}
        Ok(self.page.data.take())
    }

    pub(super) async fn finish(mut self) -> Result<(), Error> {
        while self.turn().await? {}
        Ok(())
    }

    /// Goes on to the next page, and says whether there was one.
    async fn turn(&mut self) -> Result<bool, Error> {
        let Some(next) = &self.page.next_uri else { return Ok(false) };
        // Asking for a page again gives the same page.
        self.page = fetch(self.client.request(Method::GET, next)).await?;
        self.reads.add(self.page.stats.physical_input_bytes.saturating_sub(self.reads.bytes()));
        Ok(true)
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        if let Some(next) = &self.page.next_uri {
            let cancel = self.client.request(Method::DELETE, next);
            chores::later(async { cancel.send().await.map(drop) });
        }
    }
}

/// Makes a request until it is answered, and fails if the statement has.
async fn fetch(request: RequestBuilder) -> Result<Page, Error> {
    let mut pauses = (ExponentialBuilder::new().with_jitter().without_max_times())
        .with_min_delay(Duration::from_millis(50))
        .with_total_delay(Some(PATIENCE))
        .build();
    let body = loop {
        let again = (request.try_clone()).ok_or_else(|| {
            Error::Storage("a value in engine.trino cannot be sent as a header".into())
        })?;
        let answer = async {
            let response = again.send().await?;
            Ok::<_, reqwest::Error>((response.status(), response.bytes().await?))
        };
        let cause = match answer.await {
            Ok((StatusCode::OK, body)) => break body,
            Ok((status, _)) if matches!(status.as_u16(), 429 | 502..=504) => status.to_string(),
            Ok((status, body)) => {
                let reason = String::from_utf8_lossy(&body);
                return Err(Error::Storage(format!(
                    "Trino answered {status}: {:.300}",
                    reason.trim()
                )));
            }
            Err(error) => root_cause(&error.without_url()),
        };
        let pause =
            pauses.next().ok_or_else(|| Error::Storage(format!("cannot reach Trino: {cause}")))?;
        tokio::time::sleep(pause).await;
    };
    let page: Page = serde_json::from_slice(&body).map_err(|error| {
        Error::Storage(format!("engine.trino.url did not answer as Trino does: {error}"))
    })?;
    page.error.as_ref().map_or(Ok(()), |failure| Err(failure.explain()))?;
    Ok(page)
}

impl Failure {
    fn explain(&self) -> Error {
        let message = self.message.as_ref().unwrap_or(&self.error_name);
        let is_bug = self.error_name.starts_with("GENERIC") || self.error_name == "COMPILER_ERROR";
        match self.error_type.as_str() {
            "USER_ERROR" => Error::Query(message.clone()),
            "INSUFFICIENT_RESOURCES" => Error::Exhausted(message.clone()),
            "INTERNAL_ERROR" if is_bug => Error::Internal(message.clone()),
            // Its storage, or one of its nodes.
            _ => Error::Storage(format!("Trino failed: {message}")),
        }
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    iter::successors(Some(error), |&it| it.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
