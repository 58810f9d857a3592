//! When a watcher runs a pipeline.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use croner::Cron;

const ON_CHANGE: &str = "on_change";

/// Whenever an input changes, which is the default, or at the times of a cron expression, in UTC.
#[derive(Clone, Debug, Default)]
pub struct Schedule(Option<(Box<Cron>, String)>);

impl Schedule {
    /// Whether this is a cron expression.
    pub fn is_cron(&self) -> bool {
        self.0.is_some()
    }

    /// Whether a watcher that last looked at `since` should look again at `now`.
    pub fn is_due(&self, since: DateTime<Utc>, now: DateTime<Utc>) -> bool {
        self.0.as_ref().is_none_or(|(cron, _)| {
            cron.find_next_occurrence(&since, false).is_ok_and(|next| next <= now)
        })
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.replace([' ', '-'], "_").eq_ignore_ascii_case(ON_CHANGE) {
            return Ok(Self(None));
        }
        let cron = Cron::from_str(text)
            .map_err(|error| format!("`{text}` is neither {ON_CHANGE} nor cron: {error}"))?;
        cron.find_next_occurrence(&DateTime::UNIX_EPOCH, true)
            .map_err(|_| format!("`{text}` never comes"))?;
        Ok(Self(Some((Box::new(cron), text.to_owned()))))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_ref().map_or(ON_CHANGE, |(_, text)| text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_due(schedule: &str, since: &str, now: &str) -> bool {
        let at = |time| format!("2025-01-06T{time}Z").parse().unwrap();
        schedule.parse::<Schedule>().unwrap().is_due(at(since), at(now))
    }

    #[test]
    fn each_time_is_due_once_however_late_the_watcher_looks() {
        assert!(!is_due("30 2 * * *", "02:29:58.5", "02:29:59.9"));
        assert!(is_due("30 2 * * *", "02:29:59.9", "02:30:00.4"));
        assert!(!is_due("30 2 * * *", "02:30:00.4", "02:30:01.4"));
        assert!(is_due("30 2 * * *", "01:00:00", "09:00:00"));
        assert!(is_due("@hourly", "01:59:00", "02:00:00"));
        assert!(is_due("On Change", "01:00:00", "01:00:01"));
    }

    #[test]
    fn a_day_that_no_year_has_is_refused() {
        assert_eq!("0 0 30 2 *".parse::<Schedule>().unwrap_err(), "`0 0 30 2 *` never comes");
    }
}
