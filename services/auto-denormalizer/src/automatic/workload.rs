//! What was asked lately, and what served it.

use std::collections::HashMap;
use std::f64::consts::LN_2;
use std::ops::AddAssign;
use std::time::{Duration, SystemTime};

use noctua_api::v1::{Outcome, ServedUsage, ShapeUsage, WorkloadRequest};
use noctua_api::{Error, HistoryClient};
use noctua_runtime::Denormalize;
use noctua_selection::Shape;

use crate::Result;

/// How many half-lives are looked back over, and how many periods those are counted in.
const HALF_LIVES: u32 = 4;
const PERIODS: u32 = 28;

#[derive(Default)]
pub(super) struct Workload {
    /// The shapes that a dataset could help, and that were asked within the grace period.
    pub(super) asked: Vec<Asked>,
    /// By a dataset's name.
    pub(super) uses: HashMap<String, Use>,
}

/// The scans of one shape that reached the engine, and left the choice of source to the selector.
pub(super) struct Asked {
    pub(super) shape: Shape,
    pub(super) scans: u64,
    /// The scans, each counted for less as it ages.
    pub(super) weight: f64,
    /// How many read a bounded range of time, and those ranges' length in all.
    bounded: (u64, f64),
    /// Those that were answered.
    pub(super) spent: Spent,
}

#[derive(Default)]
pub(super) struct Use {
    pub(super) last: Option<SystemTime>,
    pub(super) spent: Spent,
}

/// What some scans took, in all.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spent {
    pub(crate) scans: u64,
    pub(crate) seconds: f64,
    pub(crate) bytes: f64,
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.scans += other.scans;
        self.seconds += other.seconds;
        self.bytes += other.bytes;
    }
}

/// The time within which a dataset must repay its build. At a steady rate, the weights of a shape's
/// scans add up to as many as fall within it.
pub(super) fn horizon(config: &Denormalize) -> Duration {
    config.half_life.div_f64(LN_2)
}

impl Workload {
    pub(super) async fn read(
        mut history: HistoryClient,
        config: &Denormalize,
        now: SystemTime,
    ) -> Result<Self> {
        let window = (config.half_life * HALF_LIVES).max(config.grace);
        let mut request = WorkloadRequest {
            since: Some(now.checked_sub(window).unwrap_or(SystemTime::UNIX_EPOCH).into()),
            until: Some((now + Duration::from_millis(1)).into()),
            period: Some((window / PERIODS).try_into().map_err(Error::internal)?),
            ..WorkloadRequest::default()
        };
        let (mut workload, clock) =
            (Self::default(), Clock { config, now, period: window / PERIODS });
        loop {
            let page = history.workload(request.clone()).await.map_err(unreadable)?.into_inner();
            page.shapes.into_iter().for_each(|usage| workload.add(usage, &clock));
            if page.next_page_token.is_empty() {
                return Ok(workload);
            }
            request.page_token = page.next_page_token;
        }
    }

    fn add(&mut self, ShapeUsage { shape, served }: ShapeUsage, clock: &Clock<'_>) {
        for usage in &served {
            let Some(by) = usage.served_by.as_ref().filter(|by| !by.dataset.is_empty()) else {
                continue;
            };
            let used = self.uses.entry(by.dataset.clone()).or_default();
            used.last = used.last.max(last_time(usage));
            used.spent += spent(usage);
        }
        // A shape that this release cannot read is one that it cannot serve.
        let Some(Ok(shape)) = shape.map(Shape::try_from) else { return };
        let mut asked =
            Asked { shape, scans: 0, weight: 0.0, bounded: (0, 0.0), spent: Spent::default() };
        let mut last = None;
        for usage in served.iter().filter(|it| it.served_by.as_ref().is_some_and(|by| !by.forced)) {
            // Those that users gave up on may be the ones most in need.
            if matches!(usage.outcome(), Outcome::Answered | Outcome::Cancelled) {
                asked.scans += usage.scans;
                asked.weight += clock.weigh(usage);
                asked.bounded.0 += usage.bounded_scans;
                asked.bounded.1 += usage.bounded_seconds;
                asked.spent += spent(usage);
                last = last.max(last_time(usage));
            }
        }
        // Else a dataset that was retired as unused would be built again for the same old queries.
        if last.is_some_and(|last| clock.age(last) < clock.config.grace) {
            self.asked.push(asked);
        }
    }
}

impl Asked {
    /// The share of events that span so many `seconds` which one scan reads, on average.
    pub(super) fn share(&self, seconds: Option<f64>) -> f64 {
        let (scans, bounded) = (self.scans as f64, self.bounded.0 as f64);
        let read = seconds.map_or(bounded, |all| bounded.min(self.bounded.1 / all));
        (scans - bounded + read) / scans
    }
}

struct Clock<'a> {
    config: &'a Denormalize,
    now: SystemTime,
    period: Duration,
}

