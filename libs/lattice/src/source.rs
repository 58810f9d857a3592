//! One event source's part of the workload: its candidates, and what any dataset does for it.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use noctua_selection::{Contents, Join, Stored, components};
use noctua_sql::{
    Grain,
    ast::{Aggregate, Expr},
};
use noctua_time::Zone;

use crate::{
    Demand, Existing, JoinStatistics, Size, Standing, Statistics,
    candidates::{Seeds, candidates},
    cuboid::Cuboid,
    holdings::{Holding, Holdings, alias_of, columns, wanted},
    names::Names,
    parts::Parts,
    statistics::{Layout, scanning},
};

/// The most components in a candidate. The least asked for are left out.
const MAX_COMPONENTS: usize = 256;

pub(crate) struct Source<'a> {
    name: &'a str,
    statistics: &'a Statistics,
    demands: Vec<&'a Demand>,
    parts: Parts<'a>,
    /// For each of the parts' joins.
    joins: Vec<JoinStatistics>,
    /// What candidates may hold, in the order of their text, so that a candidate's columns do
    /// not depend on the workload's order.
    values: IndexMap<&'a Expr, Measured>,
    /// What they may store, in that order too.
    components: Vec<Aggregate>,
    /// For each demand, the components that it takes.
    taken: Vec<Vec<usize>>,
}

#[derive(Clone, Copy)]
struct Measured {
    /// In the sample.
    column: usize,
    distinct: f64,
}

/// A dataset, real or not, and what it does for the workload.
pub(crate) struct Appraisal {
    pub(crate) contents: Contents,
    pub(crate) size: Size,
    /// The demands that it can serve, each with the work of one query.
    pub(crate) costs: Vec<(usize, f64)>,
    pub(crate) building: f64,
    pub(crate) refreshing: f64,
}

impl<'a> Source<'a> {
    pub(crate) fn new(name: &'a str, statistics: &'a Statistics, demands: Vec<&'a Demand>) -> Self {
        let parts =
            Parts::new(demands.iter().map(|demand| &demand.shape), statistics.extent.clone());
        let join = |alias: &str| statistics.joins.get(alias).copied().unwrap_or_default();
        let joins = parts.joins.keys().copied().map(join).collect();

        let sample = &statistics.sample;
        let measure = |value| {
            let column = sample.position(value)?;
            Some((
                value,
                Measured { column, distinct: sample.groups(None, [column], statistics.rows) },
            ))
        };
        let mut values: IndexMap<_, _> =
            wanted(demands.iter().copied()).into_iter().filter_map(measure).collect();
        values.sort_by_cached_key(|value, _| value.to_string());

        let aggregates = |demand: &&'a Demand| demand.shape.aggregates.iter().flatten();
        let asked: IndexSet<_> = demands.iter().flat_map(aggregates).collect();
        let split: Vec<_> = asked.iter().map(|one| components(one).unwrap_or_default()).collect();
        let mut all: IndexSet<_> = split.iter().flatten().collect();
        all.sort_by_cached_key(|&component| Expr::from(component.clone()).to_string());
        let taken = |demand| {
            let own = aggregates(demand).filter_map(|one| asked.get_index_of(one));
            own.flat_map(|at| &split[at]).filter_map(|part| all.get_index_of(part)).collect()
        };
        let taken = demands.iter().map(taken).collect();
        let components = all.into_iter().cloned().collect();
        Self { name, statistics, demands, parts, joins, values, components, taken }
    }

    /// The work of one query of a demand, read live.
    pub(crate) fn live(&self, demand: usize) -> f64 {
        let Demand { shape, share, .. } = self.demands[demand];
        let join =
            |join: &Join| self.statistics.joins.get(&join.alias).copied().unwrap_or_default();
        scanning(self.statistics.rows as f64 * share, shape.joins.iter().map(join))
    }

    pub(crate) fn appraise(&self, existing: &Existing) -> Appraisal {
        let Existing { contents, is_zone_bound, size, .. } = existing;
        self.appraisal(contents.clone(), *is_zone_bound, *size, 0..self.demands.len())
    }

