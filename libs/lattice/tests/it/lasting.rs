//! What is proposed given what exists.

use noctua_lattice::{Demand, Standing};
use noctua_sql::Grain;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::shop::{Shop, asks, counts};

fn rivals(product: f64, clerk: f64) -> [Demand; 2] {
    let daily = |weight, by| asks(weight, Some(Grain::Day), &[by], &["COUNT(*)"]);
    [daily(product, "sales.product"), daily(clerk, "sales.clerk")]
}

/// A shop with room for one of the rivals' rollups.
fn cramped() -> Shop {
    let mut shop = Shop::new();
    shop.budget = shop.propose(&rivals(50.0, 0.0))[0].size.bytes * 5 / 4;
    shop
}

#[test]
fn a_declared_dataset_is_not_proposed_again_and_takes_none_of_the_budget() {
    let mut shop = cramped();
    shop.adopt(&rivals(50.0, 0.0), Standing::Declared);
    assert_eq!(shop.briefs(&rivals(5_000.0, 50.0)), ["day: clerk"]);
}

#[test]
fn a_built_dataset_is_kept_for_queries_too_few_to_have_built_it() {
    let mut shop = Shop::new();
    shop.adopt(&[counts(20.0, &["sales.channel"])], Standing::Automatic);
    let proposals = shop.propose(&[counts(0.5, &["sales.channel"])]);
    assert_eq!(Vec::from_iter(proposals.iter().map(|it| it.existing)), [Some(0)]);
    assert!(shop.propose(&[]).is_empty());
}

#[test]
fn a_wobble_changes_nothing_and_a_shift_does() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let (mut shop, forgetful) = (cramped(), cramped());
    shop.adopt(&rivals(10_000.0, 9_000.0), Standing::Automatic);
    let mut would_flap = false;
    for _ in 0..20 {
        let wobbled = rivals(rng.random_range(9e3..11e3), rng.random_range(9e3..11e3));
        assert_eq!(shop.propose(&wobbled)[0].existing, Some(0));
        would_flap |= forgetful.briefs(&wobbled) == ["day: clerk"];
    }
    assert!(would_flap);
    assert_eq!(shop.briefs(&rivals(10_000.0, 15_000.0)), ["day: clerk"]);
}

#[test]
fn a_dataset_that_grew_past_the_budget_is_dropped_and_not_proposed_anew() {
    for standing in [Standing::Automatic, Standing::Outgrown] {
        let mut shop = cramped();
        shop.adopt(&rivals(50.0, 0.0), standing);
        shop.existing[0].size.bytes = shop.budget + 1;
        assert_eq!(shop.briefs(&rivals(5_000.0, 50.0)), ["day: clerk"], "{standing:?}");
    }
}

#[test]
fn an_outgrown_dataset_is_tried_again_once_there_is_room() {
    let mut shop = cramped();
    shop.adopt(&rivals(50.0, 0.0), Standing::Outgrown);
    shop.existing[0].size.bytes = shop.budget * 2;
    shop.budget *= 3;
    let proposals = shop.propose(&rivals(50.0, 0.0));
    assert_eq!((proposals[0].existing, proposals[0].size), (None, shop.existing[0].size));
}

#[test]
fn a_barred_dataset_is_not_proposed() {
    let mut shop = Shop::new();
    shop.adopt(&rivals(50.0, 0.0), Standing::Barred);
    assert!(shop.propose(&rivals(50.0, 0.0)).is_empty());
}

#[test]
fn the_order_of_the_workload_does_not_change_a_dataset() {
    let mut demands = [
        asks(5.0, None, &["sales.channel"], &["SUM(sales.amount)"]),
        asks(5.0, None, &["store.country"], &["COUNT(*)"]),
    ];
    let shop = Shop::new();
    let forwards = shop.propose(&demands);
    demands.reverse();
    assert_eq!(shop.propose(&demands)[0].contents, forwards[0].contents);
}
