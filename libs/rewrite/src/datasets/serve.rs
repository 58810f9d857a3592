//! Makes a scan read a dataset, completed with live events where that is asked for.
//!
//! ```text
//! SELECT origin, AVG(dep_delay) FROM magic.flights GROUP BY 1
//! ```
//! becomes
//! ```text
//! SELECT flights.origin, SUM(flights.sum) / SUM(flights.count) FROM (
//!   SELECT metric_time, origin, sum, count FROM noctua_datasets.flights_1f0c WHERE metric_time < split
//!   UNION ALL
//!   SELECT DATE_TRUNC('day', time_hour), origin, SUM(dep_delay), COUNT(dep_delay) FROM air.flights
//!   WHERE time_hour >= split GROUP BY 1, 2
//! ) AS flights GROUP BY 1
//! ```
//!
//! Where the appended files can be read alone, they are one more part, and the dataset also gives
//! the buckets that only they touched.

use noctua_selection::{Fit, Misfit, Reading};
use noctua_sql::{
    Error, TableName,
    ast::{Expr, Item, Query, Relation, Select},
};
use noctua_time::METRIC_TIME;

use crate::{
    Result,
    context::Context,
    scan::{Joined, Scan},
};

const STORED: &str = "stored";

pub(crate) fn serve<'m>(
    select: &mut Select,
    scan: Scan<'m>,
    reading: &Reading,
    joined: &mut Joined<'m>,
    cx: &Context<'m>,
) -> Result<()> {
    let Reading { table, contents, stored, live, appended } = reading;
    let files = reading.appended_table();
    let appended = appended.as_ref().filter(|_| cx.schemas.contains_key(&files));
    let (stored, live) = appended.map_or((stored, live), |it| (&it.stored, &it.live));
    let source = scan.source;
    let refuse = |why: &dyn std::fmt::Display| {
        Error::invalid(format!("{table} cannot serve `{}`: {why}", source.name))
    };
    let need = scan.need(select).filter(|need| need.event_source == contents.event_source);
    let need = need.ok_or_else(|| refuse(&"it is of another source"))?;
    let misfit = |misfit: Misfit| refuse(&misfit);
    let mut fit = Fit::new(&need, contents).map_err(misfit)?;
    for expr in select.exprs_mut() {
        *expr = fit.value(expr).map_err(misfit)?;
    }

    let is_read = |name: &str| fit.columns.contains(name);
    let names = contents
        .values
        .iter()
        .map(|value| &*value.column)
        .chain(contents.components.iter().map(|c| &*c.column));
    let names = [METRIC_TIME].into_iter().chain(names.filter(|name| is_read(name)));
    let items = names.map(|name| Item::named(Expr::qualified(STORED, name), name)).collect();
    let filter = need.axis.condition(&Expr::qualified(STORED, METRIC_TIME), stored);
    let mut parts =
        vec![Query::from(Select { filter, ..Select::of(items, Relation::table(table, STORED)) })];
    if appended.is_some() {
        let mut part = super::rows(contents, is_read, stored, source, joined, cx)?;
        take_events_from(&files, &mut part).ok_or_else(|| refuse(&"its source is no one table"))?;
        parts.push(part.into());
    }
    if !live.is_empty() {
        parts.push(super::rows(contents, is_read, live, source, joined, cx)?.into());
    }

    let mut from =
        Relation::subquery(Query::union_all(parts).expect("there is a part"), &source.name);
    let time = Expr::qualified(&source.name, METRIC_TIME);
    for mut join in scan.joins {
        if let Some(key) = fit.joins.get(join.alias.as_str()) {
            join.key.clone_from(key);
            from = join.add_to(from, Some(&time), joined, cx)?;
        }
    }
    select.from = Some(from);
    Ok(())
}

/// Puts `table` in place of the one that `select` starts from, through its joins and subqueries.
fn take_events_from(table: &TableName, select: &mut Select) -> Option<()> {
    let mut from = select.from.as_mut()?;
    loop {
        from = match from {
            Relation::Join(join) => &mut join.left,
            Relation::Subquery { query, .. } => query.first_select_mut().from.as_mut()?,
            Relation::Table { name, alias } => {
                *from = Relation::table(table, &alias.as_ref().or(name.last())?.text);
                return Some(());
            }
        };
    }
}
