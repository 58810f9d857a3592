//! The buckets that adding rows cannot put right. Not knowing only widens them.

use std::collections::BTreeMap;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use futures::TryStreamExt;
use noctua_datasets::restated;
use noctua_lake::{Change, Pin};
use noctua_pipeline::{Bound, Error};
use noctua_rewrite::changed_buckets;
use noctua_sql::{Grain, TableName};
use noctua_time::{Moment, TimeRange, TimeSet};
use tracing::debug;

use super::{Planner, Result, bucket};

/// Each range is a term of a query's condition. Past this many, the narrowest gaps are closed.
const MAX_RANGES: usize = 500;

/// Where a table's earlier rows are shown. The catalog has no table in it.
const EARLIER: &str = "noctua earlier";

impl Planner<'_> {
    /// The buckets in which `changes`, none of them empty, overwrote or deleted events, or changed
    /// what events join to.
    pub(super) async fn stale(&self, changes: &[&Change]) -> Result<TimeSet> {
        let design = self.recipe.design;
        let (own, joined): (Vec<&Change>, Vec<_>) = (changes.iter())
            .partition(|change| Some(&change.pin().name) == design.events.table.as_ref());
        let restated = own.first().map(|change| restated(&design.events, change));
        let mut stale = restated.transpose()?.unwrap_or_default();
        if !joined.is_empty() && stale != TimeSet::everything() {
            let rejoined = match self.rejoined(own.first().copied(), &joined).await {
                // Values of some types cannot be compared, and earlier rows may no longer compute.
                Err(error @ (Error::Sql(_) | Error::Engine(_))) => {
                    debug!("cannot tell which keys changed: {error}");
                    None
                }
                found => found?,
            };
            stale = stale.union(&rejoined.unwrap_or_else(TimeSet::everything));
        }
        Ok(design.events.axis.widen(bucket(design), &stale).coarsened(MAX_RANGES))
    }

    /// The times of the events that hold a key whose row changed, if that can be told.
    async fn rejoined(&self, own: Option<&Change>, joined: &[&Change]) -> Result<Option<TimeSet>> {
        let (model, design) = (self.recipe.model, self.recipe.design);
        // Events that came since need no second look: they are joined to the new rows anyway.
        let events = match own {
            Some(change) => self.before(change).await?,
            None => None,
        };
        let (mut pins, mut schemas) = (self.pins_with(events), self.schemas.clone());
        let mut earlier = BTreeMap::new();
        for (number, change) in joined.iter().enumerate() {
            let Some(old) = self.before(change).await? else { return Ok(None) };
            let name = TableName { namespace: EARLIER.to_owned(), name: number.to_string() };
            schemas.insert(name.clone(), old.schema.clone());
            earlier.insert(old.name.clone(), name.clone());
            pins.push(Pin { name, ..old });
        }

        let (grain, dialect) = (bucket(design).max(Grain::Hour), self.workspace.dialect());
        let sql = changed_buckets(model, &design.contents, grain, &earlier, &schemas, dialect)?;
        let Some(sql) = sql else { return Ok(None) };
        let mut found = self.workspace.execute(&Bound { sql, pins }).await?;
        let (mut starts, mut nulls) = (Vec::new(), false);
        while let Some(batch) = found.try_next().await? {
            let times = cast(batch.column(0), &DataType::Timestamp(TimeUnit::Microsecond, None))?;
            let times = times.as_primitive::<TimestampMicrosecondType>();
            starts.extend(times.iter().flatten().map(Moment).map(|at| TimeRange::spanning(at, at)));
            nulls |= times.iter().any(|time| time.is_none());
        }
        Ok(Some(design.events.axis.widen(grain, &TimeSet::new(starts, nulls))))
    }

    /// The table as it was before a change, unless that snapshot has expired.
    async fn before(&self, change: &Change) -> Result<Option<Pin>> {
        let (pin, snapshot_id) = (change.pin(), change.since().snapshot_id);
        if let Some(id) = snapshot_id {
            match self.workspace.lake().position_at_snapshot(pin, id).await {
                Err(noctua_lake::Error::NoSuchSnapshot { .. }) => return Ok(None),
                found => found?,
            };
        }
        Ok(Some(Pin { snapshot_id, ..pin.clone() }))
    }
}
