//! Replaces each `magic.<source>` by its table, or by the dataset that serves it, and the joins
//! that the SELECT needs. Conditions on time become plain ranges, which prune files.
//!
//! ```text
//! SELECT origin__name, is_cancelled FROM magic.flights WHERE metric_time__month = '2013-02-01'
//! ```
//! becomes
//! ```text
//! SELECT origin.name, flights.dep_time IS NULL
//! FROM air.flights AS flights
//! LEFT JOIN (SELECT airports.faa AS __key, airports.name AS name FROM air.airports AS airports)
//!   AS origin ON flights.origin = origin.__key
//! WHERE flights.time_hour >= TIMESTAMP '2013-02-01' AND flights.time_hour < TIMESTAMP '2013-03-01'
//! ```

use noctua_selection::Reading;
use noctua_sql::ast::Query;

use crate::{
    Result,
    context::Context,
    datasets,
    magic::Magic,
    scan::{Joined, Scan},
};

/// `readings` has an entry for each scan of an event source, in order. One without is read live.
pub(crate) fn join_dimensions<'m>(
    query: &mut Query,
    readings: &[Option<Reading>],
    joined: &mut Joined<'m>,
    cx: &Context<'m>,
) -> Result<()> {
    let mut readings = readings.iter();
    query.each_select(&mut |select| {
        let Some(Magic::Source(source)) = Magic::of(select, cx.model)? else { return Ok(()) };
        let scan = Scan::of(select, source, cx)?;
        match source.entity().is_none().then(|| readings.next()).flatten() {
            Some(Some(reading)) => datasets::serve(select, scan, reading, joined, cx),
            _ => scan.read_live(select, joined, cx),
        }
    })
}
