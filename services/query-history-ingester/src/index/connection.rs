//! Reaching the server, and reading what it says.

use std::error::Error as _;
use std::path::Path;
use std::time::Duration;
use std::{fs, iter};

use elasticsearch::Elasticsearch;
use elasticsearch::auth::Credentials;
use elasticsearch::cert::{Certificate, CertificateValidation};
use elasticsearch::http::response::Response;
use elasticsearch::http::transport::{SingleNodeConnectionPool, TransportBuilder};
use elasticsearch::http::{StatusCode, Url};
use noctua_api::{Error, ErrorKind};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Result, invalid};

const TIMEOUT: Duration = Duration::from_mins(1);

/// A call that did not succeed.
pub(super) enum Fault {
    /// No answer came, or none that could be read.
    Unanswered(elasticsearch::Error),
    Refused {
        status: StatusCode,
        retry_after: Option<Duration>,
        body: String,
    },
}

/// A client, and its server's URL without a user or password. No error repeats a secret.
pub(super) fn client(
    config: &noctua_runtime::Elasticsearch,
    folder: &Path,
) -> Result<(Elasticsearch, Url)> {
    let wrong = |key, rule: &str| invalid(format!("`history.elasticsearch.{key}` {rule}"));
    let mut url = Url::parse(config.url.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| wrong("url", "must be a URL such as https://HOST:9200"))?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let credentials = match (config.api_key.as_deref().map(str::trim), url.username()) {
        (None, "") => None,
        (None, user) => {
            Some(Credentials::Basic(decoded(user), decoded(url.password().unwrap_or_default())))
        }
        (Some(key), "") if !key.is_empty() && key.bytes().all(|b| b.is_ascii_graphic()) => {
            // Elasticsearch shows a key both ways.
            Some(match key.split_once(':') {
                Some((id, secret)) => Credentials::ApiKey(id.into(), secret.into()),
                None => Credentials::EncodedApiKey(key.into()),
            })
        }
        (Some(_), "") => return Err(wrong("api_key", "must be a key's encoded form, or ID:KEY")),
        (Some(_), _) => return Err(wrong("api_key", "is set, and the URL has a user; keep one")),
    };
    url.set_username("").and(url.set_password(None)).unwrap_or_default();

    let mut transport = TransportBuilder::new(SingleNodeConnectionPool::new(url.clone()));
    if let Some(credentials) = credentials {
        transport = transport.auth(credentials);
    }
    if let Some(file) = &config.ca_file {
        let path = folder.join(file);
        let unusable = |why| wrong("ca_file", &format!("cannot be {}: {why}", path.display()));
        if url.scheme() != "https" {
            return Err(wrong("ca_file", "is set, but the URL does not start with https://"));
        }
        let pem = fs::read(&path).map_err(|error| unusable(error.to_string()))?;
        let authorities = Certificate::from_pem(pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&pem))
            .map_err(|_| unusable("it holds no certificate in PEM form".into()))?;
        transport = transport.cert_validation(CertificateValidation::Full(authorities));
    }
    let transport = transport.timeout(TIMEOUT).build();
    let transport =
        transport.map_err(|error| invalid(format!("cannot use Elasticsearch: {error}")))?;
    Ok((Elasticsearch::new(transport), url))
}

/// The body of a call that succeeded.
pub(super) async fn answer<T: DeserializeOwned>(
    sent: Result<Response, elasticsearch::Error>,
) -> Result<T, Fault> {
    let response = sent.map_err(Fault::Unanswered)?;
    let status = response.status_code();
    if status.is_success() {
        return response.json().await.map_err(Fault::Unanswered);
    }
    let seconds = response.headers().get("retry-after").and_then(|v| v.to_str().ok()?.parse().ok());
    let body = response.text().await.unwrap_or_default();
    Err(Fault::Refused { status, retry_after: seconds.map(Duration::from_secs), body })
}

/// The `error` of a response or of a bulk item, in words.
pub(super) fn reason(error: &Value) -> String {
    let causes = iter::successors(Some(error), |error| error.get("caused_by"));
    let reasons = causes.filter_map(|cause| cause["reason"].as_str().or(cause.as_str()));
    reasons.collect::<Vec<_>>().join(": ")
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let message = match fault {
            Fault::Unanswered(error) => {
                let cause = iter::successors(error.source(), |&cause| cause.source()).last();
                let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
                let tls = if cause.contains("certificate") { "`ca_file`" } else { "that it is up" };
                format!(
                    "no answer from Elasticsearch: {error}{cause}; \
                     check `history.elasticsearch.url`, and {tls}"
                )
            }
            Fault::Refused { status, body, .. } => {
                let body: Value = serde_json::from_str(&body).unwrap_or_default();
                let fix = match status {
                    StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                        "; check `history.elasticsearch.api_key`, and its privileges"
                    }
                    _ => "",
                };
                let said = format!("Elasticsearch answered {status}: {}", reason(&body["error"]));
                format!("{}{fix}", said.trim_end_matches([':', ' ']))
            }
        };
        Self::new(ErrorKind::Unavailable, message)
    }
}
