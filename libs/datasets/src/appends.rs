//! What adding rows would put right in a dataset.

use noctua_lake::{Error, Lake, Pin};
use noctua_rewrite::Design;
use noctua_sql::TableName;
use noctua_time::TimeSet;

use crate::restated;

/// The events that were appended to a dataset's source since it was refreshed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Appends {
    /// The table of the events.
    pub events: TableName,
    /// Its snapshot that the dataset reflects, if it had one.
    pub since: Option<i64>,
    /// How many there are.
    pub rows: u64,
    /// The times at which they are not all that changed.
    pub restated: TimeSet,
}

/// The appends, if any, that the dataset in `table` misses. Ask only if its
/// [`freshness`](crate::freshness) with the same `pins` is [`Drift::Times`](crate::Drift::Times).
pub async fn appends(
    lake: &Lake,
    design: &Design,
    table: &Pin,
    pins: &[Pin],
) -> Result<Option<Appends>, Error> {
    let is_events = |name: &TableName| Some(name) == design.events.table.as_ref();
    let lineage = lake.lineage(table).await?;
    let read = lineage.iter().flat_map(|it| &it.inputs).find(|read| is_events(&read.table));
    let Some((pin, read)) = pins.iter().find(|pin| is_events(&pin.name)).zip(read) else {
        return Ok(None);
    };
    let change = lake.changes_since(pin, read).await?;
    let (events, since) = (pin.name.clone(), change.since().snapshot_id);
    let (rows, restated) = (change.appended_counts().rows, restated(&design.events, &change)?);
    Ok((rows > 0).then_some(Appends { events, since, rows, restated }))
}
