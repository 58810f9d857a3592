//! The order in which a project's pipelines run.

use noctua_model::Fault;

use super::Pipeline;
use crate::tree::{self, same};

/// A project's pipelines, each after those that write a table it reads.
#[derive(Clone, Debug, Default)]
pub struct Pipelines(Vec<Pipeline>);

impl Pipelines {
    pub(super) fn order(mut waiting: Vec<Pipeline>) -> Result<Self, Fault> {
        for (at, pipeline) in waiting.iter().enumerate() {
            if let Some(first) = waiting[..at].iter().find(|p| same(&p.target, &pipeline.target)) {
                let message = format!("`{}` already writes {}", first.name, pipeline.target);
                let help = "a table has one pipeline; join the two queries with UNION ALL";
                return Err(pipeline.place.fault(message, Some(help.into())));
            }
        }
        let mut ordered = Vec::new();
        while let Some(first) = waiting.first() {
            let upstream = |of: &Pipeline| waiting.iter().find(|other| of.follows(other));
            let Some(ready) = waiting.iter().position(|p| upstream(p).is_none()) else {
                // Going upstream for as many steps as there are pipelines ends inside the circle.
                let walk = std::iter::successors(Some(first), |&p| upstream(p));
                let stuck = walk.take(waiting.len() + 1).last().unwrap_or(first);
                let message =
                    format!("`{}` depends on its own target, {}", stuck.name, stuck.target);
                let help = "pipelines cannot form a circle; write to another table";
                return Err(stuck.place.fault(message, Some(help.into())));
            };
            ordered.push(waiting.remove(ready));
        }
        Ok(Self(ordered))
    }

    /// Every pipeline, in order.
    pub fn all(&self) -> &[Pipeline] {
        &self.0
    }

    /// The pipeline of this name, in any letter case.
    pub fn named(&self, name: &str) -> Result<&Pipeline, noctua_sql::Error> {
        let found = self.0.iter().find(|pipeline| pipeline.name == name.to_lowercase());
        found.ok_or_else(|| {
            noctua_sql::Error::unknown("pipeline", name, self.0.iter().map(|p| p.name.as_str()))
                .or_help("`noctua pipeline status` lists them")
        })
    }

    /// The pipelines that what `origin` writes can reach, in order.
    pub fn downstream<'a>(&'a self, origin: &'a Pipeline) -> Vec<&'a Pipeline> {
        let mut reached = vec![origin];
        for pipeline in &self.0 {
            if reached.iter().any(|upstream| pipeline.follows(upstream)) {
                reached.push(pipeline);
            }
        }
        reached.split_off(1)
    }
}

impl Pipeline {
    /// Whether this reads the table that `upstream` writes.
    pub fn follows(&self, upstream: &Self) -> bool {
        tree::tables(&self.sql).iter().any(|table| same(table, &upstream.target))
    }
}
