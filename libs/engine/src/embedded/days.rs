//! Works out a grouping key that depends on one date once for each day, and not for each row.
//!
//! Buckets and shifts are such keys. They take the calendar, and a batch spans few days.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Date32Array, RecordBatch};
use arrow::compute::{max, min, take};
use arrow::datatypes::{DataType, Date32Type, Schema, SchemaRef, UInt32Type};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    Aggregate, ColumnarValue, Expr, ExprSchemable, LogicalPlan, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::pieces::is_pure;

pub(super) fn once_a_day(plan: LogicalPlan, session: &SessionState) -> Result<LogicalPlan> {
    let rewritten = plan.transform_up_with_subqueries(|plan| {
        let LogicalPlan::Aggregate(Aggregate { input, group_expr, aggr_expr, schema, .. }) = plan
        else {
            return Ok(Transformed::no(plan));
        };
        let keys = group_expr.into_iter().map(|key| by_day(key, input.schema(), session));
        let keys = keys.collect::<Result<_>>()?;
        let aggregate = Aggregate::try_new_with_schema(input, keys, aggr_expr, schema)?;
        Ok(Transformed::yes(LogicalPlan::Aggregate(aggregate)))
    });
    Ok(rewritten?.data)
}

/// `key` as a call of [`ByDay`], if it can be one.
fn by_day(key: Expr, input: &DFSchema, session: &SessionState) -> Result<Expr> {
    let columns = Vec::from_iter(key.column_refs().into_iter().cloned());
    let [column] = &columns[..] else { return Ok(key) };
    let (table, field) = input.qualified_field_from_column(column)?;
    let is_other = |node: &Expr| Ok(!is_pure(node) && !matches!(node, Expr::Column(_)));
    if *field.data_type() != DataType::Date32
        || !is_pure(&key)
        || key.exists(is_other)?
        || !key.nullable(input)?
    {
        return Ok(key);
    }
    let dates = Arc::new(Schema::new([field.clone()]));
    let named = DFSchema::from_field_specific_qualified_schema(vec![table.cloned()], &dates)?;
    let function = ByDay {
        name: key.schema_name().to_string(),
        ty: key.get_type(input)?,
        body: create_physical_expr(&key, &named, session.execution_props())?,
        dates,
        signature: Signature::any(1, Volatility::Immutable),
    };
    Ok(ScalarUDF::new_from_impl(function).call(vec![Expr::Column(column.clone())]))
}

#[derive(Debug)]
struct ByDay {
    /// The name of the expression that this replaced, by which the rest of the plan refers to it.
    name: String,
    ty: DataType,
    body: Arc<dyn PhysicalExpr>,
    /// Of the one column that `body` reads.
    dates: SchemaRef,
    signature: Signature,
}

impl ByDay {
    fn of_each(&self, dates: ArrayRef) -> Result<ArrayRef> {
        let batch = RecordBatch::try_new(self.dates.clone(), vec![dates])?;
        self.body.evaluate(&batch)?.into_array(batch.num_rows())
    }

    /// None if that would save nothing, or if it fails: perhaps on a day that no row has.
    fn looked_up(&self, dates: &Date32Array) -> Option<ArrayRef> {
        let (first, last) = min(dates).zip(max(dates)).filter(|_| dates.null_count() == 0)?;
        let is_worth_it = usize::try_from(last.abs_diff(first)).ok()? < dates.len() / 2;
        let days = is_worth_it.then(|| Date32Array::from_iter_values(first..=last))?;
        let positions = dates.unary::<_, UInt32Type>(|date| date.abs_diff(first));
        take(&self.of_each(Arc::new(days)).ok()?, &positions, None).ok()
    }
}

impl PartialEq for ByDay {
    fn eq(&self, other: &Self) -> bool {
        *self.body == *other.body && self.name == other.name
    }
}

impl Eq for ByDay {}

impl Hash for ByDay {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for ByDay {
    fn name(&self) -> &str {
        "by_day"
    }

    fn schema_name(&self, _: &[Expr]) -> Result<String> {
        Ok(self.name.clone())
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.ty.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let dates = call.args[0].to_array(call.number_rows)?;
        let looked_up = self.looked_up(dates.as_primitive::<Date32Type>());
        Ok(looked_up.map_or_else(|| self.of_each(dates), Ok)?.into())
    }
}
