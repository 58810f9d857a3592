//! Dividing time so that each part has a bounded number of events.

use noctua_datasets::times_of;
use noctua_lake::{Error, Lake, Pin, Touched, ValueRange};
use noctua_rewrite::Design;
use noctua_time::{Moment, TimeRange, TimeSet};

use super::bucket;
use crate::Progress;

/// Where batches end. The default is one batch, which is all that can be done if the source's
/// files do not lie in order of time: each of several would read them all.
#[derive(Default)]
pub(super) struct Batches {
    /// The ends of buckets, in order, each with about how many rows come before it.
    cuts: Vec<(Moment, u64)>,
    total_rows: u64,
}

impl Batches {
    /// Batches of about `rows` rows, or of the fewest whole files and buckets that hold more.
    pub(super) async fn of(
        lake: &Lake,
        design: &Design,
        pins: &[Pin],
        rows: u64,
    ) -> Result<Self, Error> {
        let events = &design.events;
        let pin = pins.iter().find(|pin| Some(&pin.name) == events.table.as_ref());
        let (Some(pin), Some(column)) = (pin, &events.time_column) else {
            return Ok(Self::default());
        };
        let profile = lake.profile(pin, &column.name).await?;
        let cuts = profile.cuts(rows).into_iter().filter_map(|(value, rows)| {
            let up_to = Touched::new([ValueRange { low: None, high: Some(value) }], false);
            let end = events.axis.ceil(bucket(design), times_of(column, &up_to).hull()?.end);
            end.is_finite().then_some((end, rows))
        });
        Ok(Self { cuts: cuts.collect(), total_rows: profile.counts().rows })
    }

    /// The parts of `times` in each batch that has any, oldest first. NULL is in the last.
    pub(super) fn split(&self, times: &TimeSet) -> impl Iterator<Item = TimeSet> {
        let cuts = || self.cuts.iter().map(|&(cut, _)| cut);
        let ranges = [Moment::MIN].into_iter().chain(cuts()).zip(cuts().chain([Moment::MAX]));
        ranges
            .map(|(start, end)| TimeSet::new([TimeRange { start, end }], end == Moment::MAX))
            .map(|batch| batch.intersection(times))
            .filter(|part| !part.is_empty())
    }

    /// How far a build has got.
    pub(super) fn progress(&self, unbuilt: &TimeSet) -> Progress {
        let reached = unbuilt.hull().map_or(Moment::MAX, |all| all.start);
        let done = self.cuts.iter().rfind(|(cut, _)| *cut <= reached).map_or(0, |&(_, rows)| rows);
        Progress::Building { done, total: self.total_rows }
    }
}
