//! What SET and SHOW act on: Noctua's settings, and PostgreSQL's own that drivers expect.

use std::collections::BTreeMap;
use std::time::Duration;

use noctua_api::v1;
use noctua_selection::Settings;
use noctua_time::Zone;

use crate::failure::{Failure, Result, state};

/// What SHOW gives for a setting that is left to the project, whose defaults the gateway holds.
const DEFAULT: &str = "default";
const MAX_VALUE_BYTES: usize = 1024;

/// What setting a variable does.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// It goes to the gateway with each query.
    Setting,
    Zone,
    Timeout,
    /// It is kept, and changes nothing.
    Kept,
    /// It has one value, which may be set again in these spellings.
    Fixed(&'static [&'static str]),
}

/// Each variable's name, first value and effect.
const VARIABLES: &[(&str, &str, Effect)] = &[
    ("application_name", "", Effect::Kept),
    ("bytea_output", "hex", Effect::Fixed(&["hex"])),
    ("cache", DEFAULT, Effect::Setting),
    // libpq asks for SQL_ASCII in the C locale, which means no conversion.
    ("client_encoding", "UTF8", Effect::Fixed(&["utf8", "utf-8", "unicode", "sql_ascii", "auto"])),
    ("client_min_messages", "notice", Effect::Kept),
    ("DateStyle", "ISO, MDY", Effect::Fixed(&["iso", "mdy", "dmy", "ymd"])),
    ("default_transaction_isolation", "read committed", Effect::Kept),
    ("default_transaction_read_only", "off", Effect::Kept),
    ("extra_float_digits", "1", Effect::Kept),
    ("geqo", "on", Effect::Kept),
    ("hybrid_denormalization", DEFAULT, Effect::Setting),
    ("idle_in_transaction_session_timeout", "0", Effect::Kept),
    ("idle_session_timeout", "0", Effect::Kept),
    ("in_hot_standby", "off", Effect::Fixed(&[])),
    ("integer_datetimes", "on", Effect::Fixed(&[])),
    ("IntervalStyle", "postgres", Effect::Fixed(&["postgres"])),
    ("is_superuser", "off", Effect::Fixed(&[])),
    ("jit", "off", Effect::Kept),
    ("lc_collate", "C", Effect::Fixed(&[])),
    ("lc_ctype", "C", Effect::Fixed(&[])),
    ("lc_messages", "C", Effect::Kept),
    ("lc_monetary", "C", Effect::Kept),
    ("lc_numeric", "C", Effect::Kept),
    ("lc_time", "C", Effect::Kept),
    ("lock_timeout", "0", Effect::Kept),
    ("max_identifier_length", "255", Effect::Fixed(&[])),
    ("max_index_keys", "32", Effect::Fixed(&[])),
    ("max_staleness", DEFAULT, Effect::Setting),
    // Accepting another role, and not taking it, would show rows that the client meant to hide.
    ("role", "none", Effect::Fixed(&["none"])),
    ("search_path", "magic", Effect::Kept),
    ("server_encoding", "UTF8", Effect::Fixed(&[])),
    ("server_version", "15.0", Effect::Fixed(&[])),
    ("server_version_num", "150000", Effect::Fixed(&[])),
    ("session_authorization", "", Effect::Fixed(&[])),
    ("source", DEFAULT, Effect::Setting),
    ("standard_conforming_strings", "on", Effect::Fixed(&["on", "true"])),
    ("statement_timeout", "0", Effect::Timeout),
    ("synchronous_commit", "on", Effect::Kept),
    ("time_zone", DEFAULT, Effect::Zone),
    ("TimeZone", "UTC", Effect::Zone),
    ("transaction_isolation", "read committed", Effect::Kept),
    ("transaction_read_only", "on", Effect::Kept),
    ("watermark", DEFAULT, Effect::Setting),
    ("work_mem", "4MB", Effect::Kept),
];

/// Those that a client is told of whenever they change.
const REPORTED: &[&str] = &[
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "server_encoding",
    "server_version",
    "session_authorization",
    "standard_conforming_strings",
    "TimeZone",
];

