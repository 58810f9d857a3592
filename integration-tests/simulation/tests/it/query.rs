//! A query, how MinervaSQL spells it, and the simpler queries that a failure is reduced to.

use std::fmt;

use chrono_tz::Tz;

use crate::measure::Measure;
use crate::model::Source;
use crate::terms::{Condition, Term};
use crate::value::{Value, list};

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub(crate) keys: Vec<Term>,
    pub(crate) subtotals: Option<Subtotals>,
    pub(crate) measures: Vec<Measure>,
    /// WHERE is all of these.
    pub(crate) conditions: Vec<Condition>,
    pub(crate) zone: Tz,
    pub(crate) watermark: Watermark,
}

/// Grouping sets, each of which has the first `fixed` keys.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Subtotals {
    pub(crate) fixed: usize,
    /// CUBE of the other keys, or else ROLLUP.
    pub(crate) is_cube: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Watermark {
    Off,
    Oldest,
    At(Value),
}

impl Query {
    /// The event sources that it aggregates.
    pub(crate) fn sources(&self) -> Vec<Source> {
        let leaves = self.measures.iter().flat_map(Measure::leaves);
        let mut sources: Vec<_> = leaves.map(|leaf| leaf.source).collect();
        sources.sort_by_key(|source| source.name);
        sources.dedup();
        sources
    }

    /// How many of an answer's columns tell its rows apart.
    pub(crate) fn key_columns(&self) -> usize {
        self.keys.len() + usize::from(self.subtotals.is_some())
    }

    /// This query with one thing less, in every way.
    pub(crate) fn simpler(&self) -> Vec<Self> {
        let mut all = Vec::new();
        let mut with = |change: &dyn Fn(&mut Self)| {
            let mut query = self.clone();
            change(&mut query);
            all.push(query);
        };
        for (index, measure) in self.measures.iter().enumerate() {
            if self.measures.len() > 1 {
                with(&|query| drop(query.measures.remove(index)));
            }
            for simpler in simpler_measures(measure) {
                with(&|query| query.measures[index] = simpler.clone());
            }
        }
        match self.subtotals {
            Some(_) => with(&|query| query.subtotals = None),
            None => (0..self.keys.len()).for_each(|at| with(&|query| _ = query.keys.remove(at))),
        }
        for index in 0..self.conditions.len() {
            with(&|query| drop(query.conditions.remove(index)));
        }
        if self.watermark != Watermark::Off {
            with(&|query| query.watermark = Watermark::Off);
        }
        if self.zone != Tz::UTC {
            with(&|query| query.zone = Tz::UTC);
        }
        all
    }
}

fn simpler_measures(measure: &Measure) -> Vec<Measure> {
    match measure {
        Measure::Wrapped(wrapper, inner) => {
            let within = simpler_measures(inner).into_iter().map(|x| x.wrapped(wrapper.clone()));
            [(**inner).clone()].into_iter().chain(within).collect()
        }
        Measure::Ratio(both) | Measure::Sum(both) => both.to_vec(),
        Measure::Aggregate(..) | Measure::Metric(..) => Vec::new(),
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = self.keys.iter().map(Term::to_string);
        let set = self.subtotals.map(|_| format!("GROUPING({}) AS absent", list(&self.keys)));
        let measures = self.measures.iter().enumerate().map(|(at, x)| format!("{x} AS x{at}"));
        write!(f, "SELECT {} FROM magic.all", list(keys.chain(set).chain(measures)))?;
        for (index, condition) in self.conditions.iter().enumerate() {
            write!(f, " {} {condition}", if index == 0 { "WHERE" } else { "AND" })?;
        }
        if let Some(Subtotals { fixed, is_cube }) = self.subtotals {
            let (fixed, others) = self.keys.split_at(fixed);
            let sets = format!("{} ({})", if is_cube { "CUBE" } else { "ROLLUP" }, list(others));
            write!(f, " GROUP BY {}", list(fixed.iter().map(Term::to_string).chain([sets])))?;
        }
        write!(f, " SETTINGS time_zone = '{}'", self.zone)?;
        match &self.watermark {
            Watermark::Off => Ok(()),
            Watermark::Oldest => f.write_str(", watermark = true"),
            Watermark::At(time) => write!(f, ", watermark = {time}"),
        }
    }
}
