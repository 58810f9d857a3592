//! Proving that no join counts an event twice, before its rows are stored.

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::util::display::array_value_to_string;
use futures::TryStreamExt;
use noctua_api::DuplicateKey;
use noctua_pipeline::Bound;
use noctua_rewrite::KeyCheck;
use noctua_sql::TableName;
use noctua_time::TimeSet;

use super::{Planner, Result};
use crate::errors::in_run;

impl Planner<'_> {
    /// Fails on a duplicate key in a joined source that reads a table which `is_unproven`.
    pub(super) async fn check_keys(&self, is_unproven: impl Fn(&TableName) -> bool) -> Result<()> {
        let mut checks = self.physical(&TimeSet::everything())?.key_checks;
        checks.retain(|check| check.tables.iter().any(&is_unproven));
        for KeyCheck { dimension_source, tables, versioned, key, sql } in checks {
            let check = Bound { sql, pins: self.pins.to_vec() };
            let (mut found, mut examples) = (self.workspace.execute(&check).await?, Vec::new());
            while let Some(batch) = found.try_next().await? {
                for row in 0..batch.num_rows() {
                    examples.push(example(&batch, row)?);
                }
            }
            if !examples.is_empty() {
                let duplicate = DuplicateKey { dimension_source, tables, versioned, key, examples };
                return Err(in_run(duplicate));
            }
        }
        Ok(())
    }
}

/// A key's values, and how many rows have them.
fn example(batch: &RecordBatch, row: usize) -> Result<(Vec<String>, u64)> {
    let values = batch.columns().iter().map(|column| array_value_to_string(column, row));
    let mut values = values.collect::<std::result::Result<Vec<_>, _>>()?;
    let rows = values.pop().and_then(|rows| rows.parse().ok());
    let rows = rows.ok_or(ArrowError::SchemaError("a key check must end with a count".into()))?;
    Ok((values, rows))
}
