//! The configuration's `refresh` section.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de};

/// Ten years, which no clock overflows on.
const LONGEST: Duration = Duration::from_hours(87_660);

/// How datasets are kept current.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Refresh {
    /// How often a server looks for changed inputs. None if it refreshes only when asked.
    #[serde(deserialize_with = "every")]
    pub every: Option<Duration>,
    /// About how many of a source's rows one batch of a build covers.
    #[serde(deserialize_with = "rows")]
    pub batch_rows: u64,
    /// How long a snapshot's files stay after it is superseded: longer than any query runs.
    #[serde(deserialize_with = "duration")]
    pub keep: Duration,
    /// How long a dataset's table stays after it was found to be in no model.
    #[serde(deserialize_with = "duration")]
    pub retire_after: Duration,
}

impl Default for Refresh {
    fn default() -> Self {
        Self {
            every: Some(Duration::from_secs(15)),
            batch_rows: 20_000_000,
            keep: Duration::from_hours(1),
            retire_after: Duration::from_hours(24),
        }
    }
}

pub(crate) fn parse_every(text: &str) -> Result<Option<Duration>, String> {
    if ["never", "off", "false"].iter().any(|never| text.trim().eq_ignore_ascii_case(never)) {
        return Ok(None);
    }
    let every = parse_duration(text).ok().filter(|every| !every.is_zero());
    every.map(Some).ok_or_else(|| format!("`{text}` is no period; write it like 15s, 5m or never"))
}

pub(crate) fn parse_rows(text: &str) -> Result<u64, String> {
    let rows = text.trim().replace('_', "").parse().ok().filter(|&rows| rows > 0);
    rows.ok_or_else(|| format!("`{text}` is not a number of rows; write it like 20000000"))
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text.trim()).ok().filter(|it| *it <= LONGEST);
    duration.ok_or_else(|| {
        format!("`{text}` is not a time of up to 10 years; write it like 90s, 1h or 7days")
    })
}

pub(crate) fn every<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    parse_every(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

fn rows<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    parse_rows(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    parse_duration(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    fn parse(section: &str) -> Result<Refresh, String> {
        let config = Config::parse("noctua.yaml", format!("refresh: {{{section}}}").as_bytes());
        config.map(|config| config.refresh).map_err(|error| error.to_string())
    }

    #[test]
    fn reads_times_with_units() {
        let read = parse("every: 2 min, batch_rows: 1_000, keep: 0s, retire_after: 7days").unwrap();
        assert_eq!((read.every, read.batch_rows), (Some(Duration::from_secs(120)), 1000));
        assert_eq!((read.keep.as_secs(), read.retire_after.as_secs()), (0, 604_800));
        for never in ["never", "Off", "false"] {
            assert_eq!(parse(&format!("every: {never}")).unwrap().every, None);
        }
    }

    #[test]
    fn refuses_what_would_spin_or_overflow() {
        for section in ["every: 0s", "every: 15", "batch_rows: 0", "keep: 99999years"] {
            let refusal = parse(section).unwrap_err();
            assert!(refusal.starts_with("noctua.yaml:1:") && refusal.contains("like"), "{refusal}");
        }
    }
}
