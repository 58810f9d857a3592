//! Keeps deep expressions cheap to plan.
//!
//! DataFusion spells out an expression's name whenever it asks for its type, and asks at every
//! level, so planning takes time cubic in the depth. Here each stretch of [`PIECE_HEIGHT`] levels
//! becomes one call of a function that holds it, and no expression that DataFusion sees is deep.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::config::ConfigOptions;
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, ident,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::guards::GuardExpressions;

/// Above what people write, so that the optimiser sees ordinary expressions whole.
const PIECE_HEIGHT: usize = 12;

#[derive(Debug)]
pub(super) struct CutDeepExpressions;

impl FunctionRewrite for CutDeepExpressions {
    fn name(&self) -> &str {
        "cut_deep_expressions"
    }

    fn rewrite(
        &self,
        expr: Expr,
        _: &DFSchema,
        options: &ConfigOptions,
    ) -> Result<Transformed<Expr>> {
        // Filters are split, and join keys found, at these.
        let structural = matches!(&expr, Expr::BinaryExpr(binary) if matches!(binary.op, Operator::And | Operator::Or | Operator::Eq | Operator::IsNotDistinctFrom));
        if structural || height(&expr)? < PIECE_HEIGHT {
            return Ok(Transformed::no(expr));
        }
        let name = expr.schema_name().to_string();
        let mut inputs = Vec::new();
        let body = expr.transform_down(|node| {
            if is_pure(&node) {
                return Ok(Transformed::no(node));
            }
            let position = inputs.iter().position(|input| *input == node).unwrap_or_else(|| {
                inputs.push(node);
                inputs.len() - 1
            });
            Ok(Transformed::new(ident(position.to_string()), true, TreeNodeRecursion::Jump))
        })?;
        let piece = Piece {
            name,
            body: body.data,
            signature: Signature::user_defined(Volatility::Immutable),
            options: Arc::new(options.clone()),
            compiled: Mutex::default(),
        };
        Ok(Transformed::yes(ScalarUDF::new_from_impl(piece).call(inputs)))
    }
}

/// Whether the node's value depends on nothing but its operands.
pub(super) fn is_pure(node: &Expr) -> bool {
    match node {
        Expr::ScalarFunction(call) => call.func.signature().volatility == Volatility::Immutable,
        Expr::Literal(..)
        | Expr::BinaryExpr(_)
        | Expr::Negative(_)
        | Expr::Not(_)
        | Expr::Case(_)
        | Expr::Cast(_)
        | Expr::TryCast(_)
        | Expr::Between(_)
        | Expr::InList(_)
        | Expr::Like(_)
        | Expr::IsNull(_)
        | Expr::IsNotNull(_)
        | Expr::IsTrue(_)
        | Expr::IsNotTrue(_)
        | Expr::IsFalse(_)
        | Expr::IsNotFalse(_) => true,
        _ => false,
    }
}

/// The levels of pure nodes at the top of `expr`.
fn height(expr: &Expr) -> Result<usize> {
    if !is_pure(expr) {
        return Ok(0);
    }
    let mut below = 0;
    expr.apply_children(|child| {
        below = below.max(height(child)?);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(below + 1)
}

/// A function whose body is an expression over columns named after the arguments' positions.
#[derive(Debug)]
pub(super) struct Piece {
    /// The name of the expression that this replaced, by which the rest of the plan refers to it.
    name: String,
    body: Expr,
    signature: Signature,
    options: Arc<ConfigOptions>,
    /// By the arguments' types, which type coercion may yet change.
    compiled: Mutex<HashMap<Vec<DataType>, Compiled>>,
}

#[derive(Debug, Clone)]
struct Compiled {
    input: SchemaRef,
    body: Arc<dyn PhysicalExpr>,
    output: DataType,
}

impl Piece {
    fn compiled(&self, types: &[DataType]) -> Result<Compiled> {
        let mut known = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(compiled) = known.get(types) {
            return Ok(compiled.clone());
        }
        let compiled = self.compile(types)?;
        known.insert(types.to_vec(), compiled.clone());
        Ok(compiled)
    }

    /// Takes the body through the steps that any other expression goes through.
    fn compile(&self, types: &[DataType]) -> Result<Compiled> {
        let fields = types
            .iter()
            .enumerate()
            .map(|(position, ty)| Field::new(position.to_string(), ty.clone(), true));
        let input = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let schema = Arc::new(DFSchema::try_from(input.clone())?);
        let context = SimplifyContext::builder()
            .with_schema(schema.clone())
            .with_config_options(self.options.clone());
        let simplifier = ExprSimplifier::new(context.build());

        let body = simplifier.coerce(self.body.clone(), &schema)?;
        let body =
            body.transform_up(|node| GuardExpressions.rewrite(node, &schema, &self.options))?.data;
        let body = simplifier.simplify(body)?;
        let mut props = ExecutionProps::new();
        props.mark_start_execution(self.options.clone());
        let body = create_physical_expr(&body, &schema, &props)?;
        Ok(Compiled { output: body.data_type(&input)?, input, body })
    }
}

impl PartialEq for Piece {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.body == other.body
    }
}

impl Eq for Piece {}

impl Hash for Piece {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Piece {
    fn name(&self) -> &str {
        "piece"
    }

    fn schema_name(&self, _: &[Expr]) -> Result<String> {
        Ok(self.name.clone())
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(self.compiled(types)?.output)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let types: Vec<_> = call.args.iter().map(ColumnarValue::data_type).collect();
        let Compiled { input, body, .. } = self.compiled(&types)?;
        let columns =
            call.args.iter().map(|arg| arg.to_array(call.number_rows)).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(call.number_rows));
        body.evaluate(&RecordBatch::try_new_with_options(input, columns, &options)?)
    }
}
