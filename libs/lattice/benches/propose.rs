//! Proposes datasets for 1,000,000 queries of 10,000 shapes, on a source with 200 dimensions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::process::ExitCode;
use std::time::Instant;

use cpu_time::ProcessTime;
use noctua_lattice::{Demand, JoinStatistics, Sample, Statistics, propose};
use noctua_selection::{Join, Shape, TimeUse};
use noctua_sql::ast::{Aggregate, Expr};
use noctua_sql::{AggregateFunction, Grain, Type};
use noctua_time::{Axis, Moment, TimeSet, Zone};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const QUERIES: usize = 1_000_000;
const SHAPES: usize = 10_000;
const DIMENSIONS: usize = 200;
const MEASURES: usize = 12;
/// Dimensions come in families, each a hierarchy. Every other family is a joined entity's.
const FAMILY: usize = 10;
const ROWS: u64 = 1_000_000_000;
const DAYS: i32 = 730;
const BUDGET: u64 = 10 << 30;
const AXIS: Axis = Axis { ty: Type::Instant, zone: Zone::UTC };

/// A number under `count`, of which the first are by far the likeliest.
fn skewed(rng: &mut ChaCha8Rng, count: usize) -> usize {
    ((count + 1) as f64).powf(rng.random()) as usize - 1
}

fn join_of(dimension: usize) -> Option<Join> {
    let family = dimension % (DIMENSIONS / FAMILY);
    let is_key = dimension / (DIMENSIONS / FAMILY) == FAMILY - 1;
    (family % 2 == 1 && !is_key).then(|| Join {
        alias: format!("entity{family}"),
        key: vec![value(DIMENSIONS - DIMENSIONS / FAMILY + family)],
        versioned: false,
    })
}

fn value(dimension: usize) -> Expr {
    let table = join_of(dimension).map_or("events".to_owned(), |join| join.alias);
    Expr::qualified(&table, &format!("d{dimension}"))
}

fn measure(number: usize) -> Expr {
    Expr::qualified("events", &format!("m{number}"))
}

fn shape(rng: &mut ChaCha8Rng) -> Shape {
    use AggregateFunction::{Avg, Count, Max, Median, Sum};
    let mut some = |most: usize, of: usize| {
        let mut all: Vec<_> = (0..rng.random_range(1..=most)).map(|_| skewed(rng, of)).collect();
        all.sort_unstable();
        all.dedup();
        all
    };
    let (dimensions, measures) = (some(5, DIMENSIONS), some(3, MEASURES));
    let mut joins: Vec<_> = dimensions.iter().filter_map(|&at| join_of(at)).collect();
    joins.sort_by(|a, b| a.alias.cmp(&b.alias));
    joins.dedup();
    let mut aggregate = |at: usize| {
        let function =
            if rng.random_ratio(1, 50) { Median } else { [Sum, Count, Avg, Max][at % 4] };
        Aggregate::of(function, vec![measure(at)])
    };
    let aggregates = Some(measures.into_iter().map(&mut aggregate).collect());
    let grain = [Grain::Hour, Grain::Day, Grain::Day, Grain::Week, Grain::Month, Grain::Year];
    Shape {
        event_source: "events".to_owned(),
        axis: AXIS,
        time: grain.choose(rng).map_or(TimeUse::Unused, |&grain| TimeUse::Buckets(grain)),
        dimensions: dimensions.into_iter().map(value).collect(),
        filters: Vec::new(),
        aggregates,
        joins,
    }
}

fn statistics(rng: &mut ChaCha8Rng) -> Statistics {
    let (start, end) = (Moment::of_day(0), Moment::of_day(DAYS));
    let times = (0..Sample::ROWS).map(|_| Some(Moment(rng.random_range(start.0..end.0))));
    let mut sample = Sample::new(AXIS, times);
    let mut draw = |of: usize| Vec::from_iter((0..Sample::ROWS).map(|_| rng.random_range(0..of)));
    for family in 0..DIMENSIONS / FAMILY {
        let keys = draw(3 << FAMILY);
        for level in 0..FAMILY {
            let cells = keys.iter().map(|key| (key >> (FAMILY - level)).to_le_bytes());
            sample.insert(value(level * DIMENSIONS / FAMILY + family), cells);
        }
    }
    for number in 0..MEASURES {
        sample.insert(measure(number), draw(100_000).into_iter().map(usize::to_le_bytes));
    }
    let join = |join: Join| (join.alias, JoinStatistics { rows: 3 << FAMILY, changes: 1.0 });
    Statistics {
        rows: ROWS,
        extent: TimeSet::between(start, end),
        churn: 0.015,
        joins: (0..DIMENSIONS).filter_map(join_of).map(join).collect(),
        zone_bound: HashSet::new(),
        sample,
    }
}

/// The process's most resident megabytes, where the system tells it.
fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kilobytes: u64 = line.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes * 1024 / 1_000_000)
}

fn main() -> ExitCode {
    let mut rng = ChaCha8Rng::seed_from_u64(6);
    let (mut shapes, mut seen) = (Vec::new(), HashSet::new());
    while shapes.len() < SHAPES {
        shapes.extend(Some(shape(&mut rng)).filter(|shape| seen.insert(shape.clone())));
    }
    let asked = |query| if query < SHAPES { query } else { skewed(&mut rng, SHAPES) };
    let history: Vec<_> = (0..QUERIES).map(asked).map(|at| &shapes[at]).collect();

    let (start, cpu) = (Instant::now(), ProcessTime::now());
    let mut weights = HashMap::<_, f64>::new();
    history.into_iter().for_each(|shape| *weights.entry(shape).or_default() += 1.0);
    let demand =
        |shape: &Shape| Demand { shape: shape.clone(), weight: weights[shape], share: 1.0 };
    let demands: Vec<_> = shapes.iter().map(demand).collect();
    let statistics = BTreeMap::from([("events".to_owned(), statistics(&mut rng))]);
    let proposals = propose(&demands, &statistics, &[], BUDGET);
    let (elapsed, cpu) = (start.elapsed(), cpu.elapsed());

    let served = proposals.iter().flat_map(|proposal| &proposal.serves);
    let queries: f64 = served.clone().map(|&at| demands[at].weight).sum();
    let live =
        |demand: &Demand| demand.weight * (1 + demand.shape.joins.len()) as f64 * ROWS as f64;
    let saving: f64 = proposals.iter().map(|proposal| proposal.saving).sum();
    let bytes: u64 = proposals.iter().map(|proposal| proposal.size.bytes).sum();
    println!("{QUERIES} queries of {SHAPES} shapes, {DIMENSIONS} dimensions, {ROWS} rows");
    println!(
        "{} datasets in {:.0}% of the budget serve {} shapes and {:.0}% of the queries, and save {:.0}% of the work",
        proposals.len(),
        100.0 * bytes as f64 / BUDGET as f64,
        served.count(),
        100.0 * queries / QUERIES as f64,
        100.0 * saving / demands.iter().map(live).sum::<f64>(),
    );
    let memory = peak_memory().map_or("unknown memory".to_owned(), |mb| format!("{mb} MB"));
    println!("{elapsed:.1?} elapsed, {cpu:.1?} of CPU, {memory} at the peak");
    if elapsed.as_secs() < 10 && peak_memory().is_none_or(|mb| mb < 1000) {
        return ExitCode::SUCCESS;
    }
    println!("missed: it should take under 10 s and 1 GB");
    ExitCode::FAILURE
}
