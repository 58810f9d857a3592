//! `DATE_TRUNC(grain, time)`. DataFusion's goes by way of nanoseconds, and so fails after 2262.

use std::cell::Cell;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use noctua_sql::Grain;
use noctua_time::Moment;

use crate::embedded::types::strict_cast;

/// Cuts an instant in UTC.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Truncate(Signature);

impl Truncate {
    pub(super) fn new() -> Self {
        Self(Signature::any(2, Volatility::Immutable))
    }
}

impl ScalarUDFImpl for Truncate {
    fn name(&self) -> &str {
        "date_trunc"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        let zone = if let DataType::Timestamp(_, zone) = &args[1] { zone.clone() } else { None };
        Ok(DataType::Timestamp(TimeUnit::Microsecond, zone))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let grain = super::text(&call.args[0]).and_then(Grain::named);
        let grain =
            grain.ok_or_else(|| exec_datafusion_err!("DATE_TRUNC needs the name of a grain"))?;
        let ty = call.return_type();
        let times = strict_cast(&call.args[1].to_array(call.number_rows)?, ty)?;
        // Neighbouring rows are mostly in one bucket, which spares the calendar.
        let (step, bucket) = (grain.step(), Cell::new((Moment(0), Moment(0))));
        let starts = times
            .as_primitive::<TimestampMicrosecondType>()
            .try_unary::<_, TimestampMicrosecondType, _>(|time| {
                let (mut start, end) = bucket.get();
                if !(start..end).contains(&Moment(time)) {
                    start = Moment(time).floor(grain);
                    bucket.set((start, start.moved(step)));
                }
                let outside =
                    || exec_datafusion_err!("DATE_TRUNC met a time outside the years 1 to 9999");
                Moment(time).is_finite().then_some(start.0).ok_or_else(outside)
            })?;
        Ok(ColumnarValue::Array(Arc::new(starts.with_data_type(ty.clone()))))
    }
}
