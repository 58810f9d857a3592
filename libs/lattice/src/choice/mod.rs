//! Choosing views under a budget: greedily, and then by swaps.

mod greedy;
mod swaps;
#[cfg(test)]
mod tests;

/// Something that could be stored.
#[derive(Clone, Debug)]
pub(crate) struct View {
    /// What it takes of the budget. At least 1.
    pub(crate) size: u64,
    /// The work of building and refreshing it.
    pub(crate) upkeep: f64,
    /// The queries that it makes cheaper, each with the work that it saves them.
    pub(crate) savings: Vec<(usize, f64)>,
}

impl View {
    /// What it saves if no other view is chosen.
    pub(crate) fn benefit(&self) -> f64 {
        self.savings.iter().map(|(_, saving)| saving).sum()
    }
}

/// Views to choose among. A query is served by the one that saves it the most.
pub(crate) struct Problem<'v> {
    views: &'v [View],
    /// Each view's benefit less its upkeep, which no later gain of its exceeds.
    alone: Vec<f64>,
    queries: usize,
    budget: u64,
}

impl<'v> Problem<'v> {
    pub(crate) fn new(views: &'v [View], queries: usize, budget: u64) -> Self {
        let alone = views.iter().map(|view| view.benefit() - view.upkeep).collect();
        Self { views, alone, queries, budget }
    }

    /// The views to store. Of two that do equally well, the earlier is taken.
    pub(crate) fn solve(&self) -> Vec<usize> {
        self.greedy().improved().chosen
    }

    fn greedy(&self) -> Choice<'_> {
        Choice::of(self, []).filled(None)
    }
}

/// Some of a problem's views.
#[derive(Clone)]
struct Choice<'p> {
    problem: &'p Problem<'p>,
    /// In the order that they were taken.
    chosen: Vec<usize>,
    /// The most that any of them saves each query.
    best: Vec<f64>,
    size: u64,
}

impl<'p> Choice<'p> {
    fn of(problem: &'p Problem<'p>, views: impl IntoIterator<Item = usize>) -> Self {
        let best = vec![0.0; problem.queries];
        let mut choice = Self { problem, chosen: Vec::new(), best, size: 0 };
        views.into_iter().for_each(|view| choice.add(view));
        choice
    }

    fn add(&mut self, index: usize) {
        let view = &self.problem.views[index];
        for &(query, saving) in &view.savings {
            self.best[query] = self.best[query].max(saving);
        }
        self.size = self.size.saturating_add(view.size);
        self.chosen.push(index);
    }

    fn without(&self, index: usize) -> Self {
        Self::of(self.problem, self.chosen.iter().copied().filter(|&other| other != index))
    }

    /// What adding a view would save, net of its upkeep.
    fn gain(&self, index: usize) -> f64 {
        let view = &self.problem.views[index];
        let more = view.savings.iter().map(|&(query, saving)| (saving - self.best[query]).max(0.0));
        more.sum::<f64>() - view.upkeep
    }

    /// What the choice saves, net of its upkeep.
    fn value(&self) -> f64 {
        let upkeep = self.chosen.iter().map(|&index| self.problem.views[index].upkeep);
        self.best.iter().sum::<f64>() - upkeep.sum::<f64>()
    }
}
