//! `noctua.yaml`, and the environment variables that override it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, de};
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use crate::denormalize::{Denormalize, parse_budget, parse_period};
use crate::history::{History, parse_retention};
use crate::refresh::{self, Refresh};
use crate::{Access, Engine, Error, Limits, Tls, limits};

/// A project's configuration. Relative paths start at the project's folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// Where the tables are.
    pub catalog: Catalog,
    /// What queries may use.
    pub engine: Engine,
    /// What the gateway keeps of answers.
    pub cache: Cache,
    /// Where checkpoints are.
    pub state: State,
    /// How datasets are kept current.
    pub refresh: Refresh,
    /// How query history is kept.
    pub history: History,
    /// How datasets are chosen from it.
    pub denormalize: Denormalize,
    /// Who may call a server.
    pub access: Access,
    /// Certificates, for serving and for calling.
    pub tls: Tls,
    /// What one replica takes on.
    pub limits: Limits,
    /// Defaults for the settings of queries, by lower-case name.
    pub settings: BTreeMap<String, String>,
}

/// The file as it is written. A section whose keys are all commented out is null.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    catalog: Option<Catalog>,
    engine: Option<Engine>,
    cache: Option<Cache>,
    state: Option<State>,
    refresh: Option<Refresh>,
    history: Option<History>,
    denormalize: Option<Denormalize>,
    access: Option<Access>,
    tls: Option<Tls>,
    limits: Option<Limits>,
    settings: Option<BTreeMap<String, Spanned<String>>>,
}

/// The Iceberg catalog.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    /// Other tools see the same tables when they use this name.
    pub name: String,
    /// `sqlite:` and the path of a database, a `postgres:` URL, or the URL of a REST catalog.
    pub uri: String,
    /// The folder that new tables go in: a path, or an `s3:` URL.
    pub warehouse: String,
    /// Iceberg's properties for S3 and for a REST catalog, such as `s3.endpoint`.
    pub properties: BTreeMap<String, String>,
}

/// The gateway's result cache.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Cache {
    /// The bytes that all kept answers may take together.
    #[serde(deserialize_with = "size")]
    pub size: usize,
}

/// The state database.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct State {
    /// `sqlite:` and the path of the database, or a `postgres:` URL.
    pub uri: String,
}

impl Default for Catalog {
    fn default() -> Self {
        Self {
            name: "noctua".into(),
            uri: "sqlite:.noctua/catalog.db".into(),
            warehouse: ".noctua/warehouse".into(),
            properties: BTreeMap::new(),
        }
    }
}

impl Default for Cache {
    fn default() -> Self {
        Self { size: 256 << 20 }
    }
}

impl Default for State {
    fn default() -> Self {
        Self { uri: "sqlite:.noctua/state.db".into() }
    }
}

type Setter = fn(&mut Config, &str) -> Result<(), String>;

