//! The settings that a query runs under.

use std::{convert::Infallible, fmt, str::FromStr};

use noctua_sql::{Error, Interval, ast::Setting};

use crate::Result;

const NAMES: [&str; 6] =
    ["source", "hybrid_denormalization", "watermark", "max_staleness", "time_zone", "cache"];

/// The settings that bear on what a query reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// What may serve each event source.
    pub source: SourceSetting,
}

/// The value of the `source` setting.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum SourceSetting {
    /// Whatever is cheapest.
    #[default]
    Auto,
    /// The source tables themselves.
    Live,
    /// A rollup.
    Rollup,
    /// A dimension set.
    DimensionSet,
    /// The dataset of this name.
    Dataset(String),
}

impl Settings {
    /// Applies the caller's settings in order, and then the query's own.
    pub(crate) fn resolve(given: &[(String, String)], own: &[Setting]) -> Result<Self> {
        let mut settings = Self::default();
        for (name, value) in given {
            settings.set(&name.trim().to_lowercase(), value.trim().trim_matches('\''))?;
        }
        for Setting { name, value } in own {
            settings.set(&name.text, value).map_err(|error| error.at(name.span))?;
        }
        Ok(settings)
    }

    /// Sets one setting by its lower-case name, or says why it cannot be set.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let lower = value.to_lowercase();
        let flag = match lower.as_str() {
            "true" | "on" | "1" => Some(true),
            "false" | "off" | "0" => Some(false),
            _ => None,
        };
        let must_be = |form| Err(Error::invalid(format!("`{name}` is {form}, not `{value}`")));
        match name {
            "source" => {
                let Ok(source) = value.parse();
                self.source = source;
                Ok(())
            }
            // These permit a shortcut. Reading the source tables afresh honours any value.
            "cache" | "hybrid_denormalization" if flag.is_some() => Ok(()),
            "cache" | "hybrid_denormalization" => must_be("true or false"),
            "max_staleness" if lower == "none" || lower.parse::<Interval>().is_ok() => Ok(()),
            "max_staleness" => must_be("an interval such as '10 minutes'"),
            "watermark" if flag == Some(false) => Ok(()),
            "time_zone" if lower == "utc" => Ok(()),
            "watermark" | "time_zone" => Err(Error::unsupported(format!("{name} = {value}"))),
            _ => Err(Error::unknown("setting", name, NAMES)
                .or_help(format!("the settings are {}", NAMES.join(", ")))),
        }
    }
}

impl FromStr for SourceSetting {
    type Err = Infallible;

    fn from_str(value: &str) -> std::result::Result<Self, Infallible> {
        Ok(match value.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "live" => Self::Live,
            "rollup" => Self::Rollup,
            "dimension_set" => Self::DimensionSet,
            name => Self::Dataset(name.to_owned()),
        })
    }
}

impl fmt::Display for SourceSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Live => "live",
            Self::Rollup => "rollup",
            Self::DimensionSet => "dimension_set",
            Self::Dataset(name) => name,
        })
    }
}
