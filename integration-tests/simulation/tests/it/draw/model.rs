//! A random model.

use super::conditions::DIMENSIONS;
use super::measures::is_number;
use super::{Dice, TIME_TYPES};
use crate::measure::{Aggregate, Measure, Wrapper};
use crate::model::{Dataset, Model, Origin, Source};
use crate::terms::{Field, Grain};
use crate::value::TimeType;

impl Dice {
    pub(crate) fn model(&mut self) -> Model {
        let usual = self.one_of(&TIME_TYPES);
        let sources = ["orders", "visits"].map(|name| Source {
            name,
            origin: match self.within(0..=9) {
                0 => Origin::Joined,
                1 | 2 => Origin::Filtered,
                _ => Origin::Table,
            },
            time_type: if self.chance(75) { usual } else { self.one_of(&TIME_TYPES) },
            falls_back: self.chance(10),
        });
        let (mut metrics, mut datasets) = (Vec::new(), Vec::new());
        for source in sources {
            let additive = self.metrics(source, &sources, &mut metrics);
            for number in 1..=self.within(1..=2) {
                datasets.push(self.rollup(source, number, &additive));
            }
            if source == sources[0] || self.chance(50) {
                datasets.push(Dataset {
                    name: format!("{}_wide", source.name),
                    source,
                    grain: None,
                    zone: self.zone(),
                    dimensions: self.some_of(&DIMENSIONS[3..], 1..=4),
                    metrics: self.some_of(&additive, 2..=2),
                });
            }
        }
        let plain = metrics.clone();
        for _ in 0..4 {
            let [first, second] = [self.one_of(&plain), self.one_of(&plain)];
            let first = self.in_time(first, false);
            let derived = if self.chance(50) { self.combined([first, second]) } else { first };
            declare(&mut metrics, derived);
        }
        Model {
            sources,
            plan_times: if self.chance(60) { usual } else { self.one_of(&TIME_TYPES) },

            hides_old_users: self.chance(20),
            metrics,
            datasets,
        }
    }

    /// Declares a source's metrics, and gives those that a rollup may list.
    fn metrics(
        &mut self,
        source: Source,
        sources: &[Source],
        all: &mut Vec<Measure>,
    ) -> Vec<Measure> {
        let of = |aggregate| Measure::Aggregate(source, aggregate);
        let mut additive = vec![declare(all, of(Aggregate::CountRows))];
        for _ in 0..6 {
            let mut metric = of(self.additive_aggregate());
            if self.chance(25) {
                metric = metric.wrapped(Wrapper::Filter(self.condition(&DIMENSIONS)));
            }
            if is_number(&metric) && self.chance(15) {
                metric = metric.wrapped(Wrapper::ZeroIfNull);
            }
            additive.push(declare(all, metric));
        }
        let both = [self.one_of(&additive), self.one_of(&additive)];
        additive.push(declare(all, self.combined(both)));

        declare(all, of(self.holistic_aggregate()));
        declare(all, of(self.holistic_aggregate()));
        declare(all, of(Aggregate::Sum(Field::Amount)).wrapped(self.pick()));
        let converts = self.one_of(&[Aggregate::CountRows, Aggregate::CountDistinct(Field::User)]);
        declare(all, of(converts).wrapped(Wrapper::Filter(self.followed_by(sources))));
        additive
    }

    fn rollup(&mut self, source: Source, number: i64, additive: &[Measure]) -> Dataset {
        use Grain::{Day, Hour, Month, Quarter, Week};
        let finest = if source.time_type == TimeType::Date { Day } else { Hour };
        let grain = match number {
            1 => self.one_of(&[finest, Day, Day]),
            _ => self.one_of(&[finest, Day, Week, Week, Month, Month, Quarter]),
        };
        let mut dimensions = self.some_of(&DIMENSIONS, 0..=3);
        if !dimensions.contains(&Field::User) && self.chance(40) {
            dimensions.push(Field::User);
        }
        Dataset {
            name: format!("{}_{number}", source.name),
            source,
            grain: Some(grain),
            zone: self.zone(),
            dimensions,
            metrics: self.some_of(additive, 3..=7),
        }
    }
}

fn declare(metrics: &mut Vec<Measure>, definition: Measure) -> Measure {
    let metric = Measure::Metric(format!("m{}", metrics.len()), Box::new(definition));
    metrics.push(metric.clone());
    metric
}
