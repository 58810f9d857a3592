//! Which times a dataset answers for.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use noctua_selection::{
    Candidate, Contents, Need, Offer, Refusal, Settings, Standing, WrittenTimes,
};
use noctua_sql::{Grain, Type};
use noctua_time::{Axis, Moment, TimeRange, TimeSet, Written, Zone};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const HOUR: i64 = 3_600_000_000;
const NOW: Moment = Moment(1_000_000 * HOUR);

fn at(text: &str) -> Moment {
    let (Written::Date(at) | Written::Timestamp(at) | Written::Instant(at)) =
        Written::read(text).unwrap();
    at
}

/// Reads `2024-01-01..2024-02-01, 2024-03-01.., null`.
fn times(text: &str) -> TimeSet {
    let end = |text: &str, open| if text.is_empty() { open } else { at(text) };
    let range =
        |(start, last)| TimeRange { start: end(start, Moment::MIN), end: end(last, Moment::MAX) };
    let ranges = text.split(", ").filter_map(|part| part.split_once(".."));
    TimeSet::new(ranges.map(range), text.ends_with("null"))
}

struct Case {
    need: Need,
    contents: Contents,
    standing: Standing,
    extent: TimeSet,
    settings: Settings,
}

impl Case {
    /// A fresh dataset over the first quarter of 2024, asked for everything.
    fn new(grain: Option<Grain>) -> Self {
        let (event_source, zone) = ("orders".to_owned(), Zone::UTC);
        let need = Need {
            event_source: event_source.clone(),
            axis: Axis { ty: Type::Timestamp, zone },
            times: TimeSet::everything(),
            conditions: vec![],
            values: vec![],
            aggregates: Some(vec![]),
            joins: vec![],
        };
        Self {
            need,
            contents: Contents { event_source, grain, zone, values: vec![], components: vec![] },
            standing: Standing { touched: Ok(TimeSet::default()), stale_since: None },
            extent: times("2024-01-03..2024-03-28"),
            settings: Settings::default(),
        }
    }

    fn asking(mut self, asked: &str) -> Self {
        self.need.times = times(asked);
        self
    }

    /// Changed an hour ago.
    fn touched(mut self, touched: &str) -> Self {
        self.standing =
            Standing { touched: Ok(times(touched)), stale_since: Some(NOW.plus(-HOUR)) };
        self
    }

    fn set(mut self, name: &str, value: &str) -> Self {
        self.settings.set(name, value).unwrap();
        self
    }

    fn offer(&self) -> Result<Offer, Refusal> {
        let candidate = Candidate::new(&self.need, &self.contents)?;
        candidate.offer(&self.standing, &self.extent, &self.settings, NOW)
    }

    #[track_caller]
    fn check(&self, stored: &str, live: &str) {
        let coverage = self.offer().unwrap().coverage;
        let told = |times: &TimeSet| WrittenTimes::new(self.need.axis, times).to_string();
        assert_eq!(told(&coverage.stored), told(&times(stored)), "stored");
        assert_eq!(told(&coverage.live), told(&times(live)), "live");
    }
}

fn monthly() -> Case {
    Case::new(Some(Grain::Month))
}

#[test]
fn newer_events_make_a_split_date_and_late_ones_a_patch() {
    monthly().check(".., null", "");
    monthly().touched("2024-03-20..2024-03-28").check("..2024-03-01", "2024-03-01..");
    let late = "2024-02-10..2024-02-11";
    monthly().touched(late).check("..2024-02-01, 2024-03-01..", "2024-02-01..2024-03-01");
    Case::new(None).touched(late).check("..2024-02-10, 2024-02-11..", late);
    monthly().touched(late).asking("2024-03-01..").check("2024-03-01..", "");
}

#[test]
fn a_cut_bucket_is_read_live_unless_no_event_is_cut_off() {
    let ragged = monthly().asking("2024-01-10..2024-03-10");
    ragged.check("2024-02-01..2024-03-01", "2024-01-10..2024-02-01, 2024-03-01..2024-03-10");
    monthly().asking("2024-02-10..2024-02-20").check("", "2024-02-10..2024-02-20");
    monthly().asking("2024-01-02..2024-03-30").check("2024-01-01..2024-04-01", "");
}

#[test]
fn the_null_time_is_a_bucket() {
    let with_nulls = |case| Case { extent: times("2024-01-03..2024-03-28, null"), ..case };
    with_nulls(monthly().touched("null")).check("..", "null");
    with_nulls(monthly().touched("2024-03-20..")).check("..2024-03-01, null", "2024-03-01..");
}

