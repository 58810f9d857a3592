//! Aggregates over a window frame whose start moves, each frame computed afresh.
//!
//! DataFusion takes rows back out of a running value instead. That leaves rows behind after an empty
//! frame, keeps a minimum whose rows have gone, makes NaN of a variance, and cancels a float's digits.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{FieldRef, Schema};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    AggregateUDF, Expr, PartitionEvaluator, Signature, Volatility, WindowFunctionDefinition,
    WindowUDF, WindowUDFImpl, when,
};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::{Column, Literal};

/// A long frame merges the states of the blocks of this many rows that it covers.
const BLOCK: usize = 512;

#[derive(Debug)]
pub(super) struct FreshFrames;

impl FunctionRewrite for FreshFrames {
    fn name(&self) -> &str {
        "fresh_frames"
    }

    fn rewrite(
        &self,
        mut expr: Expr,
        _: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        if let Expr::WindowFunction(window) = &mut expr
            && let WindowFunctionDefinition::AggregateUDF(aggregate) = window.fun.clone()
            && !window.params.window_frame.is_ever_expanding()
        {
            let params = &mut window.params;
            // Every aggregate passes over a row whose first value is NULL.
            if let (Some(filter), Some(value)) = (params.filter.take(), params.args.first_mut()) {
                *value = when(*filter, std::mem::take(value)).end()?;
            }
            let (distinct, signature) = (
                std::mem::take(&mut params.distinct),
                Signature::variadic_any(Volatility::Immutable),
            );
            window.fun =
                Arc::new(WindowUDF::new_from_impl(Framed { aggregate, distinct, signature }))
                    .into();
            return Ok(Transformed::yes(expr));
        }
        Ok(Transformed::no(expr))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Framed {
    aggregate: Arc<AggregateUDF>,
    distinct: bool,
    signature: Signature,
}

impl WindowUDFImpl for Framed {
    fn name(&self) -> &str {
        self.aggregate.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        let field = self.aggregate.return_field(args.input_fields())?;
        Ok(Arc::new(field.as_ref().clone().with_name(args.name())))
    }

    fn partition_evaluator(
        &self,
        args: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        let input =
            |(at, expr): (usize, &Arc<dyn PhysicalExpr>)| match expr.downcast_ref::<Literal>() {
                Some(_) => expr.clone(),
                None => Arc::new(Column::new(args.input_fields()[at].name(), at)) as _,
            };
        let inputs = args.input_exprs().iter().enumerate().map(input).collect();
        let aggregate = AggregateExprBuilder::new(self.aggregate.clone(), inputs)
            .schema(Arc::new(Schema::new(args.input_fields().to_vec())))
            .alias(self.aggregate.name())
            .with_distinct(self.distinct)
            .build()?;
        Ok(Box::new(Frames { aggregate, inputs: args.input_exprs().len(), blocks: None }))
    }
}

/// Those of one partition.
#[derive(Debug)]
struct Frames {
    aggregate: AggregateFunctionExpr,
    /// How many of the columns are the aggregate's. The sort keys follow.
    inputs: usize,
    /// The aggregate's state, with a row for each whole block.
    blocks: Option<Vec<ArrayRef>>,
}

impl PartitionEvaluator for Frames {
    fn uses_window_frame(&self) -> bool {
        true
    }

    fn evaluate(&mut self, columns: &[ArrayRef], frame: &Range<usize>) -> Result<ScalarValue> {
        let (columns, mut value) = (&columns[..self.inputs], self.aggregate.create_accumulator()?);
        let covered = frame.start.div_ceil(BLOCK)..frame.end / BLOCK;
        if covered.is_empty() {
            value.update_batch(&rows(columns, frame.clone()))?;
            return value.evaluate();
        }
        let blocks = self.blocks.take().map_or_else(|| self.states(columns), Ok)?;
        value.update_batch(&rows(columns, frame.start..covered.start * BLOCK))?;
        value.merge_batch(&rows(self.blocks.insert(blocks), covered.clone()))?;
        value.update_batch(&rows(columns, covered.end * BLOCK..frame.end))?;
        value.evaluate()
    }
}

impl Frames {
    fn states(&self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let state = |block: usize| {
            let mut value = self.aggregate.create_accumulator()?;
            value.update_batch(&rows(columns, block * BLOCK..(block + 1) * BLOCK))?;
            value.state()
        };
        let states = (0..columns[0].len() / BLOCK).map(state).collect::<Result<Vec<_>>>()?;
        let part =
            |at: usize| ScalarValue::iter_to_array(states.iter().map(|state| state[at].clone()));
        (0..states[0].len()).map(part).collect()
    }
}

fn rows(columns: &[ArrayRef], rows: Range<usize>) -> Vec<ArrayRef> {
    columns.iter().map(|column| column.slice(rows.start, rows.len())).collect()
}
