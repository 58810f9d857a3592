//! Sorts rows into partitions.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};
use arrow::row::{RowConverter, SortField};
use iceberg::arrow::arrow_primitive_to_literal;
use iceberg::arrow::record_batch_projector::RecordBatchProjector;
use iceberg::spec::{Literal, PartitionSpec, SchemaRef, Struct, Transform, Type};
use iceberg::transform::create_transform_function;

use crate::Result;

/// The day since 1970 of a timestamp in microseconds. The iceberg crate's own transform
/// puts the last second of a day before 1970 into the next day.
pub(crate) fn day_of(micros: i64) -> i32 {
    const MICROS_PER_DAY: i64 = 86_400_000_000;
    // An i64 of microseconds spans fewer than 2^28 days.
    micros.div_euclid(MICROS_PER_DAY) as i32
}

pub(super) struct Partitioner {
    sources: RecordBatchProjector,
    /// Each field's transform and the type of its result.
    fields: Vec<(Transform, Type)>,
}

impl Partitioner {
    pub(super) fn new(spec: &PartitionSpec, schema: &SchemaRef) -> Result<Self> {
        let source_ids: Vec<_> = spec.fields().iter().map(|field| field.source_id).collect();
        let key = spec.partition_type(schema)?;
        let types = key.fields().iter().map(|field| field.field_type.as_ref().clone());
        Ok(Self {
            sources: RecordBatchProjector::from_iceberg_schema(schema.clone(), &source_ids)?,
            fields: spec.fields().iter().map(|field| field.transform).zip(types).collect(),
        })
    }

    /// Each partition that the batch has rows of, with the positions of those rows.
    pub(super) fn split(&self, batch: &RecordBatch) -> Result<Vec<(Struct, Vec<usize>)>> {
        if self.fields.is_empty() {
            return Ok(vec![(Struct::empty(), (0..batch.num_rows()).collect())]);
        }
        let sources = self.sources.project_column(batch.columns())?;
        let values = self
            .fields
            .iter()
            .zip(sources)
            .map(|((transform, _), source)| apply(*transform, source));
        let values = values.collect::<Result<Vec<_>>>()?;

        // Grouping by encoded bytes builds a key of literals once a partition, not once a row.
        let encoding = values.iter().map(|array| SortField::new(array.data_type().clone()));
        let keys = RowConverter::new(encoding.collect())?.convert_columns(&values)?;
        let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
        for (row, key) in keys.iter().enumerate() {
            groups.entry(key).or_default().push(row);
        }
        groups.into_values().map(|rows| Ok((self.key_at(&values, rows[0])?, rows))).collect()
    }

    fn key_at(&self, values: &[ArrayRef], row: usize) -> Result<Struct> {
        let literal =
            |(array, (_, ty)): (&ArrayRef, &(Transform, Type))| -> Result<Option<Literal>> {
                if array.is_null(row) {
                    return Ok(None);
                }
                Ok(arrow_primitive_to_literal(&array.slice(row, 1), ty)?.pop().flatten())
            };
        values.iter().zip(&self.fields).map(literal).collect()
    }
}

fn apply(transform: Transform, source: ArrayRef) -> Result<ArrayRef> {
    if let (Transform::Day, DataType::Timestamp(TimeUnit::Microsecond, _)) =
        (transform, source.data_type())
    {
        let times = source.as_primitive::<TimestampMicrosecondType>();
        return Ok(Arc::new(times.unary::<_, Date32Type>(day_of)));
    }
    Ok(create_transform_function(&transform)?.transform(source)?)
}
