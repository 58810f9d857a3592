//! The paper's procedure: take the view with the most benefit for its size, and repeat.

use std::{cmp::Ordering, collections::BinaryHeap};

use super::Choice;

impl Choice<'_> {
    /// Adds views, never `barred`, while one fits and pays for its upkeep.
    ///
    /// A view's gain only falls as others are taken. So a gain worked out earlier bounds it, and
    /// only the view at the head of the queue is worked out again.
    pub(super) fn filled(mut self, barred: Option<usize>) -> Self {
        let problem = self.problem;
        let offer =
            |view: usize, gain: f64| Offer { view, rate: gain / problem.views[view].size as f64 };
        let fits = |view: usize, taken: u64| {
            problem.views[view].size <= problem.budget.saturating_sub(taken)
        };
        let mut open: Vec<_> = problem.alone.iter().map(|&gain| gain > 0.0).collect();
        self.chosen.iter().chain(&barred).for_each(|&view| open[view] = false);
        let mut queue: BinaryHeap<_> = (0..open.len())
            .filter(|&view| open[view] && fits(view, self.size))
            .map(|view| offer(view, problem.alone[view]))
            .collect();

        while let Some(Offer { view, .. }) = queue.pop() {
            if !fits(view, self.size) {
                continue;
            }
            let now = offer(view, self.gain(view));
            match queue.peek() {
                _ if now.rate <= 0.0 => {}
                Some(next) if *next > now => queue.push(now),
                _ => self.add(view),
            }
        }
        self
    }
}

/// A view, and at most what it gains for each unit of its size.
#[derive(PartialEq)]
struct Offer {
    view: usize,
    rate: f64,
}

impl Eq for Offer {}

impl Ord for Offer {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rate.total_cmp(&other.rate).then(other.view.cmp(&self.view))
    }
}

impl PartialOrd for Offer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
