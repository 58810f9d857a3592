//! What makes an event one that the ingester keeps.

use noctua_api::v1::{Outcome, QueryEvent};
use noctua_api::{Error, ErrorKind};
use prost::Message;
use uuid::Uuid;

/// The version of the events that this release writes, and the latest that it reads.
pub const VERSION: u32 = 1;

const MAX_EVENT_BYTES: usize = 1 << 20;
const MAX_SQL_BYTES: usize = 64 << 10;
const MAX_CALLER_BYTES: usize = 256;
const MAX_MESSAGE_BYTES: usize = 2 << 10;
/// The start of the year 10,000, in seconds.
const END_OF_TIME: i64 = 253_402_300_800;

/// Refuses an event that cannot be stored, and says why.
pub fn check(event: &QueryEvent) -> Result<(), Error> {
    let require = |holds: bool, rule: &str| {
        holds.then_some(()).ok_or_else(|| Error::new(ErrorKind::Invalid, format!("its {rule}")))
    };
    let is_sane =
        |seconds, nanos| (0..END_OF_TIME).contains(&seconds) && (0..1_000_000_000).contains(&nanos);
    if event.version > VERSION {
        let message =
            format!("it is of version {}, and {VERSION} is the latest known", event.version);
        return Err(Error::new(ErrorKind::Unsupported, message).with_help("upgrade the ingester"));
    }
    if event.encoded_len() > MAX_EVENT_BYTES {
        let message = format!("it takes {} bytes, and the limit is 1 MiB", event.encoded_len());
        return Err(Error::new(ErrorKind::Limit, message));
    }
    require(event.version > 0, "`version` must be set")?;
    require(
        Uuid::try_parse(&event.id).is_ok_and(|id| id.to_string() == event.id),
        "`id` must be a UUID in lower case, with hyphens",
    )?;
    require(
        event.time.is_some_and(|time| is_sane(time.seconds, time.nanos)),
        "`time` must be in the years from 1970 to 9999",
    )?;
    require(
        event.duration.is_none_or(|took| is_sane(took.seconds, took.nanos)),
        "`duration` must be from 0 to 8,000 years",
    )?;
    require(event.outcome() != Outcome::Unspecified, "`outcome` must be set")?;
    require(event.scans.iter().all(|scan| scan.shape.is_some()), "`scans` must each have a shape")
}

/// Does what would have held up the query: takes the fingerprint, and keeps to the limits.
pub(crate) fn finish(event: &mut QueryEvent) {
    event.fingerprint = noctua_rewrite::fingerprint(&event.sql);
    cut(&mut event.caller, MAX_CALLER_BYTES);
    cut(&mut event.error_message, MAX_MESSAGE_BYTES);
    event.truncated = cut(&mut event.sql, MAX_SQL_BYTES);
    if event.encoded_len() > MAX_EVENT_BYTES {
        event.truncated = true;
        event.scans.clear();
    }
}

fn cut(text: &mut String, bytes: usize) -> bool {
    let is_long = text.len() > bytes;
    text.truncate(text.floor_char_boundary(bytes));
    is_long
}

#[cfg(test)]
pub(crate) mod tests {
    use noctua_api::v1::Scan;

    use super::*;

    pub(crate) fn event(sql: &str) -> QueryEvent {
        QueryEvent {
            version: VERSION,
            id: Uuid::now_v7().to_string(),
            time: Some(prost_types::Timestamp::default()),
            outcome: Outcome::Answered.into(),
            sql: sql.into(),
            ..QueryEvent::default()
        }
    }

    fn finished(mut event: QueryEvent) -> QueryEvent {
        finish(&mut event);
        check(&event).unwrap();
        event
    }

    #[test]
    fn long_sql_is_cut_between_characters_after_its_fingerprint_is_taken() {
        let short = finished(event("SELECT 'é' FROM t"));
        let long = finished(event(&format!("SELECT 'x{}' FROM t", "é".repeat(100_000))));
        assert_eq!((short.truncated, long.truncated), (false, true));
        assert_eq!(long.sql.len(), MAX_SQL_BYTES - 1);
        assert_eq!(long.fingerprint, short.fingerprint);
    }

    #[test]
    fn an_event_too_large_to_store_loses_its_scans() {
        let scan = Scan { metrics: vec!["m".repeat(MAX_EVENT_BYTES)], ..Scan::default() };
        let event = finished(QueryEvent { scans: vec![scan], ..event("SELECT 1") });
        assert_eq!((event.truncated, event.scans.len(), &*event.sql), (true, 0, "SELECT 1"));
    }
}
