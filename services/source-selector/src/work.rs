//! How many rows a dataset would have a scan read, from the bounds of files.

use chrono::DateTime;
use noctua_lake::{Pin, Value, ValueRange};
use noctua_selection::{Candidate, Coverage, Need};
use noctua_sql::Type;
use noctua_time::{METRIC_TIME, Moment, TimeSet};

use crate::inquiry::{Built, Inquiry};

impl Inquiry<'_> {
    /// The work of the stored, live and appended parts together. None if a manifest is unreadable.
    pub(crate) async fn work(
        &mut self,
        need: &Need,
        built: &Built,
        coverage: &Coverage,
        appended_rows: u64,
    ) -> Option<u64> {
        let Built { design, table, .. } = built;
        let stored = self.rows(table, METRIC_TIME, need.axis.ty, &coverage.stored).await?;
        // Where bounds tell nothing, the live part is a whole scan whichever dataset it completes.
        let mut live = u64::from(!coverage.live.is_empty()) * u64::from(u32::MAX);
        if let (Some(events), Some(column)) = (&design.events.table, &design.events.time_column) {
            let events = self.pins.of(events).await.ok()?.clone();
            live = self.rows(&events, &column.name, column.ty, &coverage.live).await?;
        }
        Some(
            Candidate::new(need, &design.contents)
                .ok()?
                .work(stored, live.saturating_add(appended_rows)),
        )
    }

    /// The rows of the files whose `column` may hold one of `times`.
    async fn rows(&self, pin: &Pin, column: &str, ty: Type, times: &TimeSet) -> Option<u64> {
        if times.is_empty() {
            return Some(0);
        }
        let profile = self.lake.profile(pin, column).await.ok()?;
        let value = |at: Moment| {
            let time = DateTime::from_timestamp_micros(at.0).filter(|_| at.is_finite())?;
            Some(match ty {
                Type::Date => Value::Date(time.date_naive()),
                Type::Timestamp => Value::Timestamp(time.naive_utc()),
                Type::Instant => Value::Instant(time),
                _ => Value::Integer(time.timestamp()),
            })
        };
        let within = times.ranges().iter().map(|range| {
            let values = ValueRange { low: value(range.start), high: value(range.end.plus(-1)) };
            profile.within(&values).rows
        });
        // A file that spans several ranges is still read once.
        Some(within.fold(0, u64::saturating_add).min(profile.counts().rows))
    }
}
