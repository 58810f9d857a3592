//! Rewrites the expressions on which DataFusion would give a wrong value without a word.
//!
//! - Integer `+`, `-` and `*` wrap around. They become errors.
//! - Floats are compared and grouped by their bits, so `-0.0` is not `0.0`. Whatever can make a
//!   negative zero is [settled](settle).
//! - `CAST(price AS INT) = 1` is simplified to `price = 1.00`. Such a cast is settled too, which
//!   hides it from the simplifier.
//! - `COALESCE` becomes a `CASE` that repeats its arguments, so each nesting doubles the work. A
//!   nested one computes every argument, once.

use std::convert::identity;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::is_not_null;
use arrow::compute::kernels::{numeric, zip::zip};
use arrow::datatypes::{DataType, Field, FieldRef, Float32Type, Float64Type};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue, internal_err};
use datafusion::config::ConfigOptions;
use datafusion::functions::core::coalesce;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr_common::datum;

use super::pieces::Piece;
use super::types::UTC;

#[derive(Debug)]
pub(super) struct GuardExpressions;

impl FunctionRewrite for GuardExpressions {
    fn name(&self) -> &str {
        "guard_expressions"
    }

    fn rewrite(
        &self,
        expr: Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        let Some(guard) = guard_for(&expr, schema)? else {
            return Ok(Transformed::no(expr));
        };
        let args = match (guard, expr) {
            (Guard::Settle, expr) => vec![expr],
            (_, Expr::BinaryExpr(binary)) => vec![*binary.left, *binary.right],
            (_, Expr::Negative(operand)) => vec![*operand],
            (_, Expr::ScalarFunction(call)) => call.args,
            (_, other) => return internal_err!("{guard:?} cannot replace {other}"),
        };
        Ok(Transformed::yes(guard.call(args)))
    }
}

/// The value of `expr`, with one zero and one NaN if it is a float.
pub(crate) fn settle(expr: Expr) -> Expr {
    Guard::Settle.call(vec![expr])
}

fn guard_for(expr: &Expr, schema: &DFSchema) -> Result<Option<Guard>> {
    let checked = match expr {
        Expr::BinaryExpr(BinaryExpr { op, .. }) => match op {
            Operator::Plus => Some(Guard::Add),
            Operator::Minus => Some(Guard::Subtract),
            Operator::Multiply => Some(Guard::Multiply),
            Operator::Divide | Operator::Modulo => None,
            _ => return Ok(None),
        },
        Expr::Negative(_) => Some(Guard::Negate),
        Expr::ScalarFunction(call) if call.name() == "coalesce" => {
            let repeated = call.args.split_last().map_or(&[][..], |(_, repeated)| repeated);
            return Ok(repeated.iter().any(may_coalesce).then_some(Guard::Coalesce));
        }
        Expr::ScalarFunction(_) => None,
        Expr::Literal(ScalarValue::Float64(Some(value)), _)
            if *value == 0.0 && value.is_sign_negative() =>
        {
            None
        }
        Expr::TryCast(_) => return Ok(Some(Guard::Settle)),
        Expr::Cast(cast) => {
            let (from, to) = (cast.expr.get_type(schema)?, cast.field.data_type());
            return Ok(changes_values(&from, to).then_some(Guard::Settle));
        }
        _ => return Ok(None),
    };
    let ty = match expr {
        // Coercion has given numbers one type. The difference of two dates is no such sum.
        Expr::BinaryExpr(binary) => match binary.right.get_type(schema)? {
            right if right == binary.left.get_type(schema)? => right,
            _ => return Ok(None),
        },
        _ => expr.get_type(schema)?,
    };
    Ok(match checked {
        _ if ty.is_integer() => checked,
        Some(Guard::Add | Guard::Subtract) => None,
        _ => ty.is_floating().then_some(Guard::Settle),
    })
}

fn may_coalesce(expr: &Expr) -> bool {
    let found = expr.exists(|node| {
        Ok(matches!(node, Expr::ScalarFunction(call) if call.name().ends_with("coalesce") || call.func.inner().is::<Piece>()))
    });
    found.unwrap_or(true)
}

