//! Keeps queries to Iceberg's types where DataFusion would pick others.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawWindowExpr, TypePlanner};
use datafusion::logical_expr::{Expr, ExprSchemable, cast};
use datafusion::sql::sqlparser::ast::{self, TimezoneInfo};

/// The zone of instants, spelled as the `iceberg` crate spells it.
pub(super) const UTC: &str = iceberg::arrow::UTC_TIME_ZONE;

/// A cast that fails where Arrow's would give NULL.
pub(super) fn strict_cast(array: &ArrayRef, ty: &DataType) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    Ok(cast_with_options(array, ty, &options)?)
}

/// Makes `TIMESTAMP` and `TIME` microseconds. DataFusion's nanoseconds end in the year 2262, and it
/// cannot compare them with a column of times.
#[derive(Debug)]
pub(super) struct MicrosecondTimestamps;

impl TypePlanner for MicrosecondTimestamps {
    fn plan_type_field(&self, ty: &ast::DataType) -> Result<Option<FieldRef>> {
        let ty = match ty {
            ast::DataType::Time(None, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                DataType::Time64(TimeUnit::Microsecond)
            }
            ast::DataType::Timestamp(None, zone) => {
                let zoned = matches!(zone, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone);
                DataType::Timestamp(TimeUnit::Microsecond, zoned.then(|| UTC.into()))
            }
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", ty, true))))
    }
}

/// Compares a date with a timestamp in the timestamp's unit, where DataFusion would turn both into
/// nanoseconds and fail on `9999-12-31`.
#[derive(Debug)]
pub(super) struct DatesAsTimestamps;

impl FunctionRewrite for DatesAsTimestamps {
    fn name(&self) -> &str {
        "dates_as_timestamps"
    }

    fn rewrite(
        &self,
        mut expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let operands: Vec<&mut Expr> = match &mut expr {
            Expr::BinaryExpr(binary) if binary.op.negate().is_some() => {
                vec![&mut binary.left, &mut binary.right]
            }
            Expr::Between(between) => vec![&mut between.expr, &mut between.low, &mut between.high],
            _ => return Ok(Transformed::no(expr)),
        };
        // An operand without a type is for type coercion to report.
        let types: Vec<_> = operands.iter().map(|operand| operand.get_type(schema).ok()).collect();
        let unit = types.iter().find_map(|ty| match ty {
            Some(DataType::Timestamp(unit, zone)) => {
                Some(DataType::Timestamp(*unit, zone.as_ref().map(|_| UTC.into())))
            }
            _ => None,
        });
        let Some(timestamp) = unit.filter(|_| types.contains(&Some(DataType::Date32))) else {
            return Ok(Transformed::no(expr));
        };
        for (operand, ty) in operands.into_iter().zip(types) {
            if ty == Some(DataType::Date32) {
                *operand = cast(std::mem::take(operand), timestamp.clone());
            }
        }
        Ok(Transformed::yes(expr))
    }
}

/// Makes ranks `BIGINT`. DataFusion's are unsigned, so that the difference of two could not be
/// negative.
#[derive(Debug)]
pub(super) struct SignedRanks;

impl ExprPlanner for SignedRanks {
    fn plan_window(&self, raw: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        if !matches!(raw.func_def.name(), "row_number" | "rank" | "dense_rank" | "ntile") {
            return Ok(PlannerResult::Original(raw));
        }
        let RawWindowExpr {
            func_def,
            args,
            partition_by,
            order_by,
            window_frame,
            filter,
            null_treatment,
            distinct,
        } = raw;
        let params = WindowFunctionParams {
            args,
            partition_by,
            order_by,
            window_frame,
            filter,
            null_treatment,
            distinct,
        };
        let rank = Expr::from(WindowFunction { fun: func_def, params });
        Ok(PlannerResult::Planned(cast(rank, DataType::Int64)))
    }
}
