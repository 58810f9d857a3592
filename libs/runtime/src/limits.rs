//! The configuration's `limits` section.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use crate::history::retention;

/// What one replica takes on. It refuses more, and queues nothing.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// The calls of any kind that may be running.
    #[serde(deserialize_with = "count")]
    pub calls: usize,
    /// The queries that a gateway may be answering.
    #[serde(deserialize_with = "count")]
    pub queries: usize,
    /// How long a query may take, whatever its caller's deadline.
    #[serde(deserialize_with = "retention")]
    pub query_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { calls: 2048, queries: 256, query_time: Duration::from_hours(1) }
    }
}

pub(crate) fn parse_count(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=1_000_000).contains(count));
    count.ok_or_else(|| format!("`{text}` is not a whole number from 1 to 1000000"))
}

fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    parse_count(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}
