//! `VAR_POOLED(count, mean, variance)`: the population variance of several groups taken as one.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, AggregateUDF, Volatility, create_udaf};

pub(super) fn var_pooled() -> AggregateUDF {
    let three = vec![DataType::Float64; 3];
    let start = Arc::new(|_: datafusion::logical_expr::function::AccumulatorArgs| {
        Ok(Box::<Pool>::default() as Box<dyn Accumulator>)
    });
    create_udaf(
        "var_pooled",
        three.clone(),
        Arc::new(DataType::Float64),
        Volatility::Immutable,
        start,
        Arc::new(three),
    )
}

#[derive(Debug, Default)]
struct Pool {
    count: f64,
    mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

impl Pool {
    fn variance(&self) -> Option<f64> {
        (self.count > 0.0).then(|| self.squares / self.count)
    }
}

impl Accumulator for Pool {
    /// Chan, Golub and LeVeque's pairwise update, which subtracts no large numbers.
    fn update_batch(&mut self, groups: &[ArrayRef]) -> Result<()> {
        let [counts, means, variances] =
            [0, 1, 2].map(|at| groups[at].as_primitive::<Float64Type>());
        for ((count, mean), variance) in counts.iter().zip(means).zip(variances) {
            let (Some(count), Some(mean), Some(variance)) = (count, mean, variance) else {
                continue;
            };
            if count > 0.0 {
                let (share, apart) = (count / (self.count + count), mean - self.mean);
                self.squares += variance * count + self.count * share * apart * apart;
                self.mean += apart * share;
                self.count += count;
            }
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.count.into(), self.mean.into(), self.variance().into()])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.variance().into())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}
