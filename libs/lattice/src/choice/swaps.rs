//! Improves a choice by swaps.
//!
//! Greedy goes wrong in two ways: small views crowd out a large one that is worth more than all of
//! them, and an early pick is left with little to do by later ones.

use super::Choice;

/// Bounds the search, in savings looked at. A small problem reaches a local optimum well within it.
const EFFORT: usize = 100_000_000;

/// Less than this share is rounding, and no improvement.
const ROUNDING: f64 = 1e-9;

impl Choice<'_> {
    /// Swaps views in and out for as long as that raises the value.
    pub(super) fn improved(self) -> Self {
        let problem = self.problem;
        let mut views: Vec<_> = (0..problem.views.len())
            .filter(|&view| problem.alone[view] > 0.0 && problem.views[view].size <= problem.budget)
            .collect();
        let is_out = |view: &usize| !self.chosen.contains(view);
        views.sort_by(|a, b| {
            is_out(a).cmp(&is_out(b)).then(problem.alone[*b].total_cmp(&problem.alone[*a]))
        });
        let swap_effort: usize = views.iter().map(|&view| problem.views[view].savings.len()).sum();

        let mut best = self.shed(None);
        let (mut value, mut failures) = (best.value(), 0);
        for &view in views.iter().cycle().take(EFFORT / (swap_effort + problem.queries + 1)) {
            let swapped = best.swapped(view);
            if swapped.value() > value + value.abs() * ROUNDING {
                (value, failures) = (swapped.value(), 0);
                best = swapped;
            } else {
                failures += 1;
                if failures == views.len() {
                    break;
                }
            }
        }
        best
    }

    /// Takes `view` out if it is in, and else makes room for it. Greedy spends what is left.
    fn swapped(&self, view: usize) -> Self {
        if self.chosen.contains(&view) {
            return self.without(view).filled(Some(view)).shed(None);
        }
        let mut with = self.clone();
        with.add(view);
        with.shed(Some(view)).filled(None).shed(None)
    }

    /// Drops the view that is worth least for its size, never `kept`, until the rest fit the
    /// budget and each pays for its upkeep.
    fn shed(mut self, kept: Option<usize>) -> Self {
        loop {
            let rates = self
                .chosen
                .iter()
                .zip(self.losses())
                .map(|(&view, loss)| (view, loss / self.problem.views[view].size as f64));
            let worst =
                rates.filter(|(view, _)| Some(*view) != kept).min_by(|a, b| a.1.total_cmp(&b.1));
            match worst {
                Some((view, rate)) if rate <= 0.0 || self.size > self.problem.budget => {
                    self = self.without(view);
                }
                _ => return self,
            }
        }
    }

    /// What dropping each chosen view alone would lose, net of its upkeep.
    fn losses(&self) -> Vec<f64> {
        let views = || self.chosen.iter().map(|&view| &self.problem.views[view]);
        let mut top_two = vec![(0.0_f64, 0.0_f64); self.best.len()];
        for &(query, saving) in views().flat_map(|view| &view.savings) {
            let (first, second) = top_two[query];
            top_two[query] = (first.max(saving), second.max(first.min(saving)));
        }
        let lead = |&(query, saving): &(usize, f64)| (saving - top_two[query].1).max(0.0);
        views().map(|view| view.savings.iter().map(lead).sum::<f64>() - view.upkeep).collect()
    }
}