#[test]
fn staleness_is_taken_only_when_allowed_and_of_use() {
    let late = |age| monthly().touched("2024-02-10..2024-02-11").set("max_staleness", age);
    late("1 hour").check(".., null", "");
    assert_eq!(late("1 hour").offer().unwrap().stale_since, Some(NOW.plus(-HOUR)));
    late("59 minutes").check("..2024-02-01, 2024-03-01..", "2024-02-01..2024-03-01");
    assert_eq!(late("59 minutes").offer().unwrap().stale_since, None);
    assert_eq!(late("1 hour").asking("2024-03-01..").offer().unwrap().stale_since, None);

    // The dataset still holds the deleted events of March 29, which the query does not ask for.
    let deleted = monthly().touched("2024-03-29..2024-03-30").set("max_staleness", "1 day");
    let coverage = deleted.asking("..2024-03-29").offer().unwrap().coverage;
    assert!(coverage.stored.intersection(&times("2024-03-01..")).is_empty(), "{coverage:?}");

    let changed = Refusal::InputChanged("shop.customers".parse().unwrap());
    for (age, expected) in [("1 minute", Err(changed.clone())), ("1 day", Ok(()))] {
        let mut case = late(age);
        case.standing.touched = Err(changed.clone());
        assert_eq!(case.offer().map(drop), expected);
    }
}

#[test]
fn without_hybrids_a_live_part_is_a_refusal_that_names_it() {
    let whole = |case: Case| case.set("hybrid_denormalization", "false").offer();
    assert!(whole(monthly().asking("2024-02-01..")).is_ok());
    let refusal = whole(monthly().asking("2024-02-10..")).unwrap_err().to_string();
    assert!(refusal.contains("from 2024-02-10T00:00:00 until 2024-03-01T00:00:00"), "{refusal}");
}

fn holds(times: &TimeSet, time: Option<Moment>) -> bool {
    let within = |at| times.ranges().iter().any(|range| range.start <= at && at < range.end);
    time.map_or(times.has_nulls(), within)
}

/// Checks every hour of ten weeks that span a change of New York's clocks.
#[test]
fn every_event_that_is_asked_for_is_read_exactly_once() {
    const HOURS: i64 = 70 * 24;
    let (mut rng, first) = (ChaCha8Rng::seed_from_u64(4), at("2024-02-01"));
    let (mut hybrids, mut wholes) = (0, 0);
    for _ in 0..300 {
        let mut some = |most: usize, longest: i64| {
            let (count, nulls) = (rng.random_range(0..=most), rng.random());
            let range = |_| {
                let start = first.plus(rng.random_range(0..HOURS) * HOUR);
                TimeRange { start, end: start.plus(rng.random_range(1..longest) * HOUR) }
            };
            TimeSet::new((0..count).map(range).collect::<Vec<_>>(), nulls)
        };
        let (asked, extent, touched) = (some(4, 900), some(6, 900), some(120, 4));
        let grain = [None, Some(Grain::Hour), Some(Grain::Day), Some(Grain::Week)];
        let mut case = Case { extent, ..Case::new(grain[rng.random_range(0..4)]) };
        let ty = [Type::Date, Type::Timestamp, Type::Instant][rng.random_range(0..3)];
        (case.need.axis.ty, case.need.times) = (ty, asked.clone());
        case.contents.zone = ["UTC", "America/New_York"][rng.random_range(0..2)].parse().unwrap();
        case.standing.touched = Ok(touched.clone());

        let coverage = case.offer().unwrap().coverage;
        assert!(coverage.live.ranges().len() <= 32 + 2 * asked.ranges().len());
        *if coverage.live.is_empty() { &mut wholes } else { &mut hybrids } += 1;
        let buckets = Axis { ty, zone: case.contents.zone };
        let hours = (0..HOURS).step_by(if ty == Type::Date { 24 } else { 1 });
        for time in hours.map(|hour| Some(first.plus(hour * HOUR))).chain([None]) {
            let row = time.map(|at| case.contents.grain.map_or(at, |it| buckets.floor(it, at)));
            let (stored, live) = (holds(&coverage.stored, row), holds(&coverage.live, time));
            assert!(!(stored && holds(&touched, time)), "{time:?} is out of date");
            if holds(&case.extent, time) {
                let reads = u8::from(stored) + u8::from(live);
                assert_eq!(reads, u8::from(holds(&asked, time)), "{time:?} in {coverage:?}");
            }
        }
    }
    assert!(hybrids > 50 && wholes > 50, "{hybrids} and {wholes}");
}
