//! What is proposed where nothing exists.

use noctua_lattice::{Demand, Standing, wanted};
use noctua_selection::{Fit, TimeUse};
use noctua_sql::Grain;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::shop::{SALES, Shop, asks, brief, counts, expr};

const NOTHING: [&str; 0] = [];

#[test]
fn a_repeated_shape_gets_a_rollup_with_its_size_and_saving() {
    let demand = asks(20.0, Some(Grain::Day), &["sales.channel"], &["AVG(sales.amount)"]);
    let [proposal] = &Shop::new().propose(&[demand])[..] else { panic!("not one proposal") };
    assert_eq!(brief(&proposal.contents), "day: channel");
    let stored = proposal.contents.components.iter().map(|it| it.holds.function.name());
    assert_eq!(Vec::from_iter(stored), ["count", "sum"]);
    assert!(proposal.size.rows.abs_diff(365 * 3) < 10, "{:?}", proposal.size);
    assert_eq!((proposal.serves.as_slice(), proposal.work), (&[0][..], 20.0 * SALES as f64));
    assert!(proposal.saving / proposal.work > 0.99 && proposal.upkeep > SALES as f64);
}

#[test]
fn what_would_not_repay_its_build_or_its_refreshes_is_not_proposed() {
    let mut shop = Shop::new();
    assert_eq!(shop.briefs(&[counts(1.0, &["sales.channel"])]), NOTHING);
    let one_week = Demand { share: 0.02, ..counts(20.0, &["sales.channel"]) };
    assert_eq!(shop.briefs(&[one_week]), NOTHING);
    assert_eq!(shop.briefs(&[counts(1e6, &["sales.receipt"])]), NOTHING);
    shop.statistics.churn = 30.0;
    assert_eq!(shop.briefs(&[counts(20.0, &["sales.channel"])]), NOTHING);
    shop.statistics.churn = 0.0;
    shop.statistics.rows = 6_000;
    assert_eq!(shop.briefs(&[counts(1e6, &["sales.channel"])]), NOTHING);
}

#[test]
fn shapes_too_rare_alone_share_their_union_across_grains() {
    let demands = [
        asks(0.6, Some(Grain::Week), &["sales.channel"], &["COUNT(*)"]),
        asks(0.6, Some(Grain::Month), &["sales.store"], &["SUM(sales.amount)"]),
        asks(0.6, None, &[], &["MAX(sales.amount)"]),
    ];
    let proposals = Shop::new().propose(&demands);
    assert_eq!(proposals.len(), 1);
    assert_eq!(brief(&proposals[0].contents), "day: channel store");
    assert_eq!(proposals[0].serves, [0, 1, 2]);
}

#[test]
fn correlated_dimensions_share_a_rollup_and_independent_ones_do_not() {
    let shop = Shop::new();
    let correlated =
        ["sales.store", "store.city", "store.country"].map(|by| counts(9_000.0, &[by]));
    let [proposal] = &shop.propose(&correlated)[..] else { panic!("not one proposal") };
    assert_eq!(brief(&proposal.contents), "month: store store__city store__country");
    assert!(proposal.size.rows.abs_diff(12 * 200) < 100, "{:?}", proposal.size);

    let independent = ["sales.store", "sales.product", "sales.clerk"];
    assert_eq!(shop.propose(&independent.map(|by| counts(9_000.0, &[by]))).len(), 3);
}

#[test]
fn a_key_is_held_where_the_dimension_source_changes_often() {
    let (mut shop, demands) = (Shop::new(), [counts(10_000.0, &["city.climate"])]);
    assert_eq!(shop.briefs(&demands), ["day: city__climate"]);
    shop.statistics.joins.get_mut("city").unwrap().changes = 200.0;
    assert_eq!(shop.briefs(&demands), ["month: store"]);
}

#[test]
fn a_distinct_count_is_served_by_holding_what_is_counted() {
    let demand =
        asks(20.0, Some(Grain::Month), &["sales.channel"], &["COUNT(DISTINCT sales.clerk)"]);
    assert_eq!(Shop::new().briefs(&[demand]), ["month: channel clerk"]);
}