/// Whether a cast can round, shift or make a negative zero.
fn changes_values(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Decimal128(_, from), Decimal128(_, to)) => to < from,
        (Decimal128(_, scale), to) => *scale > 0 && to.is_integer(),
        (Timestamp(from_unit, from_zone), Timestamp(to_unit, to_zone)) => {
            to_unit < from_unit
                || (from_zone.is_none() && to_zone.as_deref().is_some_and(|zone| zone != UTC))
        }
        (Float64, Float32) => true,
        (from, to) => from.is_string() && to.is_floating(),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Guard {
    Add,
    Subtract,
    Multiply,
    Negate,
    Coalesce,
    Settle,
}

impl Guard {
    fn call(self, args: Vec<Expr>) -> Expr {
        let signature = Signature::any(args.len(), Volatility::Immutable);
        ScalarUDF::new_from_impl(Guarded { guard: self, signature }).call(args)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Guarded {
    guard: Guard,
    signature: Signature,
}

impl ScalarUDFImpl for Guarded {
    fn name(&self) -> &str {
        match self.guard {
            Guard::Add => "checked_add",
            Guard::Subtract => "checked_subtract",
            Guard::Multiply => "checked_multiply",
            Guard::Negate => "checked_negate",
            Guard::Coalesce => "eager_coalesce",
            Guard::Settle => "settle",
        }
    }

    /// The name of the expression that this replaced, by which the rest of the plan refers to it.
    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        let arg = |index: usize| args[index].schema_name();
        Ok(match self.guard {
            Guard::Add => format!("{} + {}", arg(0), arg(1)),
            Guard::Subtract => format!("{} - {}", arg(0), arg(1)),
            Guard::Multiply => format!("{} * {}", arg(0), arg(1)),
            Guard::Negate => format!("(- {})", arg(0)),
            Guard::Coalesce => coalesce().schema_name(args)?,
            Guard::Settle => arg(0).to_string(),
        })
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(args[0].clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let mut nullable = args.arg_fields.iter().map(|field| field.is_nullable());
        let nullable = match self.guard {
            Guard::Coalesce => nullable.all(identity),
            // DataFusion has it that TRY_CAST gives NULL only for NULL.
            Guard::Settle => true,
            _ => nullable.any(identity),
        };
        Ok(Arc::new(Field::new(self.name(), args.arg_fields[0].data_type().clone(), nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let args = &call.args;
        match self.guard {
            Guard::Add => datum::apply(&args[0], &args[1], numeric::add),
            Guard::Subtract => datum::apply(&args[0], &args[1], numeric::sub),
            Guard::Multiply => datum::apply(&args[0], &args[1], numeric::mul),
            Guard::Negate => map(&args[0], |array| Ok(numeric::neg(array)?)),
            Guard::Coalesce => {
                let mut values = args[0].to_array(call.number_rows)?;
                for fallback in &args[1..] {
                    values = zip(
                        &is_not_null(&values)?,
                        &values,
                        &fallback.to_array(call.number_rows)?,
                    )?;
                }
                Ok(values.into())
            }
            Guard::Settle => map(&args[0], |array| Ok(settled(array))),
        }
    }
}

fn map(
    value: &ColumnarValue,
    kernel: impl Fn(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ColumnarValue> {
    Ok(match value {
        ColumnarValue::Array(array) => kernel(array)?.into(),
        ColumnarValue::Scalar(scalar) => {
            ScalarValue::try_from_array(&kernel(&scalar.to_array()?)?, 0)?.into()
        }
    })
}

fn settled(array: &ArrayRef) -> ArrayRef {
    // Adding zero turns a negative zero positive, and changes nothing else.
    match array.data_type() {
        DataType::Float32 => Arc::new(
            array
                .as_primitive::<Float32Type>()
                .unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }),
        ),
        DataType::Float64 => Arc::new(
            array
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }),
        ),
        _ => array.clone(),
    }
}
