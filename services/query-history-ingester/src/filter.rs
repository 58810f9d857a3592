//! Which events are wanted.
//!
//! An event is found by its time and its terms. Both stores and a subscription match the same
//! terms, all made here, so they cannot disagree on letter case or on what a word is.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use noctua_api::v1::{EventFilter, Outcome, QueryEvent};
use noctua_api::{Error, ErrorKind};

use crate::time::{self, Time};
use crate::{Result, invalid};

pub(crate) const MAX_TERM_BYTES: usize = 1024;
const MAX_WORDS: usize = 32;

/// A value of a field. The field's name is that of Elasticsearch's documents.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Term {
    pub(crate) field: &'static str,
    pub(crate) value: String,
}

pub(crate) struct Filter {
    pub(crate) times: Range<Time>,
    pub(crate) terms: BTreeSet<Term>,
}

impl Filter {
    pub(crate) fn new(filter: EventFilter) -> Result<Self> {
        let outcome = Outcome::try_from(filter.outcome)
            .map_err(|_| invalid(format!("there is no outcome {}", filter.outcome)))?;
        let mut terms: BTreeSet<_> = [
            Term { field: "caller", value: filter.caller },
            folded("id", &filter.id),
            folded("trace_id", &filter.trace_id),
            folded("fingerprint", &filter.fingerprint),
            folded("outcome", outcome_name(outcome)),
            folded("event_source", &filter.event_source),
            folded("metric", &filter.metric),
            folded("dataset", &filter.dataset),
        ]
        .into();
        let wanted: Vec<_> = words(&filter.words).take(MAX_WORDS + 1).collect();
        if wanted.len() > MAX_WORDS {
            return Err(Error::new(ErrorKind::Limit, format!("give {MAX_WORDS} words at most")));
        }
        if wanted.is_empty() && !filter.words.trim().is_empty() {
            return Err(invalid("only words can be searched for: runs of letters, digits and `_`"));
        }
        terms.extend(wanted);
        terms.retain(|term| !term.value.is_empty());
        if let Some(Term { field, .. }) = terms.iter().find(|t| t.value.len() > MAX_TERM_BYTES) {
            let message = format!("the {field} to find is longer than {MAX_TERM_BYTES} bytes");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let since = filter.since.map_or(time::FIRST, time::read);
        Ok(Self { times: since..filter.until.map_or(time::LAST, time::read), terms })
    }

    pub(crate) fn passes(&self, event: &QueryEvent) -> bool {
        self.times.contains(&time_of(event))
            && (self.terms.is_empty() || self.terms.is_subset(&terms(event)))
    }
}

pub(crate) fn time_of(event: &QueryEvent) -> Time {
    time::read(event.time.unwrap_or_default())
}

/// All that an event can be found by.
pub(crate) fn terms(event: &QueryEvent) -> BTreeSet<Term> {
    let mut terms = BTreeSet::from([
        Term { field: "caller", value: event.caller.clone() },
        folded("id", &event.id),
        folded("trace_id", &event.trace_id),
        folded("fingerprint", &event.fingerprint),
        folded("outcome", outcome_name(event.outcome())),
    ]);
    terms.extend(words(&event.sql));
    for scan in &event.scans {
        terms.extend(scan.shape.iter().map(|shape| folded("event_source", &shape.event_source)));
        terms.extend(scan.metrics.iter().map(|metric| folded("metric", metric)));
        terms.extend(scan.served_by.iter().map(|served| folded("dataset", &served.dataset)));
    }
    terms.retain(|term| (1..=MAX_TERM_BYTES).contains(&term.value.len()));
    terms
}

fn words(text: &str) -> impl Iterator<Item = Term> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).map(|word| folded("word", word))
}

fn folded(field: &'static str, value: &str) -> Term {
    Term { field, value: value.to_lowercase() }
}

fn outcome_name(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Unspecified => "",
        outcome => outcome.as_str_name().trim_start_matches("OUTCOME_"),
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.field, self.value)
    }
}
