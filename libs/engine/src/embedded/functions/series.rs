//! `SERIES(first, last [, step])`: the list that `GENERATE_SERIES` makes rows of.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Int64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use noctua_sql::Interval;
use noctua_time::Moment;

use crate::embedded::types::strict_cast;

/// The most values in one series: nearly two years of minutes.
const MAX_VALUES: usize = 1_000_000;

/// The most in all the series of one batch, which are in memory together.
const MAX_IN_BATCH: usize = 16 * MAX_VALUES;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Series(Signature);

impl Series {
    pub(super) fn new() -> Self {
        Self(Signature::variadic_any(Volatility::Immutable))
    }
}

fn element(first: &DataType) -> DataType {
    match first {
        DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
        _ => DataType::Int64,
    }
}

#[derive(Clone, Copy)]
enum Step {
    Number(i64),
    Time(Interval),
}

impl Step {
    fn at(steps: Option<&ArrayRef>, row: usize) -> Option<Self> {
        let Some(steps) = steps else { return Some(Self::Number(1)) };
        if let Some(numbers) = steps.as_primitive_opt::<Int64Type>() {
            return numbers.is_valid(row).then(|| Self::Number(numbers.value(row)));
        }
        let by = steps
            .as_primitive_opt::<IntervalMonthDayNanoType>()
            .filter(|s| s.is_valid(row))?
            .value(row);
        Some(Self::Time(Interval {
            months: by.months,
            days: by.days,
            micros: by.nanoseconds / 1000,
        }))
    }

    fn after(self, value: i64) -> Option<i64> {
        match self {
            Self::Number(step) => value.checked_add(step),
            Self::Time(step) => {
                Some(Moment(value).moved(step)).filter(|next| next.is_finite()).map(|next| next.0)
            }
        }
    }
}

impl ScalarUDFImpl for Series {
    fn name(&self) -> &str {
        "series"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(DataType::new_list(element(&args[0]), true))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let args = call
            .args
            .iter()
            .map(|arg| arg.to_array(call.number_rows))
            .collect::<Result<Vec<_>>>()?;
        let ty = element(args[0].data_type());
        let numbers = |ends: &ArrayRef| strict_cast(&strict_cast(ends, &ty)?, &DataType::Int64);
        let (firsts, lasts) = (numbers(&args[0])?, numbers(&args[1])?);
        let ends = firsts.as_primitive::<Int64Type>().iter().zip(lasts.as_primitive::<Int64Type>());

        let (mut values, mut lengths) = (Vec::new(), Vec::new());
        for (row, (first, last)) in ends.enumerate() {
            let before = values.len();
            if let (Some(first), Some(last), Some(step)) = (first, last, Step::at(args.get(2), row))
            {
                let rises = step.after(first).is_none_or(|next| next >= first);
                let all = std::iter::successors(Some(first), |&value| step.after(value));
                let within =
                    all.take_while(|&value| if rises { value <= last } else { value >= last });
                values.extend(within.take(MAX_VALUES + 1));
            }
            lengths.push(values.len() - before);
            if values.len() - before > MAX_VALUES || values.len() > MAX_IN_BATCH {
                return exec_err!(
                    "more than {MAX_VALUES} time buckets or other values would be generated, which is \
                     the limit: group by a coarser grain, or narrow the range of metric_time"
                );
            }
        }
        let values = strict_cast(&(Arc::new(Int64Array::from(values)) as ArrayRef), &ty)?;
        let field = Arc::new(Field::new_list_field(ty, true));
        let lists = ListArray::try_new(field, OffsetBuffer::from_lengths(lengths), values, None)?;
        Ok(ColumnarValue::Array(Arc::new(lists)))
    }
}
