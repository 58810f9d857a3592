//! Which of the lattice's nodes are worth a look.
//!
//! With 200 dimensions there are 2^200 at each grain. Only a union of the workload's own shapes can
//! be best, and even those are too many. So the heaviest shapes are taken as they are, in pairs,
//! and as the starts of chains. A chain takes in one shape after another: whichever brings the most
//! work for the least measured growth.

use std::collections::HashSet;

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use noctua_sql::Grain;

use crate::cuboid::Cuboid;

/// How many of the heaviest seeds are candidates as they are.
const SEEDS: usize = 2048;
/// How many of them are also tried at finer grains, and start a chain.
const CHAINS: usize = 256;
/// How many of them are tried in every pair.
const PAIRED: usize = 24;
/// The most links in a chain.
const LINKS: usize = 8;
/// How many unions are measured for each link.
const TRIES: usize = 3;

/// Cuboids of one kind, each with the work of the queries that ask for just that.
pub(crate) type Seeds = IndexMap<Cuboid, f64, FixedState>;

/// Candidates from `seeds`, each with its `bulk`: its rows, or its bytes. That gives none for a
/// cuboid which is too large to be of use, as all that contain it then are.
pub(crate) fn candidates(
    mut seeds: Seeds,
    bulk: impl FnMut(&Cuboid) -> Option<f64>,
) -> Vec<(Cuboid, f64)> {
    seeds.sort_by(|_, a, _, b| b.total_cmp(a));
    let mut search = Search { bulk, measured: IndexMap::default(), grown: HashSet::default() };
    let usable: Vec<_> = seeds.keys().take(SEEDS).filter(|s| search.measure(s).is_some()).collect();

    for (at, seed) in usable.iter().enumerate().take(PAIRED) {
        for pair in usable[..at].iter().filter_map(|other| seed.union(other)) {
            search.measure(&pair);
        }
    }
    for &seed in usable.iter().take(CHAINS) {
        search.chain(*seed, &seeds);
    }
    let all = |union: Cuboid, seed: &&Cuboid| union.union(seed).unwrap_or(union);
    let everything = usable.first().map(|&&first| usable.iter().fold(first, all));
    for cuboid in usable.iter().take(CHAINS).copied().chain(&everything) {
        for finer in [Grain::Year, Grain::Month, Grain::Day] {
            search.measure(&Cuboid { grain: cuboid.grain.map(|own| own.meet(finer)), ..*cuboid });
        }
    }
    search.measured.into_iter().filter_map(|(cuboid, bulk)| Some((cuboid, bulk?))).collect()
}

struct Search<F> {
    bulk: F,
    measured: IndexMap<Cuboid, Option<f64>, FixedState>,
    /// Where chains have passed. One that comes here would go on as the earlier did.
    grown: HashSet<Cuboid>,
}

impl<F: FnMut(&Cuboid) -> Option<f64>> Search<F> {
    fn measure(&mut self, cuboid: &Cuboid) -> Option<f64> {
        *self.measured.entry(*cuboid).or_insert_with(|| (self.bulk)(cuboid))
    }

    fn chain(&mut self, start: Cuboid, seeds: &Seeds) {
        let mut end = start;
        for _ in 0..LINKS {
            if !self.grown.insert(end) {
                return;
            }
            let rate = |(union, work): (Cuboid, f64)| Some((union, work / self.measure(&union)?));
            let rated = nearest(&end, seeds).into_iter().filter_map(rate);
            let Some((next, _)) = rated.max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
            end = next;
        }
    }
}

/// The unions of `cuboid` with a seed that bring the most work for what they add.
fn nearest(cuboid: &Cuboid, seeds: &Seeds) -> Vec<(Cuboid, f64)> {
    let held = cuboid.values.len();
    let steps = |union: &Cuboid| union.values.len() - held + u32::from(union.grain != cuboid.grain);
    let (mut unions, mut least) = (Seeds::default(), u32::MAX);
    for (seed, work) in seeds {
        let Some(union) = cuboid.union(seed).filter(|union| union != cuboid) else { continue };
        // Seeds come heaviest first, so one that is also further off than an earlier is no match for it.
        least = least.min(steps(&union));
        if steps(&union) == least {
            *unions.entry(union).or_default() += work;
        }
    }
    // Each step multiplies the rows, by what only measuring will tell.
    let promise = |union: &Cuboid, work: &f64| work / 4_f64.powf(steps(union).into());
    let mut ranked: Vec<_> = unions.into_iter().map(|it| (promise(&it.0, &it.1), it)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().take(TRIES).map(|(_, union)| union).collect()
}