    /// The datasets that might be built within `budget`, given those of this source that `exist`.
    /// The more general come first, to be taken where nothing else tells them apart.
    pub(crate) fn candidates(
        &self,
        exist: &[&Existing],
        budget: u64,
    ) -> impl Iterator<Item = Appraisal> {
        let known: Vec<_> = (exist.iter())
            .filter_map(|&existing| {
                let Contents { zone, grain, values, .. } = &existing.contents;
                let values = values.iter().map(|value| &value.holds).collect();
                Some((self.cuboid(*zone, Holding { grain: *grain, values })?, existing))
            })
            .collect();
        let events = self.statistics.rows;
        let groups = |cuboid: &Cuboid| {
            let columns = cuboid.values.iter().map(|value| self.values[value].column);
            let estimate = self.statistics.sample.groups(cuboid.grain, columns, events);
            // What was built or tried corrects a low estimate.
            let within = known.iter().filter(|(other, _)| cuboid.contains(other));
            let rows = within.fold(estimate, |rows, (_, other)| rows.max(other.size.rows as f64));
            // A rollup that does not halve the events is hardly quicker to read than they are.
            (rows <= events as f64 / 2.0).then_some(rows)
        };
        // Tables are partitioned by month or, if their buckets are that long, by year.
        let [months, years] = [Grain::Month, Grain::Year]
            .map(|period| self.statistics.sample.groups(Some(period), [], events));
        let layout = move |cuboid: &Cuboid, rows| Layout {
            rows,
            files: if cuboid.grain < Some(Grain::Month) { months } else { years },
        };
        let bytes = |cuboid: &Cuboid| {
            let bytes = self.bytes(cuboid, layout(cuboid, events as f64));
            (bytes <= budget as f64).then_some(bytes)
        };

        let [rollups, sets] = self.seeds();
        let mut found = candidates(rollups, groups);
        found.extend(candidates(sets, bytes).into_iter().map(|(set, _)| (set, events as f64)));
        found.sort_by_key(|(cuboid, _)| (cuboid.grain, std::cmp::Reverse(cuboid.values.len())));
        found.into_iter().filter_map(move |(cuboid, rows)| {
            let mut candidate = self.candidate(&cuboid, layout(&cuboid, rows));
            for (_, other) in known.iter().filter(|(other, _)| cuboid.contains(other)) {
                if other.standing == Standing::Outgrown {
                    candidate.size.bytes = candidate.size.bytes.max(other.size.bytes);
                }
            }
            let is_known = |other: &&Existing| {
                other.standing != Standing::Outgrown && other.contents == candidate.contents
            };
            (candidate.size.bytes <= budget && !exist.iter().any(is_known)).then_some(candidate)
        })
    }

    /// The seeds of rollups, and those of dimension sets.
    fn seeds(&self) -> [Seeds; 2] {
        let mut seeds = [Seeds::default(), Seeds::default()];
        for (at, demand) in self.demands.iter().enumerate() {
            let Holdings { rollup, by_keys, dimension_set } = Holdings::of(&demand.shape);
            let holdings = [rollup, by_keys, dimension_set].into_iter().flatten();
            let cuboids = holdings.filter_map(|held| self.cuboid(demand.shape.axis.zone, held));
            for cuboid in cuboids.collect::<IndexSet<_>>() {
                let kind = usize::from(cuboid.grain.is_none());
                *seeds[kind].entry(cuboid).or_default() += demand.weight * self.live(at);
            }
        }
        seeds
    }

    fn cuboid(&self, zone: Zone, Holding { grain, values }: Holding<'_>) -> Option<Cuboid> {
        let values = values.into_iter().map(|value| self.values.get_index_of(value));
        Some(Cuboid { zone, grain, values: values.collect::<Option<_>>()? })
    }

