//! JSON Web Tokens, checked against their issuer's public keys.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use jsonwebtoken::errors::ErrorKind as Fault;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use noctua_api::ErrorKind;
use reqwest::Url;
use serde_json::{Map, Value};
use tokio::sync::Mutex;
use tower::BoxError;
use tracing::warn;

use super::caller::Claims;
use super::{Caller, Jwt, expired, refused};
use crate::Error;

/// Keys are read again this often, so that one that is withdrawn stops working.
const LIFETIME: Duration = Duration::from_mins(5);
/// And for a key that is not known, no more often than this.
const PAUSE: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(5);
const CLOCK_SKEW_SECONDS: u64 = 5;

type Keys = Arc<[(Option<String>, DecodingKey)]>;

pub(super) struct Issuer {
    config: Jwt,
    place: Place,
    /// With when reading them was last tried. A failure leaves the earlier ones.
    keys: RwLock<Option<(Keys, Instant)>>,
    reading: Mutex<()>,
}

enum Place {
    File(PathBuf),
    Url(reqwest::Client, Url),
}

impl Issuer {
    pub(super) fn new(config: &Jwt, folder: &Path) -> Result<Self, Error> {
        let fault =
            |message: &str| Error::Config { place: "access.jwt".into(), message: message.into() };
        if [&config.jwks, &config.issuer, &config.audience].iter().any(|text| text.is_empty()) {
            return Err(fault("it needs `jwks`, `issuer` and `audience`"));
        }
        let place = match Url::parse(&config.jwks).ok().filter(Url::has_host) {
            None => Place::File(folder.join(&config.jwks)),
            Some(url) if url.scheme() == "https" || is_loopback(&url) => {
                let client = reqwest::Client::builder().https_only(!is_loopback(&url));
                Place::Url(client.timeout(TIMEOUT).build().map_err(|e| fault(&e.to_string()))?, url)
            }
            Some(_) => return Err(fault("`jwks` must be a file or start with https://")),
        };
        Ok(Self {
            config: config.clone(),
            place,
            keys: RwLock::default(),
            reading: Mutex::default(),
        })
    }

    pub(super) async fn caller(&self, token: &str) -> Result<Caller, noctua_api::Error> {
        let header = jsonwebtoken::decode_header(token).map_err(explain)?;
        let find = |keys: &Keys| {
            let fits = |id: &Option<String>| header.kid.is_none() || *id == header.kid;
            let key = keys.iter().find(|(id, key)| fits(id) && key.family() == header.alg.family());
            key.map(|(_, key)| key.clone())
        };
        let mut keys = self.keys(LIFETIME).await;
        if find(&keys).is_none() {
            keys = self.keys(PAUSE).await;
        }
        if keys.is_empty() {
            let message = "the server has none of the identity provider's keys";
            return Err(noctua_api::Error::new(ErrorKind::Unavailable, message));
        }
        let key = find(&keys).ok_or_else(|| refused("the token is not signed by a known key"))?;

        let mut validation = Validation::new(header.alg);
        (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW_SECONDS, true);
        validation.set_issuer(&[&self.config.issuer]);
        validation.set_audience(&[&self.config.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        let body = jsonwebtoken::decode::<Map<_, _>>(token, &key, &validation).map_err(explain)?;

        let mut stated = Claims::new();
        flatten(&body.claims, "", &mut stated);
        let of = |name: &str| stated.get(name).into_iter().flatten();
        let listed = of(&self.config.roles_claim).flat_map(|roles| roles.split_whitespace());
        let listed: Vec<_> = listed.map(str::to_owned).collect();
        // Roles of other applications may be listed too, and policies may go by them.
        let roles: Vec<_> = listed.iter().filter_map(|role| role.parse().ok()).collect();
        let name = of("sub").next().cloned().unwrap_or_default();
        // Of two names that differ by letter case, the one in lower case comes last and stays.
        let mut claims: Claims =
            stated.into_iter().map(|(name, values)| (name.to_lowercase(), values)).collect();
        claims.entry("roles".into()).or_default().extend(listed);
        Ok(Caller::new(&name, &roles, claims))
    }

    /// The keys, read again if that was last tried longer ago than `age`.
    async fn keys(&self, age: Duration) -> Keys {
        let held = || self.keys.read().unwrap_or_else(PoisonError::into_inner).clone();
        let fresh = || held().filter(|(_, tried)| tried.elapsed() < age).map(|(keys, _)| keys);
        if let Some(keys) = fresh() {
            return keys;
        }
        let _reading = self.reading.lock().await;
        if let Some(keys) = fresh() {
            return keys;
        }
        let keys = self.read().await.unwrap_or_else(|error| {
            warn!("cannot read access.jwt.jwks: {error}");
            held().map(|(keys, _)| keys).unwrap_or_default()
        });
        *self.keys.write().unwrap_or_else(PoisonError::into_inner) =
            Some((keys.clone(), Instant::now()));
        keys
    }

    /// Passes over keys of kinds that it does not know, and shared secrets, which are not public.
    async fn read(&self) -> Result<Keys, BoxError> {
        let text = match &self.place {
            Place::File(path) => tokio::fs::read_to_string(path).await?,
            Place::Url(client, url) => {
                let response =
                    client.get(url.clone()).send().await.and_then(|it| it.error_for_status());
                response.map_err(reqwest::Error::without_url)?.text().await?
            }
        };
        let set: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        let keys =
            set["keys"].as_array().ok_or("it has no list of `keys`")?.iter().filter_map(|key| {
                let jwk: Jwk =
                    serde_json::from_value(key.clone()).ok().filter(|_| key["use"] != "enc")?;
                let key = DecodingKey::from_jwk(&jwk).ok()?;
                (key.family() != AlgorithmFamily::Hmac).then_some((jwk.common.key_id, key))
            });
        Ok(keys.collect())
    }
}

fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// Each claim's values as text. Those within an object have its name and a dot before theirs.
fn flatten(object: &Map<String, Value>, prefix: &str, claims: &mut Claims) {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    for (name, value) in object {
        let name = format!("{prefix}{name}");
        match value {
            Value::Object(inner) => flatten(inner, &format!("{name}."), claims),
            Value::Array(values) => {
                _ = claims.insert(name, values.iter().filter_map(text).collect())
            }
            value => _ = claims.insert(name, Vec::from_iter(text(value))),
        }
    }
}

fn explain(error: jsonwebtoken::errors::Error) -> noctua_api::Error {
    refused(match error.kind() {
        Fault::ExpiredSignature => return expired(),
        Fault::ImmatureSignature => "the token is not valid yet".to_owned(),
        Fault::InvalidIssuer => "the token is from another issuer".to_owned(),
        Fault::InvalidAudience => "the token is for another audience".to_owned(),
        Fault::MissingRequiredClaim(claim) => format!("the token lacks the claim `{claim}`"),
        _ => "the token is malformed, or its signature is wrong".to_owned(),
    })
}
