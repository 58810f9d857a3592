//! Who is calling, and what they may do.

mod caller;
mod config;
mod jwt;
mod methods;

use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use noctua_api::ErrorKind;
use sha2::{Digest, Sha256};

pub use self::caller::{Caller, Role};
pub use self::config::{Access, Jwt, Token};
use self::jwt::Issuer;
pub(crate) use self::methods::Method;
use crate::Error;

/// Tells callers by their credentials.
pub(crate) struct Authenticator {
    /// By their hashes, so that neither the configuration nor a lookup's time gives one away.
    tokens: HashMap<String, Token>,
    issuer: Option<Issuer>,
}

impl Authenticator {
    pub(crate) fn new(access: &Access, folder: &Path) -> Result<Self, Error> {
        let tokens = access.tokens.iter().map(|token| (token.sha256.clone(), token.clone()));
        let issuer = access.jwt.as_ref().map(|jwt| Issuer::new(jwt, folder)).transpose()?;
        Ok(Self { tokens: tokens.collect(), issuer })
    }

    /// The caller of a request with this `authorization`, or else with a service's certificate.
    pub(crate) async fn caller(
        &self,
        authorization: Option<&HeaderValue>,
        is_service: bool,
    ) -> Result<Caller, noctua_api::Error> {
        let Some(header) = authorization else {
            return is_service.then(Caller::service).ok_or_else(|| {
                refused("this server needs a credential")
                    .with_help("send `authorization: Bearer TOKEN`; `noctua` sends NOCTUA_TOKEN")
            });
        };
        let secret = secret_in(header)
            .ok_or_else(|| refused("the header `authorization` is not `Bearer TOKEN`"))?;
        match (self.tokens.get(&format!("{:x}", Sha256::digest(&secret))), &self.issuer) {
            (Some(token), _) if token.expires.is_some_and(|end| end <= SystemTime::now()) => {
                Err(expired())
            }
            (Some(token), _) => Ok(Caller::new(&token.name, &token.roles, token.claims.clone())),
            (None, Some(issuer)) if secret.matches('.').count() == 2 => {
                issuer.caller(&secret).await
            }
            (None, _) => Err(refused("the token is not known to this server")),
        }
    }
}

/// A bearer token, or the password of `Basic`, which is how some tools send one.
fn secret_in(header: &HeaderValue) -> Option<String> {
    let (scheme, rest) = header.to_str().ok()?.trim().split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("basic") {
        return scheme.eq_ignore_ascii_case("bearer").then(|| rest.trim().to_owned());
    }
    // Some send it with no padding.
    let digits = rest.trim().trim_end_matches('=');
    let padded = format!("{digits:=<0$}", digits.len().next_multiple_of(4));
    let pair = String::from_utf8(BASE64_STANDARD.decode(padded).ok()?).ok()?;
    Some(pair.split_once(':')?.1.to_owned())
}

fn refused(message: impl Into<String>) -> noctua_api::Error {
    noctua_api::Error::new(ErrorKind::Unauthenticated, message)
}

fn expired() -> noctua_api::Error {
    refused("the token has expired").with_help("get a new one")
}
