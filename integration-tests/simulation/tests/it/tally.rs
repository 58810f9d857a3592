//! How much a run did, and of what.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::history::{STEPS, Step};
use crate::measure::{Measure, Wrapper};
use crate::query::{Query, Watermark};
use crate::services::Answer;
use crate::terms::{Condition, Term};

const SOURCES: [&str; 5] =
    ["live", "rollup", "rollup + live", "dimension set", "dimension set + live"];

/// Counts, by heading and name.
#[derive(Default)]
pub(crate) struct Tally(BTreeMap<(&'static str, String), usize>);

impl Tally {
    pub(crate) fn seed(&mut self) {
        self.add("In all", "seeds", 1);
    }

    pub(crate) fn step(&mut self, step: Step) {
        self.add("Steps", &format!("{step:?}"), 1);
    }

    pub(crate) fn query(&mut self, query: &Query) {
        self.add("In all", "queries", 1);
        features(query).into_iter().for_each(|feature| self.add("Queries with", feature, 1));
    }

    pub(crate) fn refusal(&mut self) {
        self.add("In all", "times that a source could not serve", 1);
    }

    pub(crate) fn answer(&mut self, answer: &Answer) {
        self.add("In all", "answers compared", 1);
        self.add("In all", "answers with no rows", answer.rows.is_empty().into());
        self.add("In all", "answers from the cache", answer.is_cached.into());
        self.add("In all", "rows compared", answer.rows.len());
        answer.served_by.iter().for_each(|source| self.add("Served by", source, 1));
    }

    pub(crate) fn include(&mut self, other: Self) {
        other.0.into_iter().for_each(|((heading, name), count)| self.add(heading, &name, count));
    }

    /// The kinds of source that never served, and of step that never did anything.
    pub(crate) fn gaps(&self) -> Vec<String> {
        let sources = SOURCES.map(|source| ("Served by", source.to_owned()));
        let steps = STEPS.map(|(step, _)| ("Steps", format!("{step:?}")));
        let wanted = sources.into_iter().chain(steps);
        wanted.filter(|key| !self.0.contains_key(key)).map(|(_, name)| name).collect()
    }

    fn add(&mut self, heading: &'static str, name: &str, count: usize) {
        *self.0.entry((heading, name.into())).or_default() += count;
    }
}

fn features(query: &Query) -> BTreeSet<&'static str> {
    let leaves: Vec<_> = query.measures.iter().flat_map(Measure::leaves).collect();
    let wrappers = leaves.iter().flat_map(|leaf| &leaf.wrappers).map(|wrapper| match wrapper {
        Wrapper::Filter(Condition::FollowedBy(_)) => "a conversion",
        Wrapper::Filter(_) => "FILTER",
        Wrapper::Shift(_) | Wrapper::ShiftPeriods(_) => "SHIFT",
        Wrapper::Rolling(_) => "ROLLING",
        Wrapper::Cumulative(_) | Wrapper::CumulativeInPeriod => "CUMULATIVE",
        Wrapper::Earliest(_) | Wrapper::Latest(_) => "EARLIEST or LATEST",
        Wrapper::Fill => "FILL",
        Wrapper::ZeroIfNull => "a value for NULL",
    });
    let by_periods = |x: &Measure| {
        x.has(|wrapper| matches!(wrapper, Wrapper::ShiftPeriods(_) | Wrapper::CumulativeInPeriod))
    };
    let others = [
        ("a calendar", query.keys.contains(&Term::Period) || query.measures.iter().any(by_periods)),
        ("a watermark", query.watermark != Watermark::Off),
        ("grouping sets", query.subtotals.is_some()),
        ("two event sources", query.sources().len() > 1),
    ];
    wrappers.chain(others.into_iter().filter_map(|(name, has)| has.then_some(name))).collect()
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut last = "";
        for ((heading, name), count) in &self.0 {
            if std::mem::replace(&mut last, heading) != *heading {
                writeln!(f, "{heading}")?;
            }
            writeln!(f, "{count:>9}  {name}")?;
        }
        Ok(())
    }
}
