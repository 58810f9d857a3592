//! Recomputing rows although their inputs have not changed.

use chrono::{DateTime, NaiveDate, NaiveDateTime};
use noctua_sql::Type;

use crate::{Error, Result, Spans};

/// The part of a target to recompute, by the pipeline's `range` column. With no bound it is all.
#[derive(Clone, Debug, Default)]
pub struct Backfill {
    /// The first date, time or number.
    pub from: Option<String>,
    /// The one after the last.
    pub to: Option<String>,
}

impl Backfill {
    pub(super) fn is_whole(&self) -> bool {
        self.from.is_none() && self.to.is_none()
    }

    pub(super) fn spans(&self, ty: Type) -> Result<Spans> {
        let bound = |text: &Option<String>, open| text.as_ref().map_or(Ok(open), |t| value(t, ty));
        let range = bound(&self.from, i64::MIN)?..bound(&self.to, i64::MAX)?;
        if range.is_empty() {
            let message =
                "the backfill is empty: it ends just before --to, which must be after --from";
            return Err(Error::Backfill(message.to_owned()));
        }
        Ok(Spans::new([range], false))
    }
}

fn value(text: &str, ty: Type) -> Result<i64> {
    let unfit = |kind| Error::Backfill(format!("`{text}` is not {kind}"));
    if ty.is_integer() {
        return text.trim().parse().map_err(|_| unfit("a whole number"));
    }
    // chrono would read `01-02-03` as a date in the year 1.
    let iso = Some(text.trim().replacen('T', " ", 1)).filter(|iso| iso.find('-') == Some(4));
    let time = iso.and_then(|iso| {
        let local = |format| NaiveDateTime::parse_from_str(&iso, format).ok();
        let zoned = |format| DateTime::parse_from_str(&iso, format).ok().map(|t| t.naive_utc());
        let day = NaiveDate::parse_from_str(&iso, "%F").ok().map(NaiveDateTime::from);
        (day.or_else(|| local("%F %T%.f")).or_else(|| local("%F %R")))
            .or_else(|| zoned("%F %T%.f %#z"))
            .or_else(|| zoned("%F %R %#z"))
    });
    let micros = time.map(|time| time.and_utc().timestamp_micros());
    micros.ok_or_else(|| unfit("a date or a time such as 2025-01-31 or '2025-01-31 14:00'"))
}
