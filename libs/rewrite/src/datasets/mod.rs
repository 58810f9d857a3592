//! What a precomputed dataset means, the SQL that fills it, and the SQL that reads it.

mod changed;
mod contents;
mod design;
mod events;
mod sample;
mod serve;

use noctua_model::{Model, Source};
use noctua_selection::{Contents, Stored};
use noctua_sql::{
    Dialect, Error, Schemas, TableName,
    ast::{Expr, ExprKind, GroupBy, Item, Query, Select},
};
use noctua_time::{METRIC_TIME, TimeSet, metric_time};

pub use self::{
    changed::changed_buckets,
    contents::contents,
    design::{Design, Input, design},
    events::{Events, TimeColumn, events},
    sample::sample,
};
pub(crate) use self::{contents::declared, design::designed, serve::serve};
use crate::{
    Physical, Result,
    context::Context,
    driver::physical,
    magic, rules,
    scan::{Joined, Scan},
};

/// Why a dataset's meaning could not be worked out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DesignError {
    /// Ask again with this table's schema added.
    NeedsSchema(TableName),
    /// It does not fit the model or the tables.
    Invalid(Error),
}

impl Context<'_> {
    /// Tells a missing schema from other failures.
    fn designing<T>(&self, outcome: Result<T>) -> std::result::Result<T, DesignError> {
        outcome.map_err(|error| {
            self.missing.take().map_or(DesignError::Invalid(error), DesignError::NeedsSchema)
        })
    }
}

/// The query that gives a dataset's rows for the events at `times`, which for a rollup must be
/// whole buckets unless the rows are to be added to those there. Its columns are the table's.
/// `schemas` must hold each of [`Design::inputs`].
pub fn build(
    model: &Model,
    contents: &Contents,
    times: &TimeSet,
    schemas: &Schemas,
    dialect: Dialect,
) -> Result<Physical> {
    let cx = Context::new(model, schemas).in_zone(contents.zone);
    let mut joined = Joined::new();
    let query = filling(contents, times, &mut joined, &cx)?;
    physical(query, joined, dialect, &cx)
}

/// The whole of [`rows`], over lake tables alone.
fn filling<'m>(
    contents: &Contents,
    times: &TimeSet,
    joined: &mut Joined<'m>,
    cx: &Context<'m>,
) -> Result<Query> {
    let source = magic::event_source(&contents.event_source, cx.model)?;
    let mut query = rows(contents, |_| true, times, source, joined, cx)?.into();
    rules::join_calendars::join_calendars(&mut query, joined, cx)?;
    Ok(query)
}

/// A dataset's time and its `wanted` columns, worked out from the events at `times`.
fn rows<'m>(
    contents: &Contents,
    wanted: impl Fn(&str) -> bool,
    times: &TimeSet,
    source: &'m Source,
    joined: &mut Joined<'m>,
    cx: &Context<'m>,
) -> Result<Select> {
    let (_, axis) = cx.time(source)?;
    let bucket = |grain| metric_time().wrap(|time| ExprKind::DateTrunc(grain, time)).cast(axis.ty);
    let mut items = vec![Item::named(contents.grain.map_or_else(metric_time, bucket), METRIC_TIME)];
    let values = contents.values.iter().filter(|value| wanted(&value.column));
    items.extend(values.map(|Stored { column, holds }| Item::named(holds.clone(), column)));
    let group_by =
        if contents.grain.is_some() { GroupBy::first(items.len()) } else { GroupBy::Absent };
    let components = contents.components.iter().filter(|component| wanted(&component.column));
    items.extend(
        components.map(|Stored { column, holds }| Item::named(Expr::from(holds.clone()), column)),
    );

    let filter = axis.condition(&metric_time(), times);
    let mut select = Select { items, filter, group_by, ..Select::default() };
    Scan::of_plain(&mut select, source, cx)?.read_live(&mut select, joined, cx)?;
    Ok(select)
}
