//! A caller, and their roles.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use noctua_api::{Error, ErrorKind};
use noctua_model::Viewer;
use noctua_sql::TableName;
use serde::{Deserialize, Deserializer, de};
use tonic::Request;

pub(super) type Claims = BTreeMap<String, Vec<String>>;

/// Something that a caller may do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Run and explain queries, and list the model.
    Query,
    /// Read ordinary tables even under a policy.
    Passthrough,
    /// Capture the tables of this name, in lower case. A `*` at its end stands for any text.
    Capture(String),
    /// Read query history.
    History,
    /// All of those, and look after datasets and the model.
    Admin,
    /// Make the calls that one service makes of another.
    Service,
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let plain = [Self::Query, Self::Passthrough, Self::History, Self::Admin, Self::Service];
        let table = name.strip_prefix("capture:").filter(|table| table.contains(['.', '*']));
        (plain.into_iter().find(|role| role.to_string() == name))
            .or_else(|| table.map(|table| Self::Capture(table.to_owned())))
            .ok_or_else(|| {
                format!(
                    "unknown role `{text}`; use query, passthrough, history, admin, service, \
                     capture:NAMESPACE.TABLE or capture:NAMESPACE.*"
                )
            })
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Query => "query",
            Self::Passthrough => "passthrough",
            Self::Capture(table) => return write!(f, "capture:{table}"),
            Self::History => "history",
            Self::Admin => "admin",
            Self::Service => "service",
        })
    }
}

impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// Who made a call. Where nobody is authenticated, it is the project's owner, who may do anything
/// and is under no policy.
#[derive(Clone, Debug, Default)]
pub struct Caller(Option<Arc<Identity>>);

#[derive(Debug)]
struct Identity {
    name: String,
    roles: Vec<Role>,
    claims: Claims,
}

impl Caller {
    /// That of a request.
    pub fn of<T>(request: &Request<T>) -> Self {
        request.extensions().get().cloned().unwrap_or_default()
    }

    pub(super) fn new(name: &str, roles: &[Role], mut claims: Claims) -> Self {
        claims.insert("sub".into(), vec![name.to_owned()]);
        claims.entry("roles".into()).or_default().extend(roles.iter().map(Role::to_string));
        Self(Some(Arc::new(Identity { name: name.to_owned(), roles: roles.to_vec(), claims })))
    }

    pub(super) fn service() -> Self {
        Self::new("service", &[Role::Service], Claims::new())
    }

    /// The name that their credential gives.
    pub fn name(&self) -> Option<&str> {
        Some(&self.0.as_ref()?.name)
    }

    /// What policies are told of them.
    pub fn viewer(&self) -> Option<Viewer> {
        let passthrough = self.has(|role| matches!(role, Role::Passthrough | Role::Admin));
        Some(Viewer { claims: self.0.as_ref()?.claims.clone(), passthrough })
    }

    /// Whether they may capture this table.
    pub fn may_capture(&self, table: &TableName) -> bool {
        let name = table.to_string().to_lowercase();
        self.has(|role| match role {
            Role::Capture(tables) => {
                tables.strip_suffix('*').map_or(name == *tables, |start| name.starts_with(start))
            }
            role => *role == Role::Admin,
        })
    }

    pub(super) fn has(&self, is_wanted: impl Fn(&Role) -> bool) -> bool {
        self.0.as_ref().is_none_or(|identity| identity.roles.iter().any(is_wanted))
    }

    /// The refusal of `deed`, which takes `role`.
    pub fn lacks(&self, role: &str, deed: &str) -> Error {
        let name = self.name().unwrap_or_default();
        Error::new(ErrorKind::Forbidden, format!("`{name}` may not {deed}"))
            .with_help(format!("that takes the role {role}"))
    }
}
