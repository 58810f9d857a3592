//! The functions that the rewriter's SQL uses and DataFusion lacks, or has with another meaning.

mod percentile;
mod pooled;
mod series;
mod timezone;
mod truncate;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{AggregateUDF, ColumnarValue, ScalarUDF};

pub(super) fn register(registry: &mut impl FunctionRegistry) -> Result<()> {
    registry.register_udf(Arc::new(ScalarUDF::from(series::Series::new())))?;
    registry.register_udf(Arc::new(ScalarUDF::from(timezone::Timezone::new())))?;
    registry.register_udf(Arc::new(ScalarUDF::from(truncate::Truncate::new())))?;
    registry.register_udaf(Arc::new(pooled::var_pooled()))?;
    for interpolates in [true, false] {
        let percentile = percentile::Percentile::new(interpolates);
        registry.register_udaf(Arc::new(AggregateUDF::from(percentile)))?;
    }
    Ok(())
}

/// An argument that is text, and the same for every row.
fn text(argument: &ColumnarValue) -> Option<&str> {
    let ColumnarValue::Scalar(value) = argument else { return None };
    value.try_as_str().flatten()
}