const SECTIONS: [&str; 10] = [
    "NOCTUA_ACCESS_",
    "NOCTUA_LIMITS_",
    "NOCTUA_TLS_",
    "NOCTUA_CACHE_",
    "NOCTUA_CATALOG_",
    "NOCTUA_ENGINE_",
    "NOCTUA_STATE_",
    "NOCTUA_REFRESH_",
    "NOCTUA_HISTORY_",
    "NOCTUA_DENORMALIZE_",
];
const VARIABLES: [(&str, Setter); 40] = [
    ("NOCTUA_ACCESS_JWT_AUDIENCE", |config, value| {
        set(&mut config.access.issued().audience, value)
    }),
    ("NOCTUA_ACCESS_JWT_ISSUER", |config, value| set(&mut config.access.issued().issuer, value)),
    ("NOCTUA_ACCESS_JWT_JWKS", |config, value| set(&mut config.access.issued().jwks, value)),
    ("NOCTUA_ACCESS_JWT_ROLES_CLAIM", |config, value| {
        set(&mut config.access.issued().roles_claim, value)
    }),
    ("NOCTUA_CACHE_SIZE", |config, value| set(&mut config.cache.size, parse_size(value)?)),
    ("NOCTUA_CATALOG_NAME", |config, value| set(&mut config.catalog.name, value)),
    ("NOCTUA_CATALOG_URI", |config, value| set(&mut config.catalog.uri, value)),
    ("NOCTUA_CATALOG_WAREHOUSE", |config, value| set(&mut config.catalog.warehouse, value)),
    ("NOCTUA_DENORMALIZE_EVERY", |config, value| {
        set(&mut config.denormalize.every, refresh::parse_every(value)?)
    }),
    ("NOCTUA_DENORMALIZE_BUDGET", |config, value| {
        set(&mut config.denormalize.budget, parse_budget(value)?)
    }),
    ("NOCTUA_DENORMALIZE_HALF_LIFE", |config, value| {
        set(&mut config.denormalize.half_life, parse_period(value)?)
    }),
    ("NOCTUA_DENORMALIZE_GRACE", |config, value| {
        set(&mut config.denormalize.grace, parse_period(value)?)
    }),
    ("NOCTUA_ENGINE_MEMORY_LIMIT", |config, value| {
        set(&mut config.engine.memory_limit, parse_size(value)?)
    }),
    ("NOCTUA_ENGINE_SPILL_DIR", |config, value| set(&mut config.engine.spill_dir, value)),
    ("NOCTUA_ENGINE_TRINO_CA_FILE", |config, value| {
        set(&mut config.engine.cluster().ca_file, PathBuf::from(value))
    }),
    ("NOCTUA_ENGINE_TRINO_CATALOG", |config, value| {
        set(&mut config.engine.cluster().catalog, value)
    }),
    ("NOCTUA_ENGINE_TRINO_PASSWORD", |config, value| {
        set(&mut config.engine.cluster().password, value.to_owned())
    }),
    ("NOCTUA_ENGINE_TRINO_TOKEN", |config, value| {
        set(&mut config.engine.cluster().token, value.to_owned())
    }),
    ("NOCTUA_ENGINE_TRINO_URL", |config, value| set(&mut config.engine.cluster().url, value)),
    ("NOCTUA_ENGINE_TRINO_USER", |config, value| set(&mut config.engine.cluster().user, value)),
    ("NOCTUA_HISTORY_RETENTION", |config, value| {
        set(&mut config.history.retention, parse_retention(value)?)
    }),
    ("NOCTUA_HISTORY_SPOOL_DIR", |config, value| set(&mut config.history.spool_dir, value)),
    ("NOCTUA_HISTORY_SPOOL_LIMIT", |config, value| {
        set(&mut config.history.spool_limit, parse_size(value)?)
    }),
    ("NOCTUA_HISTORY_ELASTICSEARCH_URL", |config, value| {
        set(&mut config.history.cluster().url, value)
    }),
    ("NOCTUA_HISTORY_ELASTICSEARCH_API_KEY", |config, value| {
        set(&mut config.history.cluster().api_key, value.to_owned())
    }),
    ("NOCTUA_HISTORY_ELASTICSEARCH_CA_FILE", |config, value| {
        set(&mut config.history.cluster().ca_file, PathBuf::from(value))
    }),
    ("NOCTUA_HISTORY_ELASTICSEARCH_INDEX", |config, value| {
        set(&mut config.history.cluster().index, value)
    }),
    ("NOCTUA_HISTORY_ELASTICSEARCH_RETENTION", |config, value| {
        set(&mut config.history.cluster().retention, parse_retention(value)?)
    }),
    ("NOCTUA_LIMITS_CALLS", |config, value| {
        set(&mut config.limits.calls, limits::parse_count(value)?)
    }),
    ("NOCTUA_LIMITS_QUERIES", |config, value| {
        set(&mut config.limits.queries, limits::parse_count(value)?)
    }),
    ("NOCTUA_LIMITS_QUERY_TIME", |config, value| {
        set(&mut config.limits.query_time, parse_retention(value)?)
    }),
    ("NOCTUA_REFRESH_EVERY", |config, value| {
        set(&mut config.refresh.every, refresh::parse_every(value)?)
    }),
    ("NOCTUA_REFRESH_BATCH_ROWS", |config, value| {
        set(&mut config.refresh.batch_rows, refresh::parse_rows(value)?)
    }),
    ("NOCTUA_REFRESH_KEEP", |config, value| {
        set(&mut config.refresh.keep, refresh::parse_duration(value)?)
    }),
    ("NOCTUA_REFRESH_RETIRE_AFTER", |config, value| {
        set(&mut config.refresh.retire_after, refresh::parse_duration(value)?)
    }),
    ("NOCTUA_STATE_URI", |config, value| set(&mut config.state.uri, value)),
    ("NOCTUA_TLS_CA_FILE", |config, value| set(&mut config.tls.ca_file, PathBuf::from(value))),
    ("NOCTUA_TLS_CERT_FILE", |config, value| set(&mut config.tls.cert_file, PathBuf::from(value))),
    ("NOCTUA_TLS_KEY_FILE", |config, value| set(&mut config.tls.key_file, PathBuf::from(value))),
    ("NOCTUA_TLS_SERVICE_CA_FILE", |config, value| {
        set(&mut config.tls.service_ca_file, PathBuf::from(value))
    }),
];

