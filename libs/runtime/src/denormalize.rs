//! The configuration's `denormalize` section.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, de};

use crate::refresh::{every, parse_duration};

/// How datasets are chosen from query history.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Denormalize {
    /// How often a server chooses. None if it does so only when asked.
    #[serde(deserialize_with = "every")]
    pub every: Option<Duration>,
    /// The bytes that all automatic datasets may take together.
    #[serde(deserialize_with = "budget")]
    pub budget: u64,
    /// The age at which a query counts for half.
    #[serde(deserialize_with = "period")]
    pub half_life: Duration,
    /// How long an automatic dataset may go unused.
    #[serde(deserialize_with = "period")]
    pub grace: Duration,
}

impl Default for Denormalize {
    fn default() -> Self {
        Self {
            every: Some(Duration::from_mins(10)),
            budget: 10 << 30,
            half_life: Duration::from_hours(7 * 24),
            grace: Duration::from_hours(14 * 24),
        }
    }
}

/// Reads a budget such as `500MB`. A bare number is a forgotten unit, unless it is 0.
pub fn parse_budget(text: &str) -> Result<u64, String> {
    let size = text.trim().parse::<ByteSize>().ok().map(|size| size.as_u64());
    size.filter(|&size| size == 0 || text.trim().ends_with(char::is_alphabetic))
        .ok_or_else(|| format!("`{text}` is not a size; write it like 500MB, 10GiB or 0"))
}

pub(crate) fn parse_period(text: &str) -> Result<Duration, String> {
    let period = Some(parse_duration(text)?).filter(|period| period.as_secs() > 0);
    period.ok_or_else(|| format!("`{text}` is under a second; write it like 12h or 7days"))
}

fn budget<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    parse_budget(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

fn period<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    parse_period(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    fn parse(section: &str) -> Result<Denormalize, String> {
        let config = Config::parse("noctua.yaml", format!("denormalize: {{{section}}}").as_bytes());
        config.map(|config| config.denormalize).map_err(|error| error.to_string())
    }

    #[test]
    fn reads_sizes_and_times_with_units() {
        let read = parse("every: never, budget: 1.5 kb, half_life: 1day, grace: 90s").unwrap();
        assert_eq!((read.every, read.budget), (None, 1_500));
        assert_eq!((read.half_life.as_secs(), read.grace.as_secs()), (86_400, 90));
        assert_eq!(parse("budget: 0").unwrap().budget, 0);
    }

    #[test]
    fn refuses_a_forgotten_unit_and_a_time_of_nothing() {
        for section in ["budget: 10", "budget: -1GB", "budget: lots", "half_life: 0s", "grace: 7"] {
            let refusal = parse(section).unwrap_err();
            assert!(refusal.starts_with("noctua.yaml:1:") && refusal.contains("like"), "{refusal}");
        }
    }
}
