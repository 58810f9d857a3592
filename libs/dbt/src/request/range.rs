//! `--start-time` and `--end-time`, widened to whole buckets.

use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use noctua_model::Source;
use noctua_sql::{
    Error, Grain, Type,
    ast::{BinaryOp, Expr, Literal},
};

use super::{MetricQuery, condition::Condition};
use crate::{
    Result,
    term::{METRIC_TIME, Term, Unit},
};

/// The range as conditions on the finest `metric_time` that is grouped by, or else that there is.
pub(super) fn conditions(
    request: &MetricQuery,
    keys: &[Term],
    sources: &[&Source],
) -> Result<Vec<Condition>> {
    let grouped = keys.iter().filter(|key| key.path == METRIC_TIME).filter_map(Term::unit).min();
    let read = |text: &Option<String>| text.as_deref().map(time).transpose();
    let (start, end) = (read(&request.start_time)?, read(&request.end_time)?);
    if start.zip(end).is_some_and(|((start, _), (end, _))| end < start) {
        return Err(Error::invalid("the end time is before the start time"));
    }
    let bound = |(time, op): (Option<(NaiveDateTime, Grain)>, BinaryOp)| {
        let (time, written) = time?;
        let grain = match grouped.or(Unit::of_sources(sources)) {
            Some(Unit::Whole(grain)) => grain,
            Some(_) => Grain::Second,
            None => written,
        };
        Some(Condition::bound(Term::time(Unit::Whole(grain)), op, bucket(time, grain)?))
    };
    Ok([(start, BinaryOp::GtEq), (end, BinaryOp::LtEq)].into_iter().filter_map(bound).collect())
}

/// A time, and how finely it is written.
fn time(text: &str) -> Result<(NaiveDateTime, Grain)> {
    let plain = text.trim().trim_end_matches('Z').replacen(' ', "T", 1);
    let parsed = (plain.parse().ok())
        .or_else(|| NaiveDateTime::parse_from_str(&plain, "%Y-%m-%dT%H:%M").ok())
        .map(|time| (time, Grain::Second))
        .or_else(|| Some((plain.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN), Grain::Day)));
    parsed.filter(|(time, _)| (1..=9999).contains(&time.year())).ok_or_else(|| {
        Error::invalid(format!("`{text}` is not a date or a time"))
            .help("write it as 2024-01-31 or 2024-01-31T09:30:00, with no offset")
    })
}

/// The start of the bucket that holds `time`.
fn bucket(time: NaiveDateTime, grain: Grain) -> Option<Expr> {
    let day = time.date();
    let clock = |minute, second| {
        let start = day.and_hms_opt(time.hour(), minute, second)?;
        Some(Literal::Typed(Type::Timestamp, start.to_string()))
    };
    let date = |day: Option<NaiveDate>| Some(Literal::Typed(Type::Date, day?.to_string()));
    let month = |month| date(NaiveDate::from_ymd_opt(day.year(), month, 1));
    let literal = match grain {
        Grain::Second => clock(time.minute(), time.second()),
        Grain::Minute => clock(time.minute(), 0),
        Grain::Hour => clock(0, 0),
        Grain::Day => date(Some(day)),
        Grain::Week => {
            date(day.checked_sub_days(Days::new(day.weekday().num_days_from_monday().into())))
        }
        Grain::Month => month(day.month()),
        Grain::Quarter => month(day.month0() / 3 * 3 + 1),
        Grain::Year => month(1),
    };
    literal.map(Expr::literal)
}
