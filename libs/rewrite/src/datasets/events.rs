//! What a table's metadata can tell of a source's events.

use noctua_model::{Model, Source};
use noctua_sql::{
    ScalarFunction, Schemas, TableName, Type,
    ast::{Body, Expr, ExprKind, GroupBy, Paging, Relation},
};
use noctua_time::{Axis, Moment, TimeRange, Zone, at_time, metric_time};

use super::DesignError;
use crate::{Result, context::Context, magic};

/// Where a source's events come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Events {
    /// What their times lie on.
    pub axis: Axis,
    /// The table that each of them comes from one row of, so that appended rows only add events.
    /// Without one, any change to any input touches everything.
    pub table: Option<TableName>,
    /// The column of that table whose bounds tell their times.
    pub time_column: Option<TimeColumn>,
}

/// A column that `metric_time` rises with, and is NULL with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeColumn {
    /// Its name in the table.
    pub name: String,
    /// A date, a timestamp, an instant, or a whole number of seconds since 1970.
    pub ty: Type,
    /// The event's time, with `metric_time` standing for the column.
    time: Expr,
    axis: Axis,
}

impl TimeColumn {
    /// The times that rows have whose values of this column are from `first` to `last`.
    pub fn times(&self, first: Moment, last: Moment) -> TimeRange {
        let own = self.axis.of(if self.ty.is_integer() { Type::Instant } else { self.ty });
        let time_at = |value: Moment| {
            let literal = value.is_finite().then(|| own.literal(value))?;
            Some(self.axis.place(own.constant(&at_time(self.time.clone(), &literal))?))
        };
        let TimeRange { start, end } = TimeRange::spanning(first, last);
        let (first, last) = (time_at(start), time_at(end.plus(-1)));
        TimeRange::spanning(first.unwrap_or(Moment::MIN), last.unwrap_or(Moment::MAX))
    }
}

/// Where the events of the source called `name` come from, as seen from `zone`.
pub fn events(
    model: &Model,
    name: &str,
    zone: Zone,
    schemas: &Schemas,
) -> std::result::Result<Events, DesignError> {
    let cx = Context::new(model, schemas).in_zone(zone);
    cx.designing(magic::event_source(name, model).and_then(|source| events_of(source, &cx)))
}

pub(super) fn events_of<'m>(source: &'m Source, cx: &Context<'m>) -> Result<Events> {
    let (time, axis) = cx.time(source)?;
    let Some((table, time)) = through(cx.rows(source)?, time) else {
        return Ok(Events { axis, table: None, time_column: None });
    };
    let mut columns = cx.schema(&table)?.columns.iter();
    let time_column = columns.find_map(|column| {
        let is_column =
            |e: &Expr| matches!(&e.kind, ExprKind::Column { name, .. } if name.text == column.name);
        let stands_for_it = |node: &Expr| match &node.kind {
            ExprKind::Call(ScalarFunction::ToTimestamp, args) => {
                column.ty.is_integer() && is_column(&args[0])
            }
            _ => column.ty.is_temporal() && is_column(node),
        };
        let mut time = time.clone();
        time.replace(&mut |node| stands_for_it(node).then(metric_time));
        let own = axis.of(if column.ty.is_integer() { Type::Instant } else { column.ty });
        own.keeps_order(&time).then(|| TimeColumn {
            name: column.name.clone(),
            ty: column.ty,
            time,
            axis,
        })
    });
    Ok(Events { axis, table: Some(table), time_column })
}

/// The one table that `rows` filter and project, if that is all that they do, and `value` in
/// terms of its columns.
fn through(rows: Relation, mut value: Expr) -> Option<(TableName, Expr)> {
    let query = match rows {
        Relation::Table { name, .. } => return Some((TableName::from_parts(&name)?, value)),
        Relation::Subquery { query, .. } if query.with.is_empty() => query,
        _ => return None,
    };
    let Body::Select(select) = query.body else { return None };
    let reads_more = |kind: &ExprKind| {
        kind.spans_rows() || kind.holds_query() || matches!(kind, ExprKind::Period(..))
    };
    let is_row_by_row = !select.distinct
        && select.group_by == GroupBy::Absent
        && select.having.is_none()
        && select.paging == Paging::default()
        && !select.nodes().any(|node| reads_more(&node.kind));
    value.replace(&mut |node| {
        let ExprKind::Column { name, .. } = &node.kind else { return None };
        select.items.iter().find(|item| item.alias() == Some(&name.text))?.expr().cloned()
    });
    through(select.from.filter(|_| is_row_by_row)?, value)
}