impl Clock<'_> {
    fn age(&self, time: SystemTime) -> Duration {
        self.now.duration_since(time).unwrap_or_default()
    }

    /// A scan is taken to lie in the middle of its period, or at the last one's time if that is earlier.
    fn weigh(&self, usage: &ServedUsage) -> f64 {
        let last = last_time(usage).unwrap_or(self.now);
        let weights = usage.periods.iter().filter_map(|period| {
            let middle = SystemTime::try_from(period.start?).ok()?.checked_add(self.period / 2)?;
            let half_lives = self.age(middle.min(last)).div_duration_f64(self.config.half_life);
            Some(period.scans as f64 * 0.5_f64.powf(half_lives))
        });
        weights.sum()
    }
}

fn last_time(usage: &ServedUsage) -> Option<SystemTime> {
    usage.last_time?.try_into().ok()
}

fn spent(usage: &ServedUsage) -> Spent {
    if usage.outcome() != Outcome::Answered {
        return Spent::default();
    }
    let duration = usage.duration.and_then(|it| Duration::try_from(it).ok()).unwrap_or_default();
    Spent { scans: usage.scans, seconds: duration.as_secs_f64(), bytes: usage.bytes as f64 }
}

fn unreadable(status: tonic::Status) -> Error {
    let error = Error::from(status);
    Error { message: format!("cannot read query history: {}", error.message), ..error }
}

#[cfg(test)]
mod tests {
    use noctua_api::v1::{PeriodUsage, ServedBy};
    use noctua_selection::TimeUse;
    use noctua_sql::Type;
    use noctua_time::{Axis, Zone};

    use super::*;

    const DAY: Duration = Duration::from_hours(24);

    fn noon(days_ago: u32) -> SystemTime {
        SystemTime::UNIX_EPOCH + DAY * (100 - days_ago) + DAY / 2
    }

    fn usage(outcome: Outcome, dataset: &str, days_ago: u32, scans: u64) -> ServedUsage {
        ServedUsage {
            served_by: Some(ServedBy { dataset: dataset.to_owned(), ..ServedBy::default() }),
            outcome: outcome.into(),
            scans,
            periods: vec![PeriodUsage { start: Some((noon(days_ago) - DAY / 2).into()), scans }],
            bytes: 100 * scans,
            last_time: Some(noon(days_ago).into()),
            ..ServedUsage::default()
        }
    }

    fn workload(served: Vec<ServedUsage>) -> Workload {
        let shape = Shape {
            event_source: "sales".to_owned(),
            axis: Axis { ty: Type::Date, zone: Zone::UTC },
            time: TimeUse::Unused,
            dimensions: Vec::new(),
            filters: Vec::new(),
            aggregates: None,
            joins: Vec::new(),
        };
        let clock = Clock { config: &Denormalize::default(), now: noon(0), period: DAY };
        let mut workload = Workload::default();
        workload.add(ShapeUsage { shape: Some(shape.into()), served }, &clock);
        workload
    }

    #[test]
    fn a_scan_counts_for_half_with_each_half_life() {
        let served =
            [(0, 1), (7, 10), (14, 100)].map(|(ago, n)| usage(Outcome::Answered, "", ago, n));
        let asked = &workload(served.into()).asked[0];
        assert_eq!((asked.scans, asked.weight), (111, 1.0 + 5.0 + 25.0));
    }

    #[test]
    fn only_scans_that_a_dataset_could_have_helped_are_demand_but_any_is_a_use() {
        let mut forced = usage(Outcome::Answered, "daily", 2, 10);
        forced.served_by.as_mut().unwrap().forced = true;
        let Workload { asked, uses } = workload(vec![
            usage(Outcome::Cancelled, "", 0, 1),
            forced,
            usage(Outcome::Cached, "daily", 1, 100),
            usage(Outcome::Failed, "", 0, 1_000),
        ]);
        assert_eq!((asked[0].scans, asked[0].spent.scans), (1, 0));
        assert_eq!((uses["daily"].last, uses["daily"].spent.bytes), (Some(noon(1)), 1_000.0));
    }

    #[test]
    fn a_shape_that_was_not_asked_within_the_grace_period_is_no_demand() {
        assert!(workload(vec![usage(Outcome::Answered, "", 14, 1_000)]).asked.is_empty());
        assert_eq!(workload(vec![usage(Outcome::Answered, "", 13, 1)]).asked.len(), 1);
    }

    #[test]
    fn a_scan_of_a_range_reads_that_share_of_the_events() {
        let half_bounded = ServedUsage {
            bounded_scans: 2,
            bounded_seconds: 20.0,
            ..usage(Outcome::Answered, "", 0, 4)
        };
        let asked = &workload(vec![half_bounded]).asked[0];
        assert_eq!([Some(100.0), Some(5.0), None].map(|all| asked.share(all)), [0.55, 1.0, 1.0]);
    }
}
