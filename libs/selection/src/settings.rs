//! The settings that a query runs under.

use std::fmt;

use noctua_sql::{Error, Interval, ast::Setting};
use noctua_time::{Written, Zone};

/// The settings in force.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Settings {
    /// What may serve each event source.
    pub source: SourceSetting,
    /// Whether a dataset may be completed with live events.
    pub hybrid_denormalization: bool,
    /// Where every source is cut.
    pub watermark: WatermarkSetting,
    /// How long ago a dataset's inputs may have changed for it to be read as it is.
    pub max_staleness: Option<Interval>,
    /// The zone of buckets, date parts and times that are written with no offset.
    pub time_zone: Zone,
    /// Whether the result cache may answer.
    pub cache: bool,
}

/// The value of the `source` setting.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SourceSetting {
    /// Whatever is cheapest.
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

/// The value of the `watermark` setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WatermarkSetting {
    /// No cut.
    Off,
    /// At the oldest watermark of what the query could read.
    Oldest,
    /// Here.
    At(Written),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            source: SourceSetting::Auto,
            hybrid_denormalization: true,
            watermark: WatermarkSetting::Off,
            max_staleness: None,
            time_zone: Zone::UTC,
            cache: true,
        }
    }
}

impl Settings {
    /// Applies the caller's settings in order, and then the query's own.
    pub fn resolve(given: &[(String, String)], own: &[Setting]) -> Result<Self, Error> {
        let mut settings = Self::default();
        for (name, value) in given {
            settings.set(&name.trim().to_lowercase(), value)?;
        }
        for Setting { name, value } in own {
            settings.set(&name.text, value).map_err(|error| error.at(name.span))?;
        }
        Ok(settings)
    }

    /// Every setting's name and value, which [`Self::resolve`] reads back.
    pub fn pairs(&self) -> Vec<(String, String)> {
        let watermark = match self.watermark {
            WatermarkSetting::Off => "false".to_owned(),
            WatermarkSetting::Oldest => "true".to_owned(),
            WatermarkSetting::At(time) => time.to_string(),
        };
        let pairs = [
            ("source", self.source.to_string()),
            ("hybrid_denormalization", self.hybrid_denormalization.to_string()),
            ("watermark", watermark),
            ("max_staleness", self.max_staleness.map_or("none".into(), |age| age.to_string())),
            ("time_zone", self.time_zone.to_string()),
            ("cache", self.cache.to_string()),
        ];
        pairs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// Sets one setting by its lower-case name, or says why it cannot be set.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let value = bare(value);
        let lower = value.to_lowercase();
        let flag = match lower.as_str() {
            "true" | "on" | "1" => Some(true),
            "false" | "off" | "0" => Some(false),
            _ => None,
        };
        let must_be = |form| Error::invalid(format!("`{name}` is {form}, not `{value}`"));
        let as_flag = || flag.ok_or_else(|| must_be("true or false"));
        match name {
            "source" => self.source = SourceSetting::named(lower),
            "hybrid_denormalization" => self.hybrid_denormalization = as_flag()?,
            "watermark" => {
                self.watermark = match (flag, Written::read(&value)) {
                    (Some(true), _) => WatermarkSetting::Oldest,
                    (Some(false), _) => WatermarkSetting::Off,
                    (None, Some(time)) => WatermarkSetting::At(time),
                    _ => return Err(must_be("true, false or a time such as '2024-01-31 14:00'")),
                }
            }
            "max_staleness" if lower == "none" => self.max_staleness = None,
            "max_staleness" => {
                let age = lower
                    .parse()
                    .ok()
                    .filter(|a: &Interval| a.months >= 0 && a.days >= 0 && a.micros >= 0);
                self.max_staleness =
                    Some(age.ok_or_else(|| must_be("an interval such as '10 minutes'"))?);
            }
            "time_zone" => self.time_zone = value.parse()?,
            "cache" => self.cache = as_flag()?,
            _ => {
                let names: Vec<_> = self.pairs().into_iter().map(|(name, _)| name).collect();
                return Err(Error::unknown("setting", name, names.iter().map(String::as_str))
                    .or_help(format!("the settings are {}", names.join(", "))));
            }
        }
        Ok(())
    }
}

/// `value` without the type name and quotes that it would have in SQL.
fn bare(value: &str) -> String {
    let is_type = |word: &str| {
        ["", "date", "timestamp", "timestamptz", "interval"]
            .contains(&word.trim().to_lowercase().as_str())
    };
    let quoted = value.split_once('\'').filter(|(before, _)| is_type(before));
    quoted.map_or(value, |(_, rest)| rest).replace('\'', "").trim().to_owned()
}

impl SourceSetting {
    fn named(name: String) -> Self {
        match name.as_str() {
            "auto" => Self::Auto,
            "live" => Self::Live,
            "rollup" => Self::Rollup,
            "dimension_set" => Self::DimensionSet,
            _ => Self::Dataset(name),
        }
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
