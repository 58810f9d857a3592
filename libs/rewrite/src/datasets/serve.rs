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

use noctua_selection::{Fit, Misfit, Reading};
use noctua_sql::{
    Error,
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
    let Reading { table, contents, stored, live } = reading;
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
