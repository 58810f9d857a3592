//! Places in the log, as clients hold them.

use std::fmt;
use std::str::FromStr;

use noctua_api::Error;
use noctua_state::history::Log;
use uuid::Uuid;

use crate::invalid;

/// The place after an event. It names its log, since a position means nothing in another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cursor {
    pub(crate) log: Uuid,
    pub(crate) position: i64,
}

impl Cursor {
    pub(crate) fn end_of(log: Log) -> Self {
        Self { log: log.id, position: log.head }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.log.simple(), self.position)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let read = || {
            let (log, position) = text.trim().split_once('-')?;
            let position = position.parse().ok().filter(|&position| position >= 0)?;
            Some(Self { log: log.parse().ok()?, position })
        };
        read().ok_or_else(|| {
            invalid("that is not a cursor").with_help("give one exactly as query history gave it")
        })
    }
}
