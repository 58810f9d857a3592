//! The log of query history. Events and shapes are opaque here: the ingester gives them meaning.
//!
//! Positions count from 1 with no gaps, and commit in order. So a reader that has seen a position
//! has seen all before it, and one that finds a gap knows that retention made it.

mod append;
mod read;
mod upkeep;

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{DateTime, Utc};
use uuid::Uuid;

/// The ends of the log. It holds the positions after `trimmed`, up to and including `head`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Log {
    /// Tells this log from any other.
    pub id: Uuid,
    /// The last position that retention has removed, or 0.
    pub trimmed: i64,
    /// The last position that was written, or 0.
    pub head: i64,
}

/// An event to append.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// The log holds each once.
    pub id: Uuid,
    /// When it happened.
    pub time: DateTime<Utc>,
    /// What it can be found by.
    pub terms: Vec<String>,
    /// The event itself.
    pub body: Vec<u8>,
    /// What it adds to the tallies.
    pub scans: Vec<Scan>,
}

/// One scan of an event source.
#[derive(Debug, Clone, PartialEq)]
pub struct Scan {
    /// Equal for equal shapes, and never negative.
    pub shape_id: i64,
    /// What it asked for.
    pub shape: Vec<u8>,
    /// How it was served. Scans of one shape are tallied apart by this.
    pub service: Vec<u8>,
    /// What it read.
    pub bytes: f64,
    /// How long it took.
    pub seconds: f64,
    /// The length of the times that it read, if they have a start.
    pub span_seconds: Option<f64>,
}

/// Something stored, with its position or id.
pub type Numbered = (i64, Vec<u8>);

/// How much one read may give. It gives the first item whatever its size.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// The most items.
    pub items: u32,
    /// It stops at the item that reaches this.
    pub bytes: usize,
}

/// Which events are wanted. They come by time and then id, both falling.
#[derive(Debug, Clone, PartialEq)]
pub struct Search {
    /// When they happened.
    pub times: Range<DateTime<Utc>>,
    /// They have all of these.
    pub terms: Vec<String>,
    /// None has a later position.
    pub head: i64,
    /// The time and id of the last event of the page before.
    pub after: Option<(DateTime<Utc>, Uuid)>,
}

/// The scans of one shape and service.
#[derive(Debug, Clone, PartialEq)]
pub struct Tally {
    /// As in [`Scan`].
    pub shape_id: i64,
    /// As in [`Scan`].
    pub service: Vec<u8>,
    /// When the latest happened.
    pub last_time: DateTime<Utc>,
    /// How many there are in each period that has any, by its start.
    pub periods: BTreeMap<DateTime<Utc>, u64>,
    /// In all.
    pub bytes: f64,
    /// In all.
    pub seconds: f64,
    /// How many have a span.
    pub spans: u64,
    /// In all.
    pub span_seconds: f64,
}

/// How far the log has been copied to somewhere.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Copied {
    /// Every event up to here has been sent.
    pub position: i64,
    /// How many of those were refused for good.
    pub rejected: u64,
}

/// A term between spaces, in characters that `LIKE` takes literally and by case, and that both
/// databases store.
fn spaced(term: &str) -> String {
    let mut text = String::from(" ");
    for byte in term.bytes() {
        match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'=' | b'-' => text.push(byte.into()),
            _ => text.push_str(&format!(".{byte:02x}")),
        }
    }
    text + " "
}
