//! A year of sales, the shapes of queries on them, and proposals in brief.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use noctua_lattice::{
    Demand, Existing, JoinStatistics, Proposal, Sample, Standing, Statistics, propose,
};
use noctua_selection::{Contents, Fit, Join, Shape, TimeUse};
use noctua_sql::ast::{Expr, ExprKind};
use noctua_sql::{Grain, Type, parse_expr};
use noctua_time::{Axis, Moment, TimeSet, Zone};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(crate) const SALES: u64 = 10_000_000;
pub(crate) const AMPLE: u64 = 1 << 30;
const AXIS: Axis = Axis { ty: Type::Instant, zone: Zone::UTC };

/// A store has one city, and a city one country. Every sale has a receipt of its own.
const COLUMNS: [&str; 10] = [
    "sales.receipt",
    "sales.store",
    "store.city",
    "store.country",
    "store.city_id",
    "city.climate",
    "sales.channel",
    "sales.product",
    "sales.clerk",
    "sales.amount",
];

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let mut rng = ChaCha8Rng::seed_from_u64(6);
    let mut sale = |receipt: u32| {
        let [store, channel, product, clerk, amount] =
            [200, 3, 150, 120, 5_000].map(|values| rng.random_range(0..values));
        let city = store / 4;
        [receipt, store, city, city / 10, city, city % 3, channel, product, clerk, amount]
    };
    let sales: Vec<_> = (0..6_000).map(&mut sale).collect();
    let times = sales.iter().map(|_| Some(Moment::of_day(rng.random_range(0..365))));
    let mut sample = Sample::new(AXIS, times);
    for (at, column) in COLUMNS.into_iter().enumerate() {
        sample.insert(expr(column), sales.iter().map(|sale| sale[at].to_le_bytes()));
    }
    sample
});

pub(crate) fn expr(text: &str) -> Expr {
    parse_expr(text).unwrap()
}

/// `weight` queries for these aggregates by these values.
pub(crate) fn asks(weight: f64, time: Option<Grain>, by: &[&str], aggregates: &[&str]) -> Demand {
    let aggregate = |text: &&str| match expr(text).kind {
        ExprKind::Aggregate(aggregate) => *aggregate,
        other => panic!("{other:?} is no aggregate"),
    };
    let reads = |alias: &str| by.iter().chain(aggregates).any(|text| text.contains(alias));
    let join =
        |alias: &str, key| Join { alias: alias.into(), key: vec![expr(key)], versioned: false };
    let joins = [
        (reads("store.") || reads("city.")).then(|| join("store", "sales.store")),
        reads("city.").then(|| join("city", "store.city_id")),
    ];
    let shape = Shape {
        event_source: "sales".to_owned(),
        axis: AXIS,
        time: time.map_or(TimeUse::Unused, TimeUse::Buckets),
        dimensions: by.iter().map(|text| expr(text)).collect(),
        filters: Vec::new(),
        aggregates: Some(aggregates.iter().map(aggregate).collect()),
        joins: joins.into_iter().flatten().collect(),
    };
    Demand { shape, weight, share: 1.0 }
}

/// `weight` queries for a count, by month and by these values.
pub(crate) fn counts(weight: f64, by: &[&str]) -> Demand {
    asks(weight, Some(Grain::Month), by, &["COUNT(*)"])
}

pub(crate) struct Shop {
    pub(crate) statistics: Statistics,
    pub(crate) existing: Vec<Existing>,
    pub(crate) budget: u64,
}

impl Shop {
    pub(crate) fn new() -> Self {
        let join = |alias: &str, rows| (alias.to_owned(), JoinStatistics { rows, changes: 0.0 });
        let statistics = Statistics {
            rows: SALES,
            extent: TimeSet::between(Moment::of_day(0), Moment::of_day(365)),
            churn: 0.03,
            joins: HashMap::from([join("store", 200), join("city", 50)]),
            zone_bound: HashSet::new(),
            sample: SAMPLE.clone(),
        };
        Self { statistics, existing: Vec::new(), budget: AMPLE }
    }

    /// Proposes, and holds every proposal to the budget and to the selector's rule on whole shapes.
    pub(crate) fn propose(&self, demands: &[Demand]) -> Vec<Proposal> {
        let statistics = BTreeMap::from([("sales".to_owned(), self.statistics.clone())]);
        let proposals = propose(demands, &statistics, &self.existing, self.budget);
        assert!(proposals.iter().map(|it| it.size.bytes).sum::<u64>() <= self.budget);
        for proposal in &proposals {
            for &served in &proposal.serves {
                Fit::new(&demands[served].shape.need(), &proposal.contents).unwrap();
            }
        }
        proposals
    }

    pub(crate) fn briefs(&self, demands: &[Demand]) -> Vec<String> {
        self.propose(demands).iter().map(|proposal| brief(&proposal.contents)).collect()
    }

    /// Takes what is proposed for `demands` to be all that exists.
    pub(crate) fn adopt(&mut self, demands: &[Demand], standing: Standing) {
        let built = |Proposal { contents, size, .. }| Existing {
            contents,
            is_zone_bound: false,
            size,
            standing,
        };
        self.existing = self.propose(demands).into_iter().map(built).collect();
    }
}

/// As in `month: channel store__city`.
pub(crate) fn brief(contents: &Contents) -> String {
    let values: Vec<_> = contents.values.iter().map(|value| value.column.as_str()).collect();
    format!("{}: {}", contents.grain.map_or("events", Grain::name), values.join(" "))
}
