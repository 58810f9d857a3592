//! From a workload to the datasets that should exist.

use std::collections::BTreeMap;

use noctua_selection::{Contents, Shape};

use crate::{
    Statistics,
    choice::{Problem, View},
    source::{Appraisal, Source},
};

/// The most automatic datasets. Each takes at least this fraction of the budget.
const MAX_DATASETS: u64 = 100;

/// A dataset that is built already counts for this much more of its benefit. Only a clearly better
/// one takes its place, so a workload that wobbles changes nothing.
const LOYALTY: f64 = 0.25;

/// Scans of one shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Demand {
    /// What they ask for.
    pub shape: Shape,
    /// How many are expected within the horizon.
    pub weight: f64,
    /// The share of the source's events that one reads, on average.
    pub share: f64,
}

/// How large a dataset is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// Its rows.
    pub rows: u64,
    /// The bytes of its data files.
    pub bytes: u64,
}

/// A dataset that has been built, or tried.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Existing {
    /// What it holds.
    pub contents: Contents,
    /// Whether it serves only queries in its own zone.
    pub is_zone_bound: bool,
    /// As measured.
    pub size: Size,
    /// What may become of it.
    pub standing: Standing,
}

/// How an [`Existing`] dataset bears on a proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The model declares it. It stays, and takes nothing of the budget.
    Declared,
    /// It was proposed before, and may be again at no cost to build.
    Automatic,
    /// Its build was stopped. It is at least this size, as is any that holds as much.
    Outgrown,
    /// It is gone, and is not to be proposed.
    Barred,
}

/// A dataset that should exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    /// What it holds.
    pub contents: Contents,
    /// Its place among the existing datasets, if it is one.
    pub existing: Option<usize>,
    /// Measured if it exists, and else estimated.
    pub size: Size,
    /// The places of the demands that it serves more cheaply than any other dataset would.
    pub serves: Vec<usize>,
    /// The work that they take with only the declared datasets.
    pub work: f64,
    /// How much of that work it saves.
    pub saving: f64,
    /// The work of refreshing it through the horizon, and of building it if it is new.
    pub upkeep: f64,
}

/// The automatic datasets that save `demands` the most work within `budget` bytes, the best first.
/// An event source with no `statistics` gets none.
pub fn propose(
    demands: &[Demand],
    statistics: &BTreeMap<String, Statistics>,
    existing: &[Existing],
    budget: u64,
) -> Vec<Proposal> {
    let costs = vec![0.0; demands.len()];
    let mut market = Market { demands, budget, costs, views: Vec::new(), offers: Vec::new() };
    for (name, statistics) in statistics {
        market.add_source(name, statistics, existing);
    }
    let Market { costs, views, mut offers, .. } = market;
    let chosen = Problem::new(&views, demands.len(), budget).solve();

    let mut servers = vec![None; demands.len()];
    for &view in &chosen {
        for &(demand, saving) in &views[view].savings {
            if servers[demand].is_none_or(|(_, best)| saving > best) {
                servers[demand] = Some((view, saving));
            }
        }
    }
    for (demand, server) in servers.into_iter().enumerate() {
        let Some((view, saving)) = server else { continue };
        offers[view].serves.push(demand);
        offers[view].work += demands[demand].weight * costs[demand];
        offers[view].saving += saving;
    }
    let mut proposals: Vec<_> = chosen.into_iter().map(|view| offers[view].clone()).collect();
    proposals.sort_by(|a, b| b.saving.total_cmp(&a.saving));
    proposals
}

/// All that competes for the budget.
struct Market<'a> {
    demands: &'a [Demand],
    budget: u64,
    /// For each demand, the work of one query with only the declared datasets.
    costs: Vec<f64>,
    views: Vec<View>,
    /// For each view, the proposal that it would be.
    offers: Vec<Proposal>,
}

impl Market<'_> {
    fn add_source(&mut self, name: &str, statistics: &Statistics, existing: &[Existing]) {
        let demands = self.demands;
        let is_asked =
            |at: &usize| demands[*at].shape.event_source == name && demands[*at].weight > 0.0;
        let places: Vec<_> = (0..demands.len()).filter(is_asked).collect();
        let source = Source::new(name, statistics, places.iter().map(|&at| &demands[at]).collect());
        let own = || existing.iter().enumerate().filter(|(_, e)| e.contents.event_source == name);

        places.iter().enumerate().for_each(|(demand, &at)| self.costs[at] = source.live(demand));
        for (_, declared) in own().filter(|(_, e)| e.standing == Standing::Declared) {
            for (demand, cost) in source.appraise(declared).costs {
                self.costs[places[demand]] = self.costs[places[demand]].min(cost);
            }
        }
        for (at, automatic) in own().filter(|(_, e)| e.standing == Standing::Automatic) {
            self.offer(source.appraise(automatic), Some(at), &places);
        }
        let own: Vec<_> = own().map(|(_, existing)| existing).collect();
        for candidate in source.candidates(&own, self.budget) {
            self.offer(candidate, None, &places);
        }
    }

    /// `places` has the place in the workload of each demand that the appraisal numbers.
    fn offer(&mut self, appraisal: Appraisal, existing: Option<usize>, places: &[usize]) {
        let Appraisal { contents, size, costs, building, refreshing } = appraisal;
        let saving = |(demand, cost): (usize, f64)| {
            let at = places[demand];
            (cost < self.costs[at]).then(|| (at, self.demands[at].weight * (self.costs[at] - cost)))
        };
        let upkeep = if existing.is_some() { refreshing } else { building + refreshing };
        let mut view = View {
            size: size.bytes.max(self.budget.div_ceil(MAX_DATASETS)).max(1),
            upkeep,
            savings: costs.into_iter().filter_map(saving).collect(),
        };
        if existing.is_some() {
            view.upkeep -= LOYALTY * view.benefit();
        }
        if view.benefit() > view.upkeep {
            self.views.push(view);
            let serves = Vec::new();
            self.offers.push(Proposal {
                contents,
                existing,
                size,
                serves,
                work: 0.0,
                saving: 0.0,
                upkeep,
            });
        }
    }
}
