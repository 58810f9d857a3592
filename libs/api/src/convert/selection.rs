//! Needs, datasets' contents and readings.

use noctua_selection::{Appended, Contents, Join, Need, Reading, Settings, Shape, Stored, TimeUse};
use noctua_sql::ast::{Aggregate, Expr, ExprKind};
use noctua_sql::{Grain, MAX_SQL_BYTES, parse_expr};
use noctua_time::{Axis, Moment, TimeRange, TimeSet};

use super::{all, malformed, required, try_all};
use crate::{Error, v1};

fn printed<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<String> {
    exprs.into_iter().map(Expr::to_string).collect()
}

fn parsed(texts: &[String]) -> Result<Vec<Expr>, Error> {
    texts.iter().map(|text| expression(text)).collect()
}

/// Definitions can expand to more than the parser takes. Such an expression is read as a value
/// that no dataset holds, and so its scan is served live.
fn expression(text: &str) -> Result<Expr, Error> {
    match parse_expr(text) {
        Ok(expr) => Ok(expr),
        Err(error) if error.kind == noctua_sql::ErrorKind::Limit => {
            Ok(Expr::column(&format!("an expression past the limits ({MAX_SQL_BYTES} bytes)")))
        }
        Err(_) => Err(malformed("sql")),
    }
}

fn aggregate(text: &str) -> Result<Aggregate, Error> {
    match expression(text)? {
        Expr { kind: ExprKind::Aggregate(aggregate), .. } => Ok(*aggregate),
        unread => Ok(Aggregate::of(noctua_sql::AggregateFunction::Median, vec![unread])),
    }
}

/// The settings that a message carries.
pub fn read_settings(settings: Vec<v1::Setting>) -> Result<Settings, Error> {
    let pairs: Vec<_> = settings.into_iter().map(|setting| (setting.name, setting.value)).collect();
    Ok(Settings::resolve(&pairs, &[])?)
}

impl From<Option<Grain>> for v1::Grain {
    fn from(grain: Option<Grain>) -> Self {
        let name = grain.map(|grain| format!("GRAIN_{}", grain.name().to_uppercase()));
        name.and_then(|name| Self::from_str_name(&name)).unwrap_or_default()
    }
}

impl From<v1::Grain> for Option<Grain> {
    fn from(grain: v1::Grain) -> Self {
        Grain::named(&grain.as_str_name().strip_prefix("GRAIN_")?.to_lowercase())
    }
}

impl From<TimeSet> for v1::TimeSet {
    fn from(times: TimeSet) -> Self {
        let end = |at: Moment| at.is_finite().then_some(at.0);
        let range =
            |range: &TimeRange| v1::TimeRange { start: end(range.start), end: end(range.end) };
        Self { ranges: times.ranges().iter().map(range).collect(), nulls: times.has_nulls() }
    }
}

impl From<v1::TimeSet> for TimeSet {
    fn from(v1::TimeSet { ranges, nulls }: v1::TimeSet) -> Self {
        let range = |v1::TimeRange { start, end }| TimeRange {
            start: start.map_or(Moment::MIN, Moment),
            end: end.map_or(Moment::MAX, Moment),
        };
        Self::new(ranges.into_iter().map(range), nulls)
    }
}

impl From<Need> for v1::Need {
    fn from(need: Need) -> Self {
        Self {
            event_source: need.event_source,
            time_type: Some(need.axis.ty.into()),
            time_zone: need.axis.zone.to_string(),
            times: Some(need.times.into()),
            conditions: printed(&need.conditions),
            values: printed(&need.values),
            grouped: need.aggregates.is_some(),
            aggregates: printed(&all::<_, Expr>(need.aggregates.unwrap_or_default())),
            joins: all(need.joins),
        }
    }
}

impl TryFrom<v1::Need> for Need {
    type Error = Error;

    fn try_from(need: v1::Need) -> Result<Self, Error> {
        let aggregates = need.aggregates.iter().map(|text| aggregate(text));
        Ok(Self {
            axis: Axis {
                ty: required(need.time_type, "time_type")?.try_into()?,
                zone: need.time_zone.parse()?,
            },
            times: required(need.times, "times")?.into(),
            conditions: parsed(&need.conditions)?,
            values: parsed(&need.values)?,
            aggregates: need.grouped.then(|| aggregates.collect()).transpose()?,
            joins: try_all(need.joins)?,
            event_source: need.event_source,
        })
    }
}

impl From<Join> for v1::Join {
    fn from(Join { alias, key, versioned }: Join) -> Self {
        Self { alias, key: printed(&key), versioned }
    }
}

impl TryFrom<v1::Join> for Join {
    type Error = Error;

