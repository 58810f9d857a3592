//! What metadata says of one column over a whole table, for choosing between tables without reading them.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use iceberg::spec::{NestedField, PrimitiveType, Transform};
use moka::future::Cache;
use noctua_sql::{Grain, Type};

use crate::files::StoredFile;
use crate::lineage::inherited;
use crate::pin::sql_type;
use crate::{Counts, Error, Lake, Pin, Result, Touched, Value, ValueRange};

/// The summary property in which a writer states how far a table is complete.
pub(crate) const WATERMARK_PROPERTY: &str = "noctua.watermark";

/// Over all cached profiles. Each file takes about 200 bytes.
const CACHED_FILES: u64 = 500_000;

/// By metadata location, snapshot and field id.
pub(crate) type ProfileCache = Cache<(String, Option<i64>, i32), Arc<Profile>>;

pub(crate) fn cache() -> ProfileCache {
    let files = |profile: &Profile| profile.counts.files.saturating_add(1);
    Cache::builder()
        .max_capacity(CACHED_FILES)
        .weigher(move |_, profile: &Arc<Profile>| files(profile).try_into().unwrap_or(u32::MAX))
        .build()
}

/// How a table's files lie along one column.
#[derive(Debug)]
pub struct Profile {
    ty: Type,
    values: Touched,
    counts: Counts,
    /// The files that have a value, in order of their lower bounds.
    by_low: RunningTotals,
    /// The same in order of their upper bounds.
    by_high: RunningTotals,
}

/// Each file's range, with the size of the files up to and including it.
#[derive(Debug)]
struct RunningTotals(Vec<(ValueRange, Counts)>);

impl RunningTotals {
    fn new(mut files: Vec<(ValueRange, Counts)>) -> Self {
        let mut total = Counts::default();
        for (_, counts) in &mut files {
            total = total + *counts;
            *counts = total;
        }
        Self(files)
    }

    /// The size of the leading files that pass `test`.
    fn leading(&self, test: impl Fn(&ValueRange) -> bool) -> Counts {
        let passing = &self.0[..self.0.partition_point(|(range, _)| test(range))];
        passing.last().map(|(_, total)| *total).unwrap_or_default()
    }
}

impl Profile {
    fn new(files: &[StoredFile], field: &NestedField) -> Self {
        let values: Vec<_> = files.iter().map(|file| Touched::of(file, field)).collect();
        let mut by_low: Vec<_> = (values.iter().zip(files))
            .filter_map(|(values, file)| Some((values.bounds()?, Counts::of([file]))))
            .collect();
        let mut by_high = by_low.clone();
        by_low.sort_by(|a, b| a.0.by_low(&b.0));
        by_high.sort_by(|a, b| a.0.by_high(&b.0));
        Self {
            ty: sql_type(&field.field_type),
            values: values.into_iter().collect(),
            counts: Counts::of(files),
            by_low: RunningTotals::new(by_low),
            by_high: RunningTotals::new(by_high),
        }
    }

    /// The values that the column may have. Rows that delete files hide still count.
    pub fn values(&self) -> &Touched {
        &self.values
    }

    /// The size of all the data files.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// The size of the data files that may hold a value in `range`, found by binary search.
    pub fn within(&self, range: &ValueRange) -> Counts {
        if range.precedes(range) {
            return Counts::default();
        }
        let range = range.clone().retimed(self.ty);
        let started = self.by_low.leading(|file| !range.precedes(file));
        started.less(self.by_high.leading(|file| file.precedes(&range)))
    }

    /// Values, in order, that divide the files into runs of at least `rows` rows, each with the
    /// rows of the files that end by it. None lies where files of over half that many straddle it.
    pub fn cuts(&self, rows: u64) -> Vec<(Value, u64)> {
        let (mut cuts, mut last) = (Vec::new(), 0);
        let all = self.by_high.leading(|_| true).rows;
        for (range, ended) in &self.by_high.0 {
            let Some(high) = &range.high else { break };
            let started = || self.by_low.leading(|file| !range.precedes(file)).rows;
            if ended.rows - last >= rows
                && ended.rows < all
                && started().saturating_sub(ended.rows) <= rows / 2
            {
                cuts.push((high.clone(), ended.rows));
                last = ended.rows;
            }
        }
        cuts
    }
}

impl Lake {
    /// The profile of one column. Asking again of the same pin reads nothing.
    pub async fn profile(&self, pin: &Pin, column: &str) -> Result<Arc<Profile>> {
        let table = self.open_pin(pin).await?;
        let field = pin.field(&table, column)?;
        let key = (pin.metadata_location.clone(), pin.snapshot_id, field.id);
        if let Some(profile) = self.profiles.get(&key).await {
            return Ok(profile);
        }
        let profile = Arc::new(Profile::new(&self.all_files(pin).await?, field));
        self.profiles.insert(key, profile.clone()).await;
        Ok(profile)
    }

    /// The shortest period by which the table's present partitioning divides `column`.
    pub async fn time_partition(&self, pin: &Pin, column: &str) -> Result<Option<Grain>> {
        let table = self.open_pin(pin).await?;
        let field = pin.field(&table, column)?;
        let is_date = field.field_type.as_primitive_type() == Some(&PrimitiveType::Date);
        let parts = table.metadata().default_partition_spec().fields();
        let by = |transform| {
            parts.iter().any(|part| part.source_id == field.id && part.transform == transform)
        };
        let finest_first = [
            (Grain::Hour, by(Transform::Hour)),
            (Grain::Day, by(Transform::Day) || (is_date && by(Transform::Identity))),
            (Grain::Month, by(Transform::Month)),
            (Grain::Year, by(Transform::Year)),
        ];
        Ok(finest_first.into_iter().find_map(|(grain, divides)| divides.then_some(grain)))
    }

    /// The time in the snapshot property `noctua.watermark`, if the last writer to change the rows
    /// stated one. With no offset it is in UTC.
    pub async fn watermark(&self, pin: &Pin) -> Result<Option<DateTime<Utc>>> {
        let table = self.open_pin(pin).await?;
        let parse = |text: &str| {
            parse_time(text).ok_or_else(|| {
                let cause = format!(
                    "its snapshot property {WATERMARK_PROPERTY} is `{text}`; write a time such as 2024-01-31T00:00:00Z"
                );
                Error::unreadable(&pin.name.to_string(), cause)
            })
        };
        inherited(pin, &table, WATERMARK_PROPERTY)?.map(parse).transpose()
    }
}

fn parse_time(text: &str) -> Option<DateTime<Utc>> {
    let text = text.trim().replacen(' ', "T", 1);
    let wall_clock = || {
        let midnight = || text.parse().map(|date: NaiveDate| date.and_time(NaiveTime::MIN));
        text.parse::<NaiveDateTime>().or_else(|_| midnight())
    };
    text.parse().or_else(|_| wall_clock().map(|time| time.and_utc())).ok()
}
