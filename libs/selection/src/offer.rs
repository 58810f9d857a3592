//! What a dataset that holds the right things can do for a scan, given what has changed under it.

use noctua_sql::{Grain, Type};
use noctua_time::{Axis, Moment, TimeSet, Zone};

use crate::{Contents, Coverage, Fit, Need, Refusal, Settings, SourceSetting, WrittenTimes};

/// A kind of dataset, in the order in which they are tried. Live comes after both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// Partial aggregates by bucket.
    Rollup,
    /// Events with their dimensions joined.
    DimensionSet,
}

impl Tier {
    /// The tier of a dataset that has this grain.
    pub fn of(grain: Option<Grain>) -> Self {
        if grain.is_some() { Self::Rollup } else { Self::DimensionSet }
    }

    /// Whether `source` asks for this tier, or for its dataset called `name`.
    pub fn is_asked(self, name: &str, source: &SourceSetting) -> bool {
        match source {
            SourceSetting::Auto | SourceSetting::Live => false,
            SourceSetting::Rollup => self == Self::Rollup,
            SourceSetting::DimensionSet => self == Self::DimensionSet,
            SourceSetting::Dataset(asked) => asked == name,
        }
    }
}

/// How a built dataset stands to its inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    /// The times at which its rows may be wrong, or why any of them may be.
    pub touched: Result<TimeSet, Refusal>,
    /// The instant of the first change that it does not reflect, if that is known.
    pub stale_since: Option<Moment>,
}

impl Standing {
    /// Whether any of the dataset may be read at the instant `now`.
    pub fn accept(&self, settings: &Settings, now: Moment) -> Result<(), Refusal> {
        match (&self.touched, self.allowed_staleness(settings, now)) {
            (Err(refusal), None) => Err(refusal.clone()),
            _ => Ok(()),
        }
    }

    /// When it went stale, if `max_staleness` allows that long.
    fn allowed_staleness(&self, settings: &Settings, now: Moment) -> Option<Moment> {
        let clock = Axis { ty: Type::Instant, zone: Zone::UTC };
        let oldest = clock.add(now, settings.max_staleness?.reversed());
        self.stale_since.filter(|since| *since >= oldest)
    }
}

/// A dataset that holds what a scan needs.
#[derive(Clone, Debug)]
pub struct Candidate<'a> {
    need: &'a Need,
    contents: &'a Contents,
    reads_buckets: bool,
    /// How many joins its own rows still need.
    joins: usize,
}

/// How a dataset would serve a scan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    /// Which times it would answer for.
    pub coverage: Coverage,
    /// Set if `max_staleness` lets it be read although it misses changes from this instant on.
    pub stale_since: Option<Moment>,
}

impl<'a> Candidate<'a> {
    /// Whether `contents` hold what `need` asks for.
    pub fn new(need: &'a Need, contents: &'a Contents) -> Result<Self, Refusal> {
        let fit = Fit::new(need, contents).map_err(Refusal::Misfit)?;
        Ok(Self { need, contents, reads_buckets: fit.reads_buckets, joins: fit.joins.len() })
    }

    /// Whether the dataset means the same in the query's zone, for events within `extent`.
    /// It `is_zone_bound` if more than its buckets depends on the zone.
    pub fn check_zone(&self, is_zone_bound: bool, extent: &TimeSet) -> Result<(), Refusal> {
        let (built, asked) = (self.contents.zone, self.need.axis.zone);
        let during = self.need.times.intersection(extent).hull();
        let cuts = self.contents.grain.filter(|_| self.reads_buckets).zip(during);
        let cuts_alike = || cuts.is_none_or(|(grain, at)| built.cuts_alike(asked, grain, at));
        if built == asked || (!is_zone_bound && cuts_alike()) {
            return Ok(());
        }
        Err(Refusal::Zone { built, asked })
    }

    /// How it would serve at the instant `now`. The source has no event outside `extent`.
    pub fn offer(
        &self,
        standing: &Standing,
        extent: &TimeSet,
        settings: &Settings,
        now: Moment,
    ) -> Result<Offer, Refusal> {
        let cover =
            |touched: &_, extent: &_| Coverage::new(self.need, self.contents, touched, extent);
        let exact = standing.touched.as_ref().map(|touched| cover(touched, extent));

        let stale_since = standing.allowed_staleness(settings, now);
        // It still holds the events that were deleted, which may lie outside the extent.
        let (nothing, everything) = (TimeSet::default(), TimeSet::everything());
        let held = extent.union(standing.touched.as_ref().unwrap_or(&everything));
        let stale = stale_since.map(|_| cover(&nothing, &held));

        let offer = match (exact, stale) {
            (Ok(exact), Some(stale)) if exact.live.is_empty() || exact == stale => {
                Offer { coverage: exact, stale_since: None }
            }
            (_, Some(coverage)) => Offer { coverage, stale_since },
            (exact, None) => Offer { coverage: exact.map_err(Refusal::clone)?, stale_since: None },
        };
        if !settings.hybrid_denormalization && !offer.coverage.live.is_empty() {
            let live = WrittenTimes::new(self.need.axis, &offer.coverage.live);
            return Err(Refusal::NeedsLive(live));
        }
        Ok(offer)
    }

    /// The work of reading so many of the dataset's rows and so many live events. A row costs
    /// one, and one more for each join that it goes through.
    pub fn work(&self, stored_rows: u64, live_rows: u64) -> u64 {
        let through = |rows: u64, joins: usize| rows.saturating_mul(1 + joins as u64);
        through(stored_rows, self.joins).saturating_add(through(live_rows, self.need.joins.len()))
    }
}
