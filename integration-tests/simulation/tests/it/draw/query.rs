//! Random queries. Most are within a dataset's reach or just outside it, where mistakes are made.

use super::conditions::DIMENSIONS;
use super::{DAYS, Dice};
use crate::measure::{Measure, Wrapper};
use crate::model::{Dataset, Model};
use crate::query::{Query, Subtotals, Watermark};
use crate::terms::Grain::{Day, Hour, Month, Quarter, Week, Year};
use crate::terms::{Condition, Field, Term};
use crate::value::TimeType;

/// What the rest of a query must suit.
#[derive(Clone, Copy)]
struct Times {
    /// The type of all its sources' times. Sources of several types share only dates.
    shared: TimeType,
    /// Whether it has a window or a FILL.
    makes_rows: bool,
}

impl Dice {
    pub(crate) fn query(&mut self, model: &Model) -> Query {
        let near = self.one_of(&model.datasets.iter().collect::<Vec<_>>());
        let fields = self.fields_near(near);
        let mut query = Query {
            keys: Vec::new(),
            subtotals: None,
            measures: (0..self.within(1..=3)).map(|_| self.metric_near(near, model)).collect(),
            conditions: Vec::new(),
            zone: if self.chance(75) { near.zone } else { self.zone() },
            watermark: Watermark::Off,
        };
        let types: Vec<_> = query.sources().iter().map(|source| source.time_type).collect();
        let shared = if types.iter().all(|ty| *ty == types[0]) { types[0] } else { TimeType::Date };
        let has_functions = self.chance(60);
        query.measures = (query.measures.iter())
            .map(|metric| self.measure(metric.clone(), &fields, shared, has_functions))
            .collect();
        if query.measures.len() > 1 && self.chance(20) {
            let both = [query.measures.remove(0), query.measures.remove(0)];
            let combined = self.combined(both);
            let wraps = has_functions && self.chance(50);
            query.measures.push(if wraps { self.in_time(combined, false) } else { combined });
        }
        let makes_rows = query.measures.iter().any(|measure| measure.has(Wrapper::makes_rows));
        let times = Times { shared, makes_rows };

        query.keys = self.time_keys(near, times);
        let fixed = if makes_rows { query.keys.len() } else { 0 };
        query.keys.extend(self.some_of(&fields, 0..=2).into_iter().map(Term::Field));
        if query.keys.len() > fixed && self.chance(12) {
            let is_cube = query.keys.len() - fixed <= 2 && self.chance(40);
            query.subtotals = Some(Subtotals { fixed, is_cube });
        }
        query.conditions = self.conditions(&query.keys, &fields, times);
        query.watermark = match self.within(0..=11) {
            0 => Watermark::Oldest,
            1 => Watermark::At(self.literal(shared, -10..=*DAYS.end())),
            _ => Watermark::Off,
        };
        query
    }

    /// Those that the dataset holds, those that they lead to, and now and then another.
    fn fields_near(&mut self, dataset: &Dataset) -> Vec<Field> {
        if dataset.grain.is_none() {
            return DIMENSIONS.into();
        }
        let mut fields = dataset.dimensions.clone();
        for field in &dataset.dimensions {
            fields.extend(match field {
                Field::User => [Field::Tier, Field::Region, Field::Area].as_slice(),
                Field::Region => &[Field::Area],
                Field::Amount => &[Field::IsLarge],
                _ => &[],
            });
        }
        if self.chance(20) {
            fields.push(self.one_of(&DIMENSIONS));
        }
        fields.sort();
        fields.dedup();
        fields
    }

    fn metric_near(&mut self, dataset: &Dataset, model: &Model) -> Measure {
        let is_own = |metric: &&Measure| metric.leaves()[0].source == dataset.source;
        match self.within(0..=9) {
            0 | 1 => self.one_of(&model.metrics),
            2..=8 if dataset.grain.is_some() => self.one_of(&dataset.metrics),
            _ => self.one_of(&model.metrics.iter().filter(is_own).collect::<Vec<_>>()).clone(),
        }
    }

    fn measure(&mut self, metric: Measure, fields: &[Field], ty: TimeType, wraps: bool) -> Measure {
        let mut measure = match self.within(0..=19) {
            0..=2 if !fields.is_empty() => metric.wrapped(Wrapper::Filter(self.condition(fields))),
            3 => metric.wrapped(Wrapper::Filter(self.time_conditions(ty).remove(0))),
            _ => metric,
        };
        for _ in 0..if wraps { self.one_of(&[0, 1, 1, 1, 2, 2, 3]) } else { 0 } {
            measure = self.in_time(measure, ty != TimeType::Date);
        }
        measure
    }

    fn time_keys(&mut self, near: &Dataset, times: Times) -> Vec<Term> {
        let finest = if times.shared == TimeType::Date { Day } else { Hour };
        let grain = match near.grain.filter(|grain| *grain >= finest) {
            Some(grain) if self.chance(40) => grain,
            _ => self.one_of(&[finest, Day, Day, Day, Week, Week, Month, Month, Quarter, Year]),
        };
        let coarser = self.one_of(&[Week, Month, Quarter]);
        match self.within(0..=19) {
            0 | 1 => vec![Term::Period],
            2 if grain < coarser => vec![Term::Bucket(grain), Term::Bucket(coarser)],
            3..=6 if !times.makes_rows => Vec::new(),
            7 if !times.makes_rows => vec![self.one_of(&[Term::DayOfWeek, Term::DayOfMonth])],
            8 if !times.makes_rows && finest == Hour => vec![Term::Time],
            _ => vec![Term::Bucket(grain)],
        }
    }

    fn conditions(&mut self, keys: &[Term], fields: &[Field], times: Times) -> Vec<Condition> {
        let mut conditions = if times.makes_rows && keys.contains(&Term::Bucket(Hour)) {
            // A row for every hour of several months would only be slow.
            self.range(times.shared, -8..=8, 3).into()
        } else if self.chance(55) {
            self.time_conditions(times.shared)
        } else {
            Vec::new()
        };
        if !times.makes_rows && self.chance(12) {
            let other = match fields.is_empty() || self.chance(50) {
                true => Condition::IsNull(Term::Time),
                false => self.condition(fields),
            };
            let last = conditions.pop();
            conditions.push(last.map_or(other.clone(), |it| Condition::Or(Box::new([it, other]))));
        }
        if !fields.is_empty() && self.chance(30) {
            conditions.push(self.condition(fields));
        }
        conditions
    }
}
