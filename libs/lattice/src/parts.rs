//! Which of a workload's shapes a dataset can serve.
//!
//! [`Fit`] decides, but to ask it about 10,000 shapes for each candidate would take minutes. A
//! dataset fits a shape if it fits each of the shape's parts, and shapes share a few hundred parts.
//! So it is asked about those, each at most once.

use std::collections::HashMap;

use indexmap::IndexMap;
use noctua_selection::{Candidate, Contents, Fit, Join, Need, Shape, TimeUse};
use noctua_sql::ast::{Aggregate, Expr};
use noctua_time::{Axis, TimeSet};

/// Shapes of one event source, cut into parts.
pub(crate) struct Parts<'s> {
    /// Each part, as a need of its own.
    needs: Vec<Need>,
    /// For each shape, its parts: first those that values decide, then its aggregates.
    shapes: Vec<(Vec<usize>, Vec<usize>)>,
    /// Every join that a shape makes, by alias.
    pub(crate) joins: IndexMap<&'s str, &'s Join>,
    extent: TimeSet,
}

#[derive(PartialEq, Eq, Hash)]
enum Part<'s> {
    Value(&'s Expr),
    /// The use of time, and whether events are grouped at all.
    Rows(TimeUse, bool),
    Aggregate(&'s Aggregate),
}

impl<'s> Parts<'s> {
    /// `extent` is the times that the source's events span.
    pub(crate) fn new(shapes: impl IntoIterator<Item = &'s Shape>, extent: TimeSet) -> Self {
        let (mut needs, mut joins) = (Vec::new(), IndexMap::new());
        let mut known = HashMap::<(Axis, Part<'s>), usize>::default();
        let cut = |shape: &'s Shape| {
            joins.extend(shape.joins.iter().map(|join| (join.alias.as_str(), join)));
            let mut number = |part| {
                *known.entry((shape.axis, part)).or_insert_with_key(|(_, part)| {
                    needs.push(part.need(shape));
                    needs.len() - 1
                })
            };
            let values = shape.dimensions.iter().chain(&shape.filters).map(Part::Value);
            let values = values.chain([Part::Rows(shape.time, shape.aggregates.is_some())]);
            let aggregates = shape.aggregates.iter().flatten().map(Part::Aggregate);
            (values.map(&mut number).collect(), aggregates.map(&mut number).collect())
        };
        let shapes = shapes.into_iter().map(cut).collect();
        Self { needs, shapes, joins, extent }
    }

    /// The shapes that `contents` would serve, if it had the components for them.
    pub(crate) fn grouped_by(&self, contents: &Contents, is_zone_bound: bool) -> Vec<usize> {
        let mut trial = self.trial(contents, is_zone_bound);
        let fits = |shape: &usize| self.shapes[*shape].0.iter().all(|&p| trial.joins(p).is_some());
        (0..self.shapes.len()).filter(fits).collect()
    }

    /// Which of `shapes` are served by `contents`, each with the joins that are still to be made,
    /// by their places in [`joins`](Self::joins).
    pub(crate) fn served_by(
        &self,
        contents: &Contents,
        is_zone_bound: bool,
        shapes: impl IntoIterator<Item = usize>,
    ) -> Vec<(usize, Vec<usize>)> {
        let mut trial = self.trial(contents, is_zone_bound);
        let serve = |shape: usize| {
            let (values, aggregates) = &self.shapes[shape];
            let mut joins = Vec::new();
            for &part in values.iter().chain(aggregates) {
                joins.extend(trial.joins(part)?);
            }
            joins.sort_unstable();
            joins.dedup();
            Some((shape, joins))
        };
        shapes.into_iter().filter_map(serve).collect()
    }

    fn trial<'t>(&'t self, contents: &'t Contents, is_zone_bound: bool) -> Trial<'t> {
        Trial { parts: self, contents, is_zone_bound, verdicts: vec![None; self.needs.len()] }
    }
}

impl Part<'_> {
    fn need(&self, whole: &Shape) -> Need {
        let mut shape = Shape {
            time: TimeUse::Unused,
            dimensions: Vec::new(),
            filters: Vec::new(),
            aggregates: Some(Vec::new()),
            ..whole.clone()
        };
        match *self {
            Self::Value(value) => shape.dimensions.push(value.clone()),
            Self::Rows(time, grouped) => {
                (shape.time, shape.aggregates) = (time, grouped.then(Vec::new))
            }
            Self::Aggregate(aggregate) => shape.aggregates = Some(vec![aggregate.clone()]),
        }
        shape.need()
    }
}

/// One dataset, and what has been found of each part so far.
struct Trial<'t> {
    parts: &'t Parts<'t>,
    contents: &'t Contents,
    is_zone_bound: bool,
    verdicts: Vec<Option<Option<Vec<usize>>>>,
}

impl Trial<'_> {
    /// The joins that the part still takes, if the dataset fits it.
    fn joins(&mut self, part: usize) -> Option<&[usize]> {
        let Parts { needs, joins, extent, .. } = self.parts;
        let decide = || {
            let (need, contents) = (&needs[part], self.contents);
            let fit = Fit::new(need, contents).ok()?;
            if need.axis.zone != contents.zone {
                Candidate::new(need, contents).ok()?.check_zone(self.is_zone_bound, extent).ok()?;
            }
            Some(fit.joins.keys().filter_map(|alias| joins.get_index_of(alias)).collect())
        };
        self.verdicts[part].get_or_insert_with(decide).as_deref()
    }
}
