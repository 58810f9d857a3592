//! How a dataset's rows lie in files.

use chrono::DateTime;
use noctua_api::Error;
use noctua_lake::{Lake, PartitionBy, Touched, Value, ValueRange};
use noctua_rewrite::Design;
use noctua_sql::Grain;
use noctua_time::{METRIC_TIME, Moment, TimeRange, TimeSet};

/// Periods long enough that files are not tiny, and short enough that recomputing one bucket
/// rewrites little else.
pub(crate) async fn partitioning(lake: &Lake, design: &Design) -> Result<PartitionBy, Error> {
    let period = match design.contents.grain {
        Some(Grain::Month | Grain::Quarter | Grain::Year) => "year",
        Some(Grain::Hour | Grain::Day | Grain::Week) => "month",
        // It may have as many rows as its source, whose own partitioning shows how many those are.
        _ if is_partitioned_daily(lake, design).await? => "day",
        _ => "month",
    };
    format!("{period}({METRIC_TIME})").parse().map_err(Error::internal)
}

async fn is_partitioned_daily(lake: &Lake, design: &Design) -> Result<bool, Error> {
    let (Some(table), Some(column)) = (&design.events.table, &design.events.time_column) else {
        return Ok(false);
    };
    let period = lake.time_partition(&lake.pin(table).await?, &column.name).await?;
    Ok(period.is_some_and(|period| period <= Grain::Day))
}

/// The values that a dataset's time column has at `times`.
pub(super) fn values_at(times: &TimeSet) -> Touched {
    let value = |moment: Moment| {
        let time = DateTime::from_timestamp_micros(moment.0).filter(|_| moment.is_finite());
        time.map(Value::Instant)
    };
    let values =
        |range: &TimeRange| ValueRange { low: value(range.start), high: value(range.end.plus(-1)) };
    Touched::new(times.ranges().iter().map(values), times.has_nulls())
}
