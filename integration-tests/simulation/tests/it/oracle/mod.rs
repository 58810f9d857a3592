//! The answer to a query, worked out the slow way from plain rows.
//!
//! It follows the language's definition, knows nothing of datasets, and uses no code of Noctua's.

mod aggregate;
mod buckets;
mod calendar;
mod clock;
mod events;
mod groups;
mod scope;

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;

use self::calendar::Calendar;
use self::clock::Clock;
use self::events::Event;
use self::groups::{Group, time_keys};
use self::scope::Scope;
use crate::measure::{Measure, Wrapper};
use crate::model::{Model, Source};
use crate::query::{Query, Subtotals};
use crate::value::{Row, Value};

/// Each table's rows, by its name.
pub(crate) type Tables<'a> = BTreeMap<&'static str, &'a [Row]>;

pub(crate) struct Oracle<'a> {
    query: &'a Query,
    watermark: Option<&'a Value>,
    /// The day that all times are near.
    middle: NaiveDate,
    events: BTreeMap<&'static str, Vec<Event>>,
    calendar: Calendar,
}

impl<'a> Oracle<'a> {
    pub(crate) fn new(
        model: &Model,
        tables: &Tables,
        middle: NaiveDate,
        query: &'a Query,
        watermark: Option<&'a Value>,
    ) -> Self {
        let events = model.sources.map(|source| {
            let clock = Clock { zone: query.zone, ty: source.time_type };
            (source.name, events::events(model, source, tables, clock))
        });
        let calendar = Calendar::new(tables["days"]);
        Self { query, watermark, middle, events: events.into(), calendar }
    }

    /// The answer's rows, in no particular order.
    pub(crate) fn rows(&self) -> Vec<Vec<Value>> {
        let count = self.query.keys.len();
        // As GROUPING gives them: a bit for each key that is left out, the last key's lowest.
        let sets: Vec<i64> = match self.query.subtotals {
            None => vec![0],
            Some(Subtotals { fixed, is_cube: true }) => (0..1 << (count - fixed)).collect(),
            Some(Subtotals { fixed, .. }) => (0..=count - fixed).map(|n| (1 << n) - 1).collect(),
        };
        sets.into_iter().flat_map(|absent| self.rows_of_set(absent)).collect()
    }

    fn rows_of_set(&self, absent: i64) -> Vec<Vec<Value>> {
        let Query { keys: all_keys, measures, subtotals, .. } = self.query;
        let is_present = |index: usize| absent >> (all_keys.len() - 1 - index) & 1 == 0;
        let keys: Vec<_> =
            (0..all_keys.len()).filter(|at| is_present(*at)).map(|at| all_keys[at]).collect();
        let leaves: Vec<_> = measures.iter().flat_map(Measure::leaves).collect();
        let mut groups = BTreeSet::from_iter(keys.is_empty().then(Group::new));
        for leaf in &leaves {
            groups.extend(
                self.scope(leaf.source).groups(&keys, &leaf.wrappers, &BTreeSet::new()).into_keys(),
            );
        }
        // A window has its true value even in a row that only a shift beside it brings.
        let buckets: BTreeSet<_> = groups.iter().map(|group| time_keys(&keys, group)).collect();
        let leaves: Vec<_> = (leaves.iter())
            .map(|leaf| {
                (leaf.aggregate, self.scope(leaf.source).groups(&keys, &leaf.wrappers, &buckets))
            })
            .collect();
        let row = |group: Group| {
            let mut aggregates = leaves.iter().map(|(function, groups)| {
                aggregate::aggregate(*function, groups.get(&group).map_or(&[], Vec::as_slice))
            });
            let mut present = group.iter().cloned();
            let key = |at| if is_present(at) { present.next().unwrap() } else { Value::Null };
            let mut row: Vec<_> = (0..all_keys.len()).map(key).collect();
            row.extend(subtotals.map(|_| Value::Integer(absent)));
            row.extend(measures.iter().map(|measure| combine(measure, &mut aggregates)));
            row
        };
        groups.into_iter().map(row).collect()
    }

    fn scope(&self, source: Source) -> Scope<'_> {
        Scope { oracle: self, source, clock: Clock { zone: self.query.zone, ty: source.time_type } }
    }
}

/// A measure's value, from those of its aggregates in order.
fn combine(measure: &Measure, aggregates: &mut dyn Iterator<Item = Value>) -> Value {
    match measure {
        Measure::Aggregate(..) => aggregates.next().unwrap(),
        Measure::Wrapped(Wrapper::ZeroIfNull, inner) => match combine(inner, aggregates) {
            Value::Null => Value::Integer(0),
            value => value,
        },
        Measure::Metric(_, inner) | Measure::Wrapped(_, inner) => combine(inner, aggregates),
        Measure::Ratio(both) => {
            aggregate::divide(&combine(&both[0], aggregates), &combine(&both[1], aggregates))
        }
        Measure::Sum(both) => {
            aggregate::add(&combine(&both[0], aggregates), &combine(&both[1], aggregates))
        }
    }
}