impl Config {
    /// Reads the content of a configuration file.
    pub(crate) fn parse(file: &str, content: &[u8]) -> Result<Self, Error> {
        let text = str::from_utf8(content).map_err(|_| Error::Config {
            place: file.into(),
            message: "the file is not UTF-8; save it in that encoding".into(),
        })?;
        // A file of comments alone is YAML's null.
        let written: Option<File> = serde_saphyr::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| explain(file, error.without_snippet()))?;
        let written = written.unwrap_or_default();
        let mut config = Self {
            catalog: written.catalog.unwrap_or_default(),
            engine: written.engine.unwrap_or_default(),
            cache: written.cache.unwrap_or_default(),
            state: written.state.unwrap_or_default(),
            refresh: written.refresh.unwrap_or_default(),
            history: written.history.unwrap_or_default(),
            denormalize: written.denormalize.unwrap_or_default(),
            access: written.access.unwrap_or_default(),
            tls: written.tls.unwrap_or_default(),
            limits: written.limits.unwrap_or_default(),
            settings: BTreeMap::new(),
        };
        for (name, value) in written.settings.unwrap_or_default() {
            let place = format!("{file}:{}", value.referenced.line());
            config
                .add_setting(&name, &value.value)
                .map_err(|message| Error::Config { place, message })?;
        }
        Ok(config)
    }

    /// Applies an environment variable, if it is one of the configuration's.
    pub(crate) fn apply(&mut self, variable: &str, value: &str) -> Result<(), Error> {
        let fail = |message| Error::Config { place: variable.into(), message };
        if value.is_empty() {
            Ok(())
        } else if let Some(setting) = variable.strip_prefix("NOCTUA_SETTINGS_") {
            self.add_setting(setting, value).map_err(fail)
        } else if let Some(property) = variable.strip_prefix("NOCTUA_CATALOG_PROPERTIES_") {
            let property = property.to_lowercase().replace("__", ".").replace('_', "-");
            self.catalog.properties.insert(property, value.into());
            Ok(())
        } else if let Some((_, set)) = VARIABLES.iter().find(|(name, _)| *name == variable) {
            set(self, value).map_err(fail)
        } else if SECTIONS.iter().any(|section| variable.starts_with(section)) {
            let known = VARIABLES.map(|(name, _)| name);
            Err(fail(format!("unknown variable; {}", suggest(variable, &known))))
        } else {
            Ok(())
        }
    }

    /// A bad default would otherwise fail every query, without saying where it was set.
    fn add_setting(&mut self, name: &str, value: &str) -> Result<(), String> {
        let name = name.to_lowercase();
        noctua_selection::Settings::default().set(&name, value).map_err(|error| {
            match error.help {
                Some(help) => format!("{}; {help}", error.message),
                None => error.message,
            }
        })?;
        self.settings.insert(name, value.into());
        Ok(())
    }
}

fn set<T>(field: &mut T, value: impl Into<T>) -> Result<(), String> {
    *field = value.into();
    Ok(())
}

