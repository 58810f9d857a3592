//! Keeps deeply nested queries from the parts of DataFusion that cannot cope with them.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

/// Each level doubles the time that DataFusion takes to check a plan.
const MAX_SUBQUERY_DEPTH: usize = 10;

/// Above the height of ordinary plans.
const MAX_MERGED_HEIGHT: usize = 48;

/// Refuses subqueries nested too deeply in each other's expressions. Those in FROM do not count.
pub(super) fn limit_subqueries(plan: &LogicalPlan) -> Result<()> {
    fn check(plan: &LogicalPlan, depth: usize) -> Result<TreeNodeRecursion> {
        if depth > MAX_SUBQUERY_DEPTH {
            return plan_err!(
                "subqueries in expressions are nested more than {MAX_SUBQUERY_DEPTH} deep; turn some into joins"
            );
        }
        plan.apply(|node| node.apply_subqueries(|subquery| check(subquery, depth + 1)))
    }
    check(plan, 0).map(drop)
}

/// A rule that merges projections, skipped where it would merge them into one deep expression.
#[derive(Debug)]
pub(super) struct UnlessTall(pub(super) Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for UnlessTall {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        options: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if height(&plan) > MAX_MERGED_HEIGHT { Ok(plan) } else { self.0.optimize(plan, options) }
    }
}

fn height(plan: &Arc<dyn ExecutionPlan>) -> usize {
    1 + plan.children().into_iter().map(height).max().unwrap_or(0)
}
