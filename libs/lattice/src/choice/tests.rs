use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

#[test]
fn the_example_of_harinarayan_rajaraman_and_ullman() {
    const NAMES: &str = "abcdefgh";
    const ROWS: [f64; 8] = [100.0, 50.0, 75.0, 20.0, 30.0, 40.0, 1.0, 10.0];
    const BELOW: [&str; 8] = ["bc", "de", "ef", "g", "gh", "h", "", ""];
    fn answers(view: usize, query: usize) -> bool {
        view == query || BELOW[view].chars().any(|name| answers(NAMES.find(name).unwrap(), query))
    }
    // The top view is always stored. With sizes of 1, the budget is a count, and benefit is plain.
    let view = |view| View {
        size: 1,
        upkeep: 0.0,
        savings: (0..8).filter(|&q| answers(view, q)).map(|q| (q, ROWS[0] - ROWS[view])).collect(),
    };
    let views: Vec<_> = (0..8).map(view).collect();
    let problem = Problem::new(&views, 8, 3);

    let mut so_far = Choice::of(&problem, []);
    let total_cost = |choice: &Choice| choice.best.iter().map(|saved| ROWS[0] - saved).sum::<f64>();
    assert_eq!(total_cost(&so_far), 800.0);
    let mut picks = Vec::new();
    for view in problem.greedy().chosen {
        picks.push((&NAMES[view..=view], so_far.gain(view)));
        so_far.add(view);
    }
    assert_eq!(picks, [("b", 250.0), ("f", 70.0), ("d", 60.0)]);
    assert_eq!(total_cost(&so_far), 420.0);
    assert_eq!(problem.solve(), so_far.chosen);
}

#[test]
fn a_swap_lets_in_the_large_view_that_a_small_one_crowded_out() {
    let views = [
        View { size: 1, upkeep: 0.0, savings: vec![(0, 2.0)] },
        View { size: 10, upkeep: 0.0, savings: vec![(1, 10.0)] },
    ];
    let problem = Problem::new(&views, 2, 10);
    assert_eq!(problem.greedy().chosen, [0]);
    assert_eq!(problem.solve(), [1]);
}

#[test]
fn a_view_that_does_not_repay_its_upkeep_is_left_out_of_any_budget() {
    let views = [
        View { size: 1, upkeep: 3.0, savings: vec![(0, 10.0)] },
        View { size: 5, upkeep: 3.0, savings: vec![(0, 9.0), (1, 9.0)] },
        View { size: 1, upkeep: 3.0, savings: vec![(2, 3.0)] },
    ];
    let problem = Problem::new(&views, 3, u64::MAX);
    assert_eq!(problem.greedy().chosen, [0, 1]);
    assert_eq!(problem.solve(), [1]);
}

/// The 16 groupings of four dimensions, as views and as queries, and a budget.
fn cube(seed: u64) -> (Vec<View>, u64) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let events = 10_f64.powf(rng.random_range(3.0..6.0));
    let cardinalities = [(); 4].map(|()| 10_f64.powf(rng.random_range(0.3..2.0)));
    let mut weight =
        || if rng.random_bool(0.3) { 0.0 } else { rng.random_range(1.0..5_f64).powi(3) };
    let weights = [(); 16].map(|()| weight());
    let upkeep = events * rng.random_range(0.0..4.0);
    let view = |view: usize| {
        let cells: f64 = (0..4).filter(|d| view >> d & 1 == 1).map(|d| cardinalities[d]).product();
        let rows = cells * (1.0 - (-events / cells).exp());
        let answered = (0..16).filter(|query| query & view == *query);
        let savings = answered.map(|query| (query, weights[query] * (events - rows))).collect();
        View { size: rows.ceil() as u64, upkeep: upkeep + rows, savings }
    };
    let views: Vec<_> = (0..16).map(view).collect();
    let all: u64 = views.iter().map(|view| view.size).sum();
    (views, (all as f64 * 10_f64.powf(rng.random_range(-2.5..0.0))) as u64)
}

/// The best value of every subset of `views` that fits.
fn exhaustive(views: &[View], room: u64, saved: [f64; 16]) -> f64 {
    let Some((first, rest)) = views.split_first() else { return saved.iter().sum() };
    let without = exhaustive(rest, room, saved);
    let Some(room) = room.checked_sub(first.size) else { return without };
    let mut saved = saved;
    first.savings.iter().for_each(|&(query, saving)| saved[query] = saved[query].max(saving));
    without.max(exhaustive(rest, room, saved) - first.upkeep)
}

fn value_of(views: &[View], chosen: &[usize]) -> f64 {
    let savings = || chosen.iter().flat_map(|&view| &views[view].savings);
    let saved = |query| savings().filter(|s| s.0 == query).map(|s| s.1).fold(0.0, f64::max);
    (0..16).map(saved).sum::<f64>() - chosen.iter().map(|&view| views[view].upkeep).sum::<f64>()
}

/// The paper's loop as it is printed, with no queue.
fn plain_greedy(views: &[View], mut room: u64) -> Vec<usize> {
    let mut chosen = Vec::new();
    loop {
        let before = value_of(views, &chosen);
        let rate = |view: usize| {
            (value_of(views, &[&chosen[..], &[view]].concat()) - before) / views[view].size as f64
        };
        let open = (0..views.len()).filter(|&view| views[view].size <= room && rate(view) > 0.0);
        let Some(view) = open.max_by(|&a, &b| rate(a).total_cmp(&rate(b))) else { return chosen };
        room -= views[view].size;
        chosen.push(view);
    }
}

#[test]
fn choices_are_nearly_optimal_and_never_worse_than_greedy() {
    let (mut ours, mut greedy) = (Vec::new(), Vec::new());
    for seed in 0..300 {
        let (views, budget) = cube(seed);
        let problem = Problem::new(&views, 16, budget);
        let (chosen, plain) = (problem.solve(), plain_greedy(&views, budget));
        assert_eq!(problem.greedy().chosen, plain, "seed {seed}");
        assert!(chosen.iter().map(|&view| views[view].size).sum::<u64>() <= budget, "seed {seed}");

        let optimal = exhaustive(&views, budget, [0.0; 16]);
        let (chosen, plain) = (value_of(&views, &chosen), value_of(&views, &plain));
        assert!(chosen >= plain && chosen <= optimal * (1.0 + 1e-9), "seed {seed}");
        if optimal > 0.0 {
            ours.push(chosen / optimal);
            greedy.push(plain / optimal);
        }
    }
    let mean = |shares: &[f64]| shares.iter().sum::<f64>() / shares.len() as f64;
    let least = |shares: &[f64]| shares.iter().copied().fold(1.0, f64::min);
    println!("of optimal, over {} lattices: mean, least", ours.len());
    println!("with swaps {:.4} {:.4}", mean(&ours), least(&ours));
    println!("greedy     {:.4} {:.4}", mean(&greedy), least(&greedy));
    assert!(ours.len() > 250 && mean(&ours) >= 0.99);
    assert!(mean(&greedy) < 0.99, "these lattices are too easy to show what swaps add");
}
