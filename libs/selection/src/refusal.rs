//! Why a dataset does not serve a scan.

use std::fmt;

use noctua_sql::TableName;
use noctua_time::Zone;

use crate::{Misfit, SourceSetting, WrittenTimes};

/// Why a dataset does not serve a scan. It displays as the cause and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The `source` setting asks for something else.
    NotAsked(SourceSetting),
    /// Its definition does not fit the model or the tables, for this reason.
    Invalid(String),
    /// It does not hold what the scan needs.
    Misfit(Misfit),
    /// What it holds would be different in the query's zone.
    Zone {
        /// The zone that it is built in.
        built: Zone,
        /// The query's.
        asked: Zone,
    },
    /// It has no table.
    NotBuilt,
    /// Its build has not reached the end.
    HalfBuilt,
    /// Its table cannot be read or trusted, for this reason.
    Broken(String),
    /// The query failed in this way while it read some datasets, and none could be blamed.
    Suspected(String),
    /// Rows changed in this input, and its times do not tell which of the dataset's they affect.
    InputChanged(TableName),
    /// What changed in this input cannot be told, for this reason.
    HistoryLost(TableName, String),
    /// These events would be read live, and `hybrid_denormalization` is off.
    NeedsLive(WrittenTimes),
    /// Every event would be read live.
    NothingStored,
    /// This rollup serves, and rollups come before dimension sets.
    Outranked(String),
    /// This dataset of the same tier serves with no more work.
    Costlier(String),
}

impl Refusal {
    /// Whether the dataset needs attention, rather than being a poor match for this one scan.
    pub fn is_fault(&self) -> bool {
        matches!(
            self,
            Self::Invalid(_)
                | Self::NotBuilt
                | Self::HalfBuilt
                | Self::Broken(_)
                | Self::Suspected(_)
                | Self::InputChanged(_)
                | Self::HistoryLost(..)
        )
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAsked(source) => write!(f, "the query has source = '{source}'"),
            Self::Invalid(cause) => {
                write!(f, "its definition is at fault: {cause}; `noctua validate` shows where")
            }
            Self::Misfit(misfit) => misfit.fmt(f),
            Self::Zone { built, asked } => write!(
                f,
                "it is built in {built} and the query is in {asked}; declare one with \
                 `time_zone: {asked}`"
            ),
            Self::NotBuilt => f.write_str("it has not been built; run `noctua refresh`"),
            Self::HalfBuilt => f.write_str("it is only partly built; `noctua refresh` finishes it"),
            Self::Broken(cause) => write!(
                f,
                "it is broken: {cause}; run `noctua refresh`, with --full if that is not enough"
            ),
            Self::Suspected(cause) => write!(
                f,
                "the query failed on datasets, and ran again without any: {cause}; if this lasts, \
                 run `noctua refresh --full`"
            ),
            Self::InputChanged(table) => write!(
                f,
                "{table} has changed since its last refresh; run `noctua refresh`, or allow that \
                 with max_staleness"
            ),
            Self::HistoryLost(table, cause) => write!(
                f,
                "what changed in {table} since its last refresh cannot be told: {cause}; run \
                 `noctua refresh`"
            ),
            Self::NeedsLive(times) => write!(
                f,
                "hybrid_denormalization is off, and it cannot answer for events {times}; refresh \
                 it, ask for whole buckets, or turn the setting on"
            ),
            Self::NothingStored => f.write_str(
                "none of its buckets is both unchanged and wholly within the query's times; \
                 refresh it, or ask for whole buckets",
            ),
            Self::Outranked(rollup) => write!(f, "rollups come first, and `{rollup}` can serve"),
            Self::Costlier(other) => write!(f, "`{other}` is estimated to take no more work"),
        }
    }
}