/// The value of every variable.
#[derive(Clone, Debug)]
pub(crate) struct Variables(BTreeMap<&'static str, String>);

impl Variables {
    /// As the parameters of a startup packet set them.
    pub(super) fn starting(parameters: &BTreeMap<String, String>) -> Result<Self> {
        let first =
            Self(VARIABLES.iter().map(|(name, value, _)| (*name, (*value).to_owned())).collect());
        let mut variables = first.clone();
        for (name, value) in parameters {
            match (name.as_str(), find(name)) {
                ("user", _) => drop(variables.0.insert("session_authorization", value.clone())),
                // JDBC sends its machine's zone unasked. That must not move the metrics' days.
                (_, Ok(("TimeZone", _))) => {
                    variables.0.insert("TimeZone", value.parse().unwrap_or(Zone::UTC).to_string());
                }
                (_, Ok(_)) => variables.set(name, Some(value), &first)?,
                (_, Err(_)) => {}
            }
        }
        for option in words(parameters.get("options").map_or("", String::as_str)) {
            let pair = option.strip_prefix("--").or(option.strip_prefix("-c")).unwrap_or(&option);
            match pair.split_once('=') {
                Some((name, value)) => {
                    variables.set(&name.replace('-', "_"), Some(value), &first)?
                }
                None if pair.is_empty() => {}
                None => {
                    return Err(invalid(format!("the option `{option}` is not `-c name=value`")));
                }
            }
        }
        Ok(variables)
    }

    /// With no value, it becomes what it is in `first`.
    pub(super) fn set(&mut self, name: &str, value: Option<&str>, first: &Self) -> Result<()> {
        let (name, effect) = find(name)?;
        let Some(value) = value.filter(|value| *value != DEFAULT) else {
            let names =
                if effect == Effect::Zone { &["time_zone", "TimeZone"][..] } else { &[name] };
            self.0.extend(names.iter().map(|name| (*name, first.0[name].clone())));
            return Ok(());
        };
        if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
            return Err(invalid(format!("`{name}` is text of {MAX_VALUE_BYTES} bytes at most")));
        }
        let refused =
            |error: noctua_sql::Error| Failure { hint: error.help, ..invalid(error.message) };
        match effect {
            Effect::Setting => Settings::default().set(name, value).map_err(refused)?,
            Effect::Zone => {
                let zone = value.parse::<Zone>().map_err(refused)?.to_string();
                self.0.extend([("time_zone", zone.clone()), ("TimeZone", zone)]);
                return Ok(());
            }
            Effect::Timeout if duration(value).is_none() => {
                let failure = invalid(format!("`{name}` is a length of time, not `{value}`"));
                return Err(failure.hint("give milliseconds, or a unit as in '30s'"));
            }
            Effect::Timeout | Effect::Kept => {}
            Effect::Fixed(spellings) => {
                let is_same = |part: &str| spellings.contains(&part.trim_matches([' ', '\'']));
                return value.to_lowercase().split(',').all(is_same).then_some(()).ok_or_else(
                    || {
                        let message = format!("`{name}` cannot be changed from `{}`", self.0[name]);
                        Failure::new(state::CANNOT_CHANGE, message)
                    },
                );
            }
        }
        self.0.insert(name, value.to_owned());
        Ok(())
    }

    /// A variable's proper name, and its value.
    pub(crate) fn get(&self, name: &str) -> Result<(&'static str, &str)> {
        let (name, _) = find(name)?;
        Ok((name, &self.0[name]))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        VARIABLES.iter().map(|(name, ..)| (*name, self.0[name].as_str()))
    }

    pub(crate) fn user(&self) -> &str {
        &self.0["session_authorization"]
    }

    /// The reported variables that differ from what the client was last told.
    pub(super) fn news(&self, told: Option<&Self>) -> Vec<(&'static str, String)> {
        let is_new = |name: &&&str| told.is_none_or(|told| told.0[**name] != self.0[**name]);
        REPORTED.iter().filter(is_new).map(|name| (*name, self.0[name].clone())).collect()
    }

    /// Those of Noctua's settings that the session has chosen.
    pub(super) fn settings(&self) -> Vec<v1::Setting> {
        let names =
            VARIABLES.iter().filter(|(_, first, _)| *first == DEFAULT).map(|(name, ..)| *name);
        let chosen = names.filter(|name| self.0[name] != DEFAULT);
        chosen
            .map(|name| v1::Setting { name: name.to_owned(), value: self.0[name].clone() })
            .collect()
    }

    /// The zone in which instants are written.
    pub(super) fn zone(&self) -> Zone {
        self.0["TimeZone"].parse().unwrap_or_default()
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        duration(&self.0["statement_timeout"]).filter(|timeout| !timeout.is_zero())
    }
}

fn find(written: &str) -> Result<(&'static str, Effect)> {
    let lower = written.to_lowercase();
    let name = lower.strip_prefix("noctua.").unwrap_or(&lower);
    let found = VARIABLES.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name));
    found.map(|(name, _, effect)| (*name, *effect)).ok_or_else(|| {
        let message = format!("unrecognized configuration parameter \"{written:.80}\"");
        let nearest = noctua_sql::did_you_mean(name, VARIABLES.iter().map(|(name, ..)| *name));
        Failure::new(state::UNDEFINED_OBJECT, message)
            .hint(nearest.unwrap_or_else(|| "SHOW ALL lists them".into()))
    })
}

fn invalid(message: String) -> Failure {
    Failure::new(state::INVALID_PARAMETER_VALUE, message)
}

/// Milliseconds, unless it has a unit.
fn duration(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let units = [
        ("us", 1e-6),
        ("", 1e-3),
        ("ms", 1e-3),
        ("s", 1.0),
        ("min", 60.0),
        ("h", 3600.0),
        ("d", 86_400.0),
    ];
    let (_, seconds) = units.iter().find(|(name, _)| *name == unit.trim())?;
    let duration = Duration::try_from_secs_f64(count.trim().parse::<f64>().ok()? * seconds).ok()?;
    Some(duration).filter(|duration| duration.as_millis() <= i32::MAX as u128)
}

/// Parts libpq's `options` at each space that no backslash escapes.
fn words(options: &str) -> Vec<String> {
    let (mut words, mut word, mut letters) = (Vec::new(), String::new(), options.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ' ' => words.push(std::mem::take(&mut word)),
            '\\' => word.extend(letters.next()),
            _ => word.push(letter),
        }
    }
    words.push(word);
    words
}