    /// A rollup stores the components of every shape that its values serve: they add no rows.
    fn candidate(&self, cuboid: &Cuboid, layout: Layout) -> Appraisal {
        let mut names = Names::default();
        let value = |at| {
            let (&value, _) = self.values.get_index(at)?;
            Some(Stored { column: names.of_value(value, self.name), holds: value.clone() })
        };
        let mut contents = Contents {
            event_source: self.name.to_owned(),
            grain: cuboid.grain,
            zone: cuboid.zone,
            values: cuboid.values.iter().filter_map(value).collect(),
            components: Vec::new(),
        };
        let demands = self.parts.grouped_by(&contents, self.is_zone_bound(&contents));
        if cuboid.grain.is_some() {
            let store = |holds: &Aggregate| Stored {
                column: names.claim(holds.function.name()),
                holds: holds.clone(),
            };
            contents.components = self.components_for(&demands).map(store).collect();
        }
        let stored = contents.components.iter().map(|stored| layout.component(&stored.holds));
        let bytes = self.bytes(cuboid, layout) + stored.sum::<f64>();
        let size = Size { rows: layout.rows.round() as u64, bytes: bytes.ceil() as u64 };
        let is_zone_bound = self.is_zone_bound(&contents);
        self.appraisal(contents, is_zone_bound, size, demands)
    }

    fn components_for(&self, demands: &[usize]) -> impl Iterator<Item = &Aggregate> {
        let mut weights = BTreeMap::<usize, f64>::new();
        for &demand in demands {
            for &component in &self.taken[demand] {
                *weights.entry(component).or_default() += self.demands[demand].weight;
            }
        }
        let mut kept = Vec::from_iter(weights);
        kept.sort_by(|a, b| b.1.total_cmp(&a.1));
        kept.truncate(MAX_COMPONENTS);
        kept.sort_by_key(|(component, _)| *component);
        kept.into_iter().map(|(component, _)| &self.components[component])
    }

    fn appraisal(
        &self,
        contents: Contents,
        is_zone_bound: bool,
        size: Size,
        demands: impl IntoIterator<Item = usize>,
    ) -> Appraisal {
        let rows = size.rows as f64;
        let cost = |(demand, joins): (usize, Vec<usize>)| {
            let joins = joins.into_iter().map(|join| self.joins[join]);
            (demand, scanning(rows * self.demands[demand].share, joins))
        };
        let served = self.parts.served_by(&contents, is_zone_bound, demands);
        let joins = self.joins_to_build(&contents);
        Appraisal {
            contents,
            size,
            costs: served.into_iter().map(cost).collect(),
            building: self.statistics.building(rows, &joins),
            refreshing: self.statistics.refreshing(rows, &joins),
        }
    }

    fn joins_to_build(&self, contents: &Contents) -> Vec<JoinStatistics> {
        let (mut read, mut made) = (Vec::from_iter(held(contents)), IndexSet::new());
        while let Some(value) = read.pop() {
            let joins =
                columns(value).filter_map(|column| self.parts.joins.get_full(alias_of(column)?));
            for (at, _, join) in joins {
                if made.insert(at) {
                    read.extend(&join.key);
                }
            }
        }
        made.into_iter().map(|at| self.joins[at]).collect()
    }

    fn is_zone_bound(&self, contents: &Contents) -> bool {
        let bound = &self.statistics.zone_bound;
        !bound.is_empty() && held(contents).flat_map(Expr::nodes).any(|node| bound.contains(node))
    }

    /// The bytes of a cuboid's time and values.
    fn bytes(&self, cuboid: &Cuboid, layout: Layout) -> f64 {
        let value = |at: usize| {
            let Measured { column, distinct } = self.values[at];
            layout.values(distinct, self.statistics.sample.width(column))
        };
        // A rollup's few buckets come in runs, which take no room to speak of.
        let times = if cuboid.grain.is_some() { 1.0 } else { layout.rows };
        layout.values(times, 8.0) + cuboid.values.iter().map(value).sum::<f64>()
    }
}

/// The values of `contents`, and what its components are of.
fn held(contents: &Contents) -> impl Iterator<Item = &Expr> {
    let components = contents.components.iter().map(|stored| &stored.holds);
    let operands = components.flat_map(|component| component.args.iter().chain(&component.filter));
    contents.values.iter().map(|stored| &stored.holds).chain(operands)
}
