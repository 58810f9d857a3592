//! What the source selector is asked, and what it answers.

use noctua_lake::Pin;
use noctua_selection::{Need, Reading, Refusal, Settings, Tier, WrittenTimes};
use noctua_sql::TableName;
use noctua_time::{Moment, Written};

use crate::v1::RejectionKind;

/// A reason may quote an expression, and that may be as long as a query.
const MAX_REASON_CHARS: usize = 600;

/// What a query needs.
#[derive(Clone, Debug)]
pub struct Demand {
    /// The model that it was analyzed with.
    pub model_version: String,
    /// One for each scan of an event source.
    pub needs: Vec<Need>,
    /// Every table that it reads if all is read live.
    pub tables: Vec<TableName>,
    /// The settings in force.
    pub settings: Settings,
    /// The query's instant.
    pub now: Moment,
}

/// A dataset that failed when a query read it.
#[derive(Clone, Debug)]
pub struct ReadFailure {
    /// Its table. With none, it is not known which dataset failed.
    pub table: Option<TableName>,
    /// What went wrong.
    pub cause: String,
}

/// What a query reads.
#[derive(Clone, Debug)]
pub struct Selection {
    /// What serves each need, in order. One with no reading is read live.
    pub readings: Vec<Option<Reading>>,
    /// The same for people: one for each event source and what serves it.
    pub sources: Vec<Source>,
    /// The datasets that were passed over.
    pub rejections: Vec<Rejection>,
    /// Every table, at one snapshot.
    pub pins: Vec<Pin>,
}

/// What serves an event source, in one or more scans.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// Its name in the model.
    pub event_source: String,
    /// The dataset's table or, if it is served live, the first that it reads.
    pub table: Option<TableName>,
    /// None if it is served live.
    pub dataset: Option<Served>,
}

/// How a dataset serves.
#[derive(Clone, Debug, PartialEq)]
pub struct Served {
    /// Its name in the model.
    pub name: String,
    /// Its kind.
    pub tier: Tier,
    /// The events that are read live to complete it.
    pub live: WrittenTimes,
    /// The first change that it misses, if `max_staleness` lets it.
    pub stale_since: Option<Written>,
}

/// A dataset that does not serve a scan.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rejection {
    /// The event source that is scanned.
    pub event_source: String,
    /// The dataset.
    pub name: String,
    /// Why not, for programs.
    pub kind: RejectionKind,
    /// Why not, for people.
    pub reason: String,
}

impl Rejection {
    /// The dataset called `name` is refused for a scan of `event_source`.
    pub fn new(event_source: &str, name: &str, refusal: &Refusal) -> Self {
        let kind = match refusal {
            Refusal::NotAsked(_) => RejectionKind::NotAsked,
            Refusal::Invalid(_) => RejectionKind::Invalid,
            Refusal::Misfit(_) => RejectionKind::Misfit,
            Refusal::Zone { .. } => RejectionKind::TimeZone,
            Refusal::NotBuilt => RejectionKind::NotBuilt,
            Refusal::HalfBuilt => RejectionKind::HalfBuilt,
            Refusal::Broken(_) => RejectionKind::Broken,
            Refusal::Suspected(_) => RejectionKind::Suspected,
            Refusal::InputChanged(_) => RejectionKind::InputChanged,
            Refusal::HistoryLost(..) => RejectionKind::HistoryLost,
            Refusal::NeedsLive(_) => RejectionKind::NeedsLive,
            Refusal::NothingStored => RejectionKind::NothingStored,
            Refusal::Outranked(_) => RejectionKind::Outranked,
            Refusal::Costlier(_) => RejectionKind::Costlier,
        };
        // The middle goes, since the fix comes last.
        let mut reason: Vec<_> = refusal.to_string().chars().collect();
        if reason.len() > MAX_REASON_CHARS {
            reason.splice(MAX_REASON_CHARS / 2..reason.len() - MAX_REASON_CHARS / 2, ['…']);
        }
        let (event_source, name) = (event_source.to_owned(), name.to_owned());
        Self { event_source, name, kind, reason: reason.into_iter().collect() }
    }
}
