//! `PERCENTILE_CONT(value, fraction)` and `PERCENTILE_DISC(value, fraction)`, exactly.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_empty_array};
use arrow::compute::{concat, filter, is_not_null, sort};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue, exec_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature, Volatility};
use datafusion::physical_expr::expressions::Literal;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Percentile {
    /// Whether it may give a number between two values, which are then floats.
    interpolates: bool,
    signature: Signature,
}

impl Percentile {
    pub(super) fn new(interpolates: bool) -> Self {
        Self { interpolates, signature: Signature::any(2, Volatility::Immutable) }
    }
}

impl AggregateUDFImpl for Percentile {
    fn name(&self) -> &str {
        if self.interpolates { "percentile_cont" } else { "percentile_disc" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(args[0].clone())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let values = DataType::new_list(args.return_type().clone(), true);
        Ok(vec![Arc::new(Field::new(format!("{}[values]", args.name), values, true))])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let fraction =
            args.exprs[1].downcast_ref::<Literal>().map(|f| f.value().cast_to(&DataType::Float64));
        let Some(Ok(ScalarValue::Float64(Some(fraction @ 0.0..=1.0)))) = fraction else {
            return exec_err!("a percentile needs a number from 0 to 1");
        };
        let none = new_empty_array(args.return_type());
        Ok(Box::new(Values {
            interpolates: self.interpolates,
            fraction,
            parts: vec![none],
            bytes: 0,
        }))
    }
}

#[derive(Debug)]
struct Values {
    interpolates: bool,
    fraction: f64,
    /// Never empty, and without NULLs.
    parts: Vec<ArrayRef>,
    bytes: usize,
}

impl Values {
    fn keep(&mut self, values: &ArrayRef) -> Result<()> {
        let present = filter(values, &is_not_null(values)?)?;
        self.bytes += present.to_data().get_slice_memory_size()?;
        self.parts.push(present);
        Ok(())
    }

    fn all(&self) -> Result<ArrayRef> {
        Ok(concat(&self.parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }
}

impl Accumulator for Values {
    fn update_batch(&mut self, args: &[ArrayRef]) -> Result<()> {
        self.keep(&args[0])
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![SingleRowListArrayBuilder::new(self.all()?).build_list_scalar()])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        states[0].as_list::<i32>().iter().flatten().try_for_each(|values| self.keep(&values))
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let sorted = sort(&self.all()?, None)?;
        let count = sorted.len() as f64;
        if sorted.is_empty() {
            return sorted.data_type().try_into();
        }
        match sorted.as_primitive_opt::<Float64Type>().filter(|_| self.interpolates) {
            Some(numbers) => {
                let place = self.fraction * (count - 1.0);
                let [below, above] =
                    [place.floor(), place.ceil()].map(|at| numbers.value(at as usize));
                Ok(if below == above { below } else { below + (above - below) * place.fract() }
                    .into())
            }
            None => ScalarValue::try_from_array(
                &sorted,
                ((self.fraction * count).ceil() as usize).max(1) - 1,
            ),
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.bytes
    }
}