#[test]
fn shapes_that_need_events_get_a_dimension_set_if_that_saves_a_join() {
    let median = |by| asks(20.0, None, &[by], &["MEDIAN(sales.amount)"]);
    let mut rows = asks(20.0, None, &["store.country", "sales.clerk"], &[]);
    (rows.shape.aggregates, rows.shape.time) = (None, TimeUse::Exact);
    let shop = Shop::new();
    assert_eq!(
        shop.briefs(&[median("store.city"), rows]),
        ["events: amount clerk store__city store__country"]
    );
    assert_eq!(shop.briefs(&[median("sales.channel")]), NOTHING);
}

#[test]
fn a_tight_budget_goes_to_what_is_asked_most() {
    let daily = |weight, by| asks(weight, Some(Grain::Day), &[by], &["COUNT(*)"]);
    let mut shop = Shop::new();
    shop.budget = shop.propose(&[daily(50.0, "sales.product")])[0].size.bytes * 5 / 4;
    let briefs = |a, b| shop.briefs(&[daily(a, "sales.product"), daily(b, "sales.clerk")]);
    assert_eq!(briefs(100.0, 50.0), ["day: product"]);
    assert_eq!(briefs(50.0, 100.0), ["day: clerk"]);
    shop.budget = 0;
    assert_eq!(shop.briefs(&[daily(50.0, "sales.product")]), NOTHING);
}

#[test]
fn a_rollup_serves_another_zone_only_where_the_selector_would_let_it() {
    let mut shop = Shop::new();
    shop.adopt(&[counts(20.0, &["sales.channel"])], Standing::Declared);
    let in_tokyo = |mut demand: Demand| {
        demand.shape.axis.zone = "Asia/Tokyo".parse().unwrap();
        [demand]
    };
    let timeless = in_tokyo(asks(20.0, None, &["sales.channel"], &["COUNT(*)"]));
    assert_eq!(shop.briefs(&timeless), NOTHING);
    let monthly = shop.propose(&in_tokyo(counts(20.0, &["sales.channel"])));
    assert_eq!(monthly[0].contents.zone.to_string(), "Asia/Tokyo");
    shop.existing[0].is_zone_bound = true;
    assert_eq!(shop.propose(&timeless).len(), 1);
}

#[test]
fn keys_and_aggregated_columns_are_sampled_too_and_the_heaviest_come_first() {
    let demands =
        [asks(1.0, None, &["city.climate"], &["SUM(sales.amount)"]), counts(9.0, &["sales.clerk"])];
    let expected = ["sales.clerk", "city.climate", "sales.store", "sales.amount"].map(expr);
    assert_eq!(wanted(&demands), Vec::from_iter(&expected));
}

/// The crate asks `Fit` about a shape's parts. It must come to what `Fit` says of the whole.
#[test]
fn a_shape_counts_as_served_exactly_if_the_selector_would_serve_it() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let mut random = || {
        let values = ["sales.store", "store.city", "city.climate", "sales.channel"];
        let aggregates = [
            "COUNT(*)",
            "AVG(sales.amount)",
            "COUNT(DISTINCT store.city)",
            "MIN(sales.channel)",
            "COUNT(*) FILTER (WHERE sales.channel = 1)",
        ];
        let grain = *[None, Some(Grain::Week), Some(Grain::Month)].choose(&mut rng).unwrap();
        let how_many = rng.random_range(0..3);
        let by: Vec<_> = values.choose_multiple(&mut rng, how_many).copied().collect();
        asks(50.0, grain, &by, &[aggregates.choose(&mut rng).unwrap()])
    };
    let (mut served, mut refused) = (0, 0);
    for _ in 0..12 {
        let mut shop = Shop::new();
        shop.adopt(&[random(), random()], Standing::Automatic);
        shop.existing.truncate(1);
        // It takes the whole budget, and no candidate fits in that.
        (shop.existing[0].size.bytes, shop.budget) = (1, 1);

        let demands: Vec<_> = (0..60).map(|_| random()).collect();
        let fits =
            |at: &usize| Fit::new(&demands[*at].shape.need(), &shop.existing[0].contents).is_ok();
        let expected: Vec<_> = (0..demands.len()).filter(fits).collect();
        let found: Vec<_> = shop.propose(&demands).into_iter().flat_map(|it| it.serves).collect();
        assert_eq!(found, expected);
        (served, refused) = (served + found.len(), refused + demands.len() - found.len());
    }
    assert!(served > 50 && refused > 50, "{served} served, {refused} refused");
}
