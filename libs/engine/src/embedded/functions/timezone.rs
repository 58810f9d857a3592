//! `TIMEZONE(zone, time)`. DataFusion's own conversion fails on a time that the clocks skip or repeat.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility,
};
use noctua_time::{Moment, Zone};

use crate::embedded::types::{UTC, strict_cast};

/// Gives an instant's wall clock, a wall clock's instant, or a date's first instant.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Timezone(Signature);

impl Timezone {
    pub(super) fn new() -> Self {
        Self(Signature::any(2, Volatility::Immutable))
    }
}

fn is_instant(ty: &DataType) -> bool {
    matches!(ty, DataType::Timestamp(_, Some(_)))
}

fn micros(instant: bool) -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, instant.then(|| UTC.into()))
}

impl ScalarUDFImpl for Timezone {
    fn name(&self) -> &str {
        "timezone"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(micros(!is_instant(&args[1])))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let zone = super::text(&call.args[0]).and_then(|name| name.parse().ok());
        let zone = zone.ok_or_else(|| exec_datafusion_err!("TIMEZONE needs the name of a zone"))?;
        let from = call.args[1].data_type();
        let convert = match from {
            DataType::Date32 => Zone::first_instant,
            _ if is_instant(&from) => Zone::wall_clock,
            _ => Zone::instant,
        };
        let times =
            strict_cast(&call.args[1].to_array(call.number_rows)?, &micros(is_instant(&from)))?;
        let times = times.as_primitive::<TimestampMicrosecondType>();
        let converted =
            times.unary::<_, TimestampMicrosecondType>(|time| convert(zone, Moment(time)).0);
        Ok(ColumnarValue::Array(Arc::new(converted.with_data_type(micros(!is_instant(&from))))))
    }
}