fn explain(file: &str, error: &serde_saphyr::Error) -> Error {
    let message = match error {
        serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
            format!("unknown key `{field}`; {}", suggest(field, expected))
        }
        serde_saphyr::Error::Unexpected { expected: "mapping start", .. } => {
            "expected keys and values here, written as `key: value`".into()
        }
        _ => UserMessageFormatter.format_message(error).into_owned(),
    };
    let place = match error.location() {
        Some(at) => format!("{file}:{}:{}", at.line(), at.column()),
        None => file.into(),
    };
    Error::Config { place, message }
}

fn suggest(name: &str, known: &[&str]) -> String {
    match noctua_sql::nearest(name, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("use one of {}", known.join(", ")),
    }
}

pub(crate) fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    parse_size(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

/// Refuses a tiny size, which is a forgotten unit.
fn parse_size(text: &str) -> Result<usize, String> {
    let size = text.trim().parse::<ByteSize>().ok().filter(|&size| size >= ByteSize::mb(1));
    size.and_then(|size| size.as_u64().try_into().ok()).ok_or_else(|| {
        format!("`{text}` is not a size of 1MB or more; write it like 512MiB or 4GB")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        Config::parse("noctua.yaml", text.as_bytes()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_that_says_nothing_gives_the_defaults() {
        for text in ["", "# nothing\n", "---\n", "engine:\n  # memory_limit: 1GB\nsettings:\n"] {
            assert_eq!(parse(text), Ok(Config::default()), "{text:?}");
        }
    }

    #[test]
    fn a_windows_file_reads_like_any_other() {
        let text = "engine:\n  memory_limit: 1.5 GiB\nsettings:\n  Source: live\n  cache: false\n";
        let config = parse(text).unwrap();
        assert_eq!(config.engine.memory_limit, 3 << 29);
        assert_eq!((&*config.settings["source"], &*config.settings["cache"]), ("live", "false"));
        assert_eq!(parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), Ok(config));
    }

    #[test]
    fn a_mistake_is_named_with_its_place_and_fix() {
        assert_eq!(
            parse("engine:\n  spill_dir: x\n  memory_limt: 1GB\n").unwrap_err(),
            "noctua.yaml:3:3: unknown key `memory_limt`; did you mean `memory_limit`?"
        );
        assert_eq!(
            parse("zzz: 1\n").unwrap_err(),
            "noctua.yaml:1:1: unknown key `zzz`; use one of catalog, engine, cache, state, refresh, history, denormalize, access, tls, limits, settings"
        );
        assert_eq!(
            parse("engine: 4GB\n").unwrap_err(),
            "noctua.yaml:1:9: expected keys and values here, written as `key: value`"
        );
        assert_eq!(
            parse("settings:\n  cache: true\n  sorce: live\n  watermark: false\n").unwrap_err(),
            "noctua.yaml:3: unknown setting `sorce`; did you mean `source`?"
        );
        let unit = parse("engine:\n  memory_limit: 512\n").unwrap_err();
        assert!(unit.starts_with("noctua.yaml:2:") && unit.contains("512MiB"), "{unit}");
        let utf16 = Config::parse("noctua.yaml", b"\xff\xfea\0").unwrap_err().to_string();
        assert!(utf16.contains("not UTF-8"), "{utf16}");
    }

    #[test]
    fn the_environment_overrides_the_file() {
        let mut config = parse("catalog: {name: a}\nsettings: {source: live}\n").unwrap();
        config.apply("NOCTUA_CATALOG_NAME", "b").unwrap();
        config.apply("NOCTUA_ENGINE_MEMORY_LIMIT", "64MB").unwrap();
        config.apply("NOCTUA_SETTINGS_SOURCE", "auto").unwrap();
        config.apply("NOCTUA_CATALOG_URI", "").unwrap();
        config.apply("NOCTUA_LOG", "debug").unwrap();
        let same = "catalog: {name: b}\nengine: {memory_limit: 64000000}\nsettings: {source: auto}";
        assert_eq!(config, parse(same).unwrap());
        assert_eq!(
            config.apply("NOCTUA_CATALOG_URL", "x").unwrap_err().to_string(),
            "NOCTUA_CATALOG_URL: unknown variable; did you mean `NOCTUA_CATALOG_URI`?"
        );
    }
}
