//! `SUM` and `AVG` that cannot wrap around.
//!
//! DataFusion's own accumulators do the adding, in a type too wide to overflow. Only the result
//! must fit, so whether a query fails does not depend on the order of its rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, FieldRef, Int64Type, i256};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, ReversedUDAF, Signature,
};

use super::types::strict_cast;

/// 128 bits hold 10^14 of the largest decimals of this many digits, added up.
const SAFE_DIGITS: u8 = 24;

/// `function`, adding in a wider type where it could overflow.
pub(super) fn without_overflow(function: Arc<AggregateUDF>) -> Arc<AggregateUDF> {
    Arc::new(AggregateUDF::new_from_impl(Total(function)))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Total(Arc<AggregateUDF>);

/// The fields that the inner function works in, and the type that its result goes back to.
struct Widening {
    input: [FieldRef; 1],
    output: FieldRef,
    result: DataType,
}

impl Total {
    fn widening(&self, inputs: &[FieldRef], result: &FieldRef) -> Result<Option<Widening>> {
        let wide = match inputs[0].data_type() {
            DataType::Int64 => DataType::Decimal128(38, 0),
            DataType::Decimal128(digits, scale) if *digits > SAFE_DIGITS => {
                DataType::Decimal256(60, *scale)
            }
            _ => return Ok(None),
        };
        let input = [Arc::new(inputs[0].as_ref().clone().with_data_type(wide))];
        let output = self.0.return_field(&input)?;
        Ok(Some(Widening { input, output, result: result.data_type().clone() }))
    }

    /// Makes an accumulator with `make`, and boxes it by `widened` if it needs widening.
    fn build<A>(
        &self,
        args: AccumulatorArgs,
        make: impl Fn(&AggregateUDF, AccumulatorArgs) -> Result<A>,
        widened: impl Fn(Widened<A>) -> A,
    ) -> Result<A> {
        let Some(widening) = self.widening(args.expr_fields, &args.return_field)? else {
            return make(&self.0, args);
        };
        let args = AccumulatorArgs {
            expr_fields: &widening.input,
            return_field: widening.output.clone(),
            ..args
        };
        let inner = make(&self.0, args)?;
        Ok(widened(Widened {
            inner,
            wide: widening.input[0].data_type().clone(),
            result: widening.result,
        }))
    }
}

impl AggregateUDFImpl for Total {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        self.0.return_type(args)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        match self.widening(args.input_fields, &args.return_field)? {
            Some(Widening { input, output, .. }) => self.0.state_fields(StateFieldsArgs {
                input_fields: &input,
                return_field: output,
                ..args
            }),
            None => self.0.state_fields(args),
        }
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.build(args, AggregateUDF::accumulator, |widened| Box::new(widened))
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.build(args, AggregateUDF::create_sliding_accumulator, |widened| Box::new(widened))
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        self.0.groups_accumulator_supported(args)
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        self.build(args, AggregateUDF::create_groups_accumulator, |widened| Box::new(widened))
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}

/// An accumulator whose input is widened and whose result is narrowed. Its state stays wide.
#[derive(Debug)]
struct Widened<A> {
    inner: A,
    wide: DataType,
    result: DataType,
}

impl<A> Widened<A> {
    fn widen(&self, values: &[ArrayRef]) -> Result<[ArrayRef; 1]> {
        // Arrow's cast would scale and check each value.
        let wide = self.wide.clone();
        Ok([if let Some(integers) = values[0].as_primitive_opt::<Int64Type>() {
            Arc::new(integers.unary::<_, Decimal128Type>(i128::from).with_data_type(wide))
        } else if let Some(decimals) = values[0].as_primitive_opt::<Decimal128Type>() {
            Arc::new(decimals.unary::<_, Decimal256Type>(i256::from_i128).with_data_type(wide))
        } else {
            strict_cast(&values[0], &wide)?
        }])
    }

    fn narrow(&self, totals: &ArrayRef) -> Result<ArrayRef> {
        strict_cast(totals, &self.result).map_err(|_| {
            exec_datafusion_err!(
                "Arithmetic overflow: a total does not fit in {}; cast its values to a wider DECIMAL or to DOUBLE",
                self.result
            )
        })
    }
}

impl Accumulator for Widened<Box<dyn Accumulator>> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.inner.update_batch(&self.widen(values)?)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.inner.retract_batch(&self.widen(values)?)
    }

    fn supports_retract_batch(&self) -> bool {
        self.inner.supports_retract_batch()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.inner.merge_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let total = self.inner.evaluate()?.to_array()?;
        ScalarValue::try_from_array(&self.narrow(&total)?, 0)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}

impl GroupsAccumulator for Widened<Box<dyn GroupsAccumulator>> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.inner.update_batch(&self.widen(values)?, groups, filter, group_count)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        self.inner.convert_to_state(&self.widen(values)?, filter)
    }

    fn supports_convert_to_state(&self) -> bool {
        self.inner.supports_convert_to_state()
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        self.inner.state(emit)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.inner.merge_batch(states, groups, filter, group_count)
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let totals = self.inner.evaluate(emit)?;
        self.narrow(&totals)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}
