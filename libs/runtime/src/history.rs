//! The configuration's `history` section.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

use crate::config::size;
use crate::refresh::parse_duration;

/// How query history is kept.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct History {
    /// How long the state database keeps an event.
    #[serde(deserialize_with = "retention")]
    pub retention: Duration,
    /// Where events wait for the ingester.
    pub spool_dir: PathBuf,
    /// The bytes that they may take there. Later ones are dropped.
    #[serde(deserialize_with = "size")]
    pub spool_limit: usize,
    /// Where events are searched, if not in the state database.
    pub elasticsearch: Option<Elasticsearch>,
}

/// An Elasticsearch or OpenSearch cluster.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Elasticsearch {
    /// It may hold a user and password.
    pub url: String,
    /// In its encoded form, or as `ID:KEY`.
    pub api_key: Option<String>,
    /// Certificate authorities to trust besides the public ones, in PEM.
    pub ca_file: Option<PathBuf>,
    /// What the indices' names start with.
    pub index: String,
    /// How long it keeps an event.
    #[serde(deserialize_with = "retention")]
    pub retention: Duration,
}

impl History {
    /// The `elasticsearch` section, which setting any key of brings about.
    pub(crate) fn cluster(&mut self) -> &mut Elasticsearch {
        self.elasticsearch.get_or_insert_default()
    }
}

impl Default for History {
    fn default() -> Self {
        Self {
            retention: Duration::from_hours(30 * 24),
            spool_dir: ".noctua/spool".into(),
            spool_limit: 256 << 20,
            elasticsearch: None,
        }
    }
}

impl Default for Elasticsearch {
    fn default() -> Self {
        Self {
            url: String::new(),
            api_key: None,
            ca_file: None,
            index: "noctua-history".into(),
            retention: Duration::from_hours(90 * 24),
        }
    }
}

/// Refuses zero, which some would write to mean for ever.
pub(crate) fn parse_retention(text: &str) -> Result<Duration, String> {
    let retention = parse_duration(text).ok().filter(|time| *time >= Duration::from_secs(1));
    retention
        .ok_or_else(|| format!("`{text}` is not a time from 1s to 10 years; write it like 30d"))
}

pub(crate) fn retention<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    parse_retention(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use crate::Config;

    #[test]
    fn the_environment_can_set_all_that_the_file_can() {
        let file = "history:\n  retention: 7d\n  spool_dir: s\n  spool_limit: 2MB\n  \
            elasticsearch: {url: u, api_key: k, ca_file: c, index: i, retention: 1y}";
        let mut config = Config::default();
        for (key, value) in [
            ("RETENTION", "7d"),
            ("SPOOL_DIR", "s"),
            ("SPOOL_LIMIT", "2MB"),
            ("ELASTICSEARCH_URL", "u"),
            ("ELASTICSEARCH_API_KEY", "k"),
            ("ELASTICSEARCH_CA_FILE", "c"),
            ("ELASTICSEARCH_INDEX", "i"),
            ("ELASTICSEARCH_RETENTION", "1y"),
        ] {
            config.apply(&format!("NOCTUA_HISTORY_{key}"), value).unwrap();
        }
        assert_eq!(config, Config::parse("noctua.yaml", file.as_bytes()).unwrap());
        let zero = config.apply("NOCTUA_HISTORY_RETENTION", "0s").unwrap_err().to_string();
        assert!(zero.contains("from 1s"), "{zero}");
    }
}
