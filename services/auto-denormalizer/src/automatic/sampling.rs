//! Drawing a sample of a source's events, and finding values that cannot be worked out for all.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};
use futures::TryStreamExt;
use noctua_api::{Error, ErrorKind};
use noctua_engine::Batches;
use noctua_lattice::Sample;
use noctua_model::Model;
use noctua_runtime::compute;
use noctua_selection::{Contents, Stored};
use noctua_sql::ast::{Aggregate, Expr};
use noctua_sql::{AggregateFunction, Grain};
use noctua_time::{Axis, Moment, Zone};

use crate::designs::Designer;
use crate::{Refresher, Result, errors};

/// A sample is drawn again when it is this old, or its source has grown or shrunk by this factor.
const LIFETIME: Duration = Duration::from_hours(24);
const DRIFT: f64 = 1.25;

/// What has been learnt of the sources' rows under one model. A sample costs a scan, and a new one
/// would move every estimate a little.
#[derive(Default)]
pub(super) struct Samples {
    version: String,
    pub(super) drawn: HashMap<String, Drawn>,
    /// Values that fail on some event, as a cast does of text that is no number.
    pub(super) faulty: HashSet<Expr>,
    since: Option<Instant>,
}

impl Samples {
    /// Forgets what may no longer be so.
    pub(super) fn renew(&mut self, model: &Model) {
        if self.version != model.version() || self.since.is_none_or(|it| it.elapsed() > LIFETIME) {
            let (version, since) = (model.version().to_owned(), Some(Instant::now()));
            *self = Self { version, since, ..Self::default() };
        }
    }
}

pub(super) struct Drawn {
    pub(super) sample: Sample,
    /// A `sql:` source may have more or fewer events than its tables have rows.
    pub(super) events_per_row: f64,
    values: HashSet<Expr>,
    table_rows: u64,
}

impl Drawn {
    pub(super) fn serves(&self, values: &[&Expr], table_rows: u64) -> bool {
        let (least, most) = (self.table_rows.min(table_rows), self.table_rows.max(table_rows));
        most as f64 <= least as f64 * DRIFT && values.iter().all(|it| self.values.contains(it))
    }
}

/// The dimension set that holds just these values.
pub(super) fn holding<'e>(source: &str, values: impl IntoIterator<Item = &'e Expr>) -> Contents {
    let stored =
        |(at, value): (usize, &Expr)| Stored { column: format!("v{at}"), holds: value.clone() };
    Contents {
        event_source: source.to_owned(),
        grain: None,
        zone: Zone::UTC,
        values: values.into_iter().enumerate().map(stored).collect(),
        components: Vec::new(),
    }
}

impl Refresher {
    /// Samples `values` of a source whose tables have so many rows.
    pub(super) async fn draw(
        &self,
        model: &Model,
        source: &str,
        values: &[&Expr],
        table_rows: u64,
    ) -> Result<Drawn> {
        let most = 2 * Sample::ROWS - 1;
        let share = if table_rows <= most { 1.0 } else { Sample::ROWS as f64 / table_rows as f64 };
        let (axis, mut batches) =
            self.scan(model, holding(source, values.iter().copied()), share).await?;
        let (schema, mut kept, mut drawn) = (batches.schema(), Vec::new(), 0);
        while let Some(batch) = batches.try_next().await.map_err(errors::of_engine)? {
            let rows = batch.num_rows() as u64;
            kept.extend((drawn < most).then_some(batch));
            drawn += rows;
        }
        let values: Vec<_> = values.iter().copied().cloned().collect();
        let events_per_row = drawn as f64 / share / table_rows.max(1) as f64;
        let encode = move || {
            let sample = encoded(axis, &concat_batches(&schema, &kept)?, &values)?;
            Ok(Drawn { sample, events_per_row, values: HashSet::from_iter(values), table_rows })
        };
        compute(encode).await?.map_err(|error: ArrowError| Error::internal(error))
    }

    /// Those of `values` that fail on some event, found by halving.
    pub(super) async fn faulty(
        &self,
        model: &Model,
        source: &str,
        values: Vec<&Expr>,
    ) -> Result<Vec<Expr>> {
        let fails = async |values: &[&Expr]| {
            let count = |Stored { column, holds }| Stored {
                column,
                holds: Aggregate::of(AggregateFunction::Count, vec![holds]),
            };
            let mut counts =
                Contents { grain: Some(Grain::Year), ..holding(source, values.iter().copied()) };
            counts.components = counts.values.drain(..).map(count).collect();
            let all = async {
                let (_, batches) = self.scan(model, counts, 1.0).await?;
                batches.try_for_each(async |_| Ok(())).await.map_err(errors::of_engine)
            };
            match all.await {
                Err(error) if error.kind == ErrorKind::Execution => Ok(true),
                outcome => outcome.map(|()| false),
            }
        };
        let (mut suspects, mut faulty) = (vec![values.as_slice()], Vec::new());
        while let Some(some) = suspects.pop() {
            match some {
                [] => {}
                _ if !fails(some).await? => {}
                [value] => faulty.push(Expr::clone(value)),
                _ => suspects.extend(some.chunks(some.len().div_ceil(2))),
            }
        }
        Ok(faulty)
    }

    /// The rows of a dataset, from `share` of the events.
    async fn scan(&self, model: &Model, contents: Contents, share: f64) -> Result<(Axis, Batches)> {
        let design = Designer::new(&self.lake, model).of_contents(&contents).await?;
        let mut pins = Vec::new();
        for input in &design.inputs {
            pins.push(self.lake.pin(&input.table).await?);
        }
        let schemas = pins.iter().map(|pin| (pin.name.clone(), pin.schema.clone())).collect();
        let sql = noctua_rewrite::sample(model, &contents, share, &schemas, self.engine.dialect());
        let batches = self.engine.execute(&sql.map_err(errors::of_design)?, &pins).await;
        Ok((design.events.axis, batches.map_err(errors::of_engine)?))
    }
}

/// `rows` have the time, and then each of `values`.
fn encoded(axis: Axis, rows: &RecordBatch, values: &[Expr]) -> Result<Sample, ArrowError> {
    let times = cast(rows.column(0), &DataType::Timestamp(TimeUnit::Microsecond, None))?;
    let times = times.as_primitive::<TimestampMicrosecondType>();
    let mut sample = Sample::new(axis, times.iter().map(|time| time.map(Moment)));
    for (value, column) in values.iter().zip(&rows.columns()[1..]) {
        // Lists, maps, structs and UUIDs stay behind, as they do from a declared dimension set.
        let ty = column.data_type();
        if !ty.is_nested() && !matches!(ty, DataType::FixedSizeBinary(_) | DataType::Null) {
            let converter = RowConverter::new(vec![SortField::new(ty.clone())])?;
            sample.insert(value.clone(), &converter.convert_columns(std::slice::from_ref(column))?);
        }
    }
    Ok(sample)
}