    fn try_from(v1::Join { alias, key, versioned }: v1::Join) -> Result<Self, Error> {
        Ok(Self { alias, key: parsed(&key)?, versioned })
    }
}

impl From<Shape> for v1::Shape {
    fn from(shape: Shape) -> Self {
        let grain = if let TimeUse::Buckets(grain) = shape.time { Some(grain) } else { None };
        Self {
            event_source: shape.event_source,
            time_type: Some(shape.axis.ty.into()),
            time_zone: shape.axis.zone.to_string(),
            timed: shape.time != TimeUse::Unused,
            grain: v1::Grain::from(grain).into(),
            dimensions: printed(&shape.dimensions),
            filters: printed(&shape.filters),
            grouped: shape.aggregates.is_some(),
            aggregates: printed(&all::<_, Expr>(shape.aggregates.unwrap_or_default())),
            joins: all(shape.joins),
        }
    }
}

impl TryFrom<v1::Shape> for Shape {
    type Error = Error;

    fn try_from(shape: v1::Shape) -> Result<Self, Error> {
        let time = match Option::from(shape.grain()) {
            _ if !shape.timed => TimeUse::Unused,
            Some(grain) => TimeUse::Buckets(grain),
            None => TimeUse::Exact,
        };
        let aggregates = shape.aggregates.iter().map(|text| aggregate(text));
        Ok(Self {
            axis: Axis {
                ty: required(shape.time_type, "time_type")?.try_into()?,
                zone: shape.time_zone.parse()?,
            },
            time,
            dimensions: parsed(&shape.dimensions)?,
            filters: parsed(&shape.filters)?,
            aggregates: shape.grouped.then(|| aggregates.collect()).transpose()?,
            joins: try_all(shape.joins)?,
            event_source: shape.event_source,
        })
    }
}

impl<T: Into<Expr>> From<Stored<T>> for v1::StoredColumn {
    fn from(Stored { column, holds }: Stored<T>) -> Self {
        Self { column, sql: holds.into().to_string() }
    }
}

fn stored<T>(
    columns: Vec<v1::StoredColumn>,
    read: fn(&str) -> Result<T, Error>,
) -> Result<Vec<Stored<T>>, Error> {
    columns.into_iter().map(|c| Ok(Stored { holds: read(&c.sql)?, column: c.column })).collect()
}

impl From<Contents> for v1::Contents {
    fn from(Contents { event_source, grain, zone, values, components }: Contents) -> Self {
        let (grain, time_zone) = (v1::Grain::from(grain).into(), zone.to_string());
        Self { event_source, grain, time_zone, values: all(values), components: all(components) }
    }
}

impl TryFrom<v1::Contents> for Contents {
    type Error = Error;

    fn try_from(contents: v1::Contents) -> Result<Self, Error> {
        Ok(Self {
            grain: required(v1::Grain::try_from(contents.grain).ok(), "grain")?.into(),
            zone: contents.time_zone.parse()?,
            event_source: contents.event_source,
            values: stored(contents.values, expression)?,
            components: stored(contents.components, aggregate)?,
        })
    }
}

impl From<Option<Reading>> for v1::Reading {
    fn from(reading: Option<Reading>) -> Self {
        let Some(Reading { table, contents, stored, live, appended }) = reading else {
            return Self::default();
        };
        Self {
            table: Some(table.into()),
            contents: Some(contents.into()),
            stored: Some(stored.into()),
            live: Some(live.into()),
            appended: appended.map(Into::into),
        }
    }
}

impl From<Appended> for v1::Appended {
    fn from(Appended { events, since, stored, live }: Appended) -> Self {
        Self {
            events: Some(events.into()),
            since_snapshot_id: since,
            stored: Some(stored.into()),
            live: Some(live.into()),
        }
    }
}

impl TryFrom<v1::Appended> for Appended {
    type Error = Error;

    fn try_from(appended: v1::Appended) -> Result<Self, Error> {
        Ok(Self {
            events: required(appended.events, "events")?.into(),
            since: appended.since_snapshot_id,
            stored: required(appended.stored, "stored")?.into(),
            live: required(appended.live, "live")?.into(),
        })
    }
}

impl TryFrom<v1::Reading> for Option<Reading> {
    type Error = Error;

    fn try_from(reading: v1::Reading) -> Result<Self, Error> {
        let Some(table) = reading.table else { return Ok(None) };
        Ok(Some(Reading {
            table: table.into(),
            contents: required(reading.contents, "contents")?.try_into()?,
            stored: required(reading.stored, "stored")?.into(),
            live: required(reading.live, "live")?.into(),
            appended: reading.appended.map(TryInto::try_into).transpose()?,
        }))
    }
}
