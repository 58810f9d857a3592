//! The configuration's `access` section.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Deserializer, de};

use super::Role;
use super::caller::Claims;

/// The credentials that a server accepts.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Access {
    /// API tokens.
    pub tokens: Vec<Token>,
    /// Those of an identity provider.
    pub jwt: Option<Jwt>,
}

/// An API token, known by its hash.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Token {
    /// Whose it is: the claim `sub`, and the caller in query history.
    pub name: String,
    /// Its SHA-256, in lower-case hexadecimal.
    #[serde(deserialize_with = "hash")]
    pub sha256: String,
    /// What its holder may do.
    pub roles: Vec<Role>,
    /// What policies are told of its holder.
    #[serde(default, deserialize_with = "claims")]
    pub claims: BTreeMap<String, Vec<String>>,
    /// When it stops working.
    #[serde(default, deserialize_with = "instant")]
    pub expires: Option<SystemTime>,
}

/// An identity provider's tokens.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Jwt {
    /// The URL or the file of its public keys.
    pub jwks: String,
    /// What a token's `iss` must be.
    pub issuer: String,
    /// What its `aud` must hold.
    pub audience: String,
    /// The claim that lists roles. Dots lead into objects.
    pub roles_claim: String,
}

impl Access {
    /// The `jwt` section, which setting any key of brings about.
    pub(crate) fn issued(&mut self) -> &mut Jwt {
        self.jwt.get_or_insert_default()
    }
}

impl Default for Jwt {
    fn default() -> Self {
        let (jwks, issuer, audience) = Default::default();
        Self { jwks, issuer, audience, roles_claim: "roles".into() }
    }
}

/// The text is not repeated, since it may be the token itself.
fn hash<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?.trim().to_ascii_lowercase();
    let is_hash = text.len() == 64 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_hash.then_some(text).ok_or_else(|| {
        de::Error::custom("expected 64 hexadecimal digits, as `printf %s TOKEN | sha256sum` gives")
    })
}

/// Each value is read as it is written, where YAML would make a number of `007`.
fn claims<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Claims, D::Error> {
    let written = Claims::deserialize(deserializer)?;
    Ok(written.into_iter().map(|(name, values)| (name.to_lowercase(), values)).collect())
}

fn instant<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SystemTime>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let whole = if text.len() == "2030-01-31".len() { format!("{text}T00:00:00") } else { text };
    let instant = humantime::parse_rfc3339_weak(&whole);
    instant
        .map(Some)
        .map_err(|_| de::Error::custom("expected a time in UTC, as in 2030-01-31T12:00:00Z"))
}
