//! The configuration's `engine` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::config::size;

/// What runs queries.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Engine {
    /// The bytes that all running queries may hold together in the embedded engine.
    #[serde(deserialize_with = "size")]
    pub memory_limit: usize,
    /// Where queries put what does not fit in memory.
    pub spill_dir: PathBuf,
    /// The cluster to use in place of the embedded engine.
    pub trino: Option<Trino>,
}

/// A Trino cluster.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Trino {
    /// Its coordinator.
    pub url: String,
    /// Its name for the project's Iceberg catalog.
    pub catalog: String,
    /// Whom queries run as.
    pub user: String,
    /// That user's password.
    pub password: Option<String>,
    /// A JWT, in place of a password.
    pub token: Option<String>,
    /// Certificate authorities to trust besides the system's, in PEM.
    pub ca_file: Option<PathBuf>,
    /// Session properties for every query, such as `query_max_memory`.
    pub session: BTreeMap<String, String>,
}

impl Engine {
    /// The `trino` section, which setting any key of brings about.
    pub(crate) fn cluster(&mut self) -> &mut Trino {
        self.trino.get_or_insert_default()
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self { memory_limit: 2 << 30, spill_dir: ".noctua/spill".into(), trino: None }
    }
}

impl Default for Trino {
    fn default() -> Self {
        let (url, password, token, ca_file, session) = Default::default();
        let (catalog, user) = ("iceberg".into(), "noctua".into());
        Self { url, catalog, user, password, token, ca_file, session }
    }
}
