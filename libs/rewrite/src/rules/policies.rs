//! Keeps a caller to the rows that their policies allow, wherever a source is read.
//!
//! ```text
//! SELECT COUNT(*) FROM magic.flights
//! ```
//! becomes, under `origin IN (@claims.airports)`,
//! ```text
//! SELECT COUNT(*) FROM magic.flights WHERE origin IN ('JFK', 'LGA')
//! ```
//!
//! The condition is then part of what the scan needs, so only a dataset that can apply it serves.
//! What is hidden is refused earlier, while every name in the query is still the caller's own.

use noctua_model::{Restriction, Source};
use noctua_sql::{
    Error, ErrorKind, Span, TableName,
    ast::{Expr, ExprKind, Ident, Item, Query, Select, TimeFunction},
};
use noctua_time::Zone;

use crate::{
    Result,
    context::Context,
    magic::{self, Magic, Reader},
    names::Lookup,
};

pub(crate) const NAME: &str = "apply_policies";

pub(super) fn apply_policies(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    let Some(restriction) = cx.restriction else { return Ok(()) };
    query.each_select(&mut |select| {
        if let Some(Magic::Source(source)) = Magic::of(select, cx.model)? {
            let conditions =
                restriction.rows(source).iter().map(|it| spelt(cx.copy(it)?, source, cx));
            let conditions = conditions.collect::<Result<Vec<_>>>()?;
            select.filter = Expr::all(conditions.into_iter().chain(select.filter.take()));
        }
        Ok(())
    })
}

/// A policy's condition as a query on its source would spell it.
pub(crate) fn spelt<'m>(mut condition: Expr, source: &'m Source, cx: &Context<'m>) -> Result<Expr> {
    cx.spell_out(&mut condition, Reader { source, metric: None }, Lookup::Source)?;
    Ok(condition)
}

/// Refuses the tables and metrics that the caller cannot name, and has the rules that follow refuse
/// the dimensions and columns.
pub(crate) fn guard(query: &mut Query, restriction: &Restriction, cx: &Context<'_>) -> Result<()> {
    cx.is_guarded.set(true);
    let shown = || cx.model.metrics().filter(|metric| !restriction.hides_metric(&metric.name));
    query.each_select(&mut |select| {
        for (name, _) in select.from.iter().flat_map(|from| from.tables()) {
            if let (None, Some(table)) = (Magic::named(name, cx.model)?, TableName::from_parts(name))
                && restriction.closes_tables()
            {
                let message = format!("a policy applies to you, so you cannot read {table} directly");
                return Err(Error::new(ErrorKind::Forbidden, message)
                    .at(name.iter().map(|part| part.span).reduce(Span::to).unwrap_or_default())
                    .help("select from magic.all or magic.<source>, or ask for the role `passthrough`"));
            }
        }
        for node in select.nodes() {
            if let ExprKind::Metric(name) = &node.kind
                && (restriction.hides_metric(&name.text) || cx.model.metric(&name.text).is_none())
            {
                return Err(magic::unknown_metric(name, shown()));
            }
        }
        Ok(())
    })
}

/// Checks the caller's names that only later rules look up. From here on, names are the model's too.
pub(super) fn end_guard(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    if cx.guard().is_none() {
        return Ok(());
    }
    query.each_select(&mut |select| {
        let Some(magic) = Magic::of(select, cx.model)? else { return Ok(()) };
        let readers = magic.readers(select.nodes(), cx.model)?;
        select.exprs().try_for_each(|expr| check_late_names(expr, magic, &readers, cx))
    })?;
    cx.is_guarded.set(false);
    Ok(())
}

fn check_late_names<'m>(
    expr: &Expr,
    magic: Magic<'m>,
    readers: &[Reader<'m>],
    cx: &Context<'m>,
) -> Result<()> {
    let check =
        |names: &[Ident], source| names.iter().try_for_each(|it| cx.spelt(it, source).map(drop));
    let own = match &expr.kind {
        ExprKind::Filter { metrics: of, .. } | ExprKind::Time(_, of) => {
            Some(magic.readers(of.nodes(), cx.model)?)
        }
        ExprKind::Sourced(..) => Some(magic.readers(expr.nodes(), cx.model)?),
        _ => None,
    };
    let readers = own.as_deref().unwrap_or(readers);
    let mut sources = readers.iter().map(|reader| reader.source);
    match &expr.kind {
        ExprKind::Time(TimeFunction::Earliest(per) | TimeFunction::Latest(per), _) => {
            sources.try_for_each(|source| check(per, source))?;
        }
        ExprKind::Followed(followed) => {
            let later = magic::event_source(&followed.source.text, cx.model)?;
            followed.condition.clone().map(|it| spelt(it, later, cx)).transpose()?;
            sources.chain([later]).try_for_each(|source| check(&followed.on, source))?;
        }
        _ => {}
    }
    expr.children().into_iter().try_for_each(|child| check_late_names(child, magic, readers, cx))
}

/// Refuses a zone in which a policy would let other rows through than in UTC, where it is read.
pub(crate) fn check_zone(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    let Some(restriction) = cx.restriction.filter(|_| cx.zone != Zone::UTC) else { return Ok(()) };
    query.each_select(&mut |select| {
        let Some(magic @ Magic::Source(source)) = Magic::of(select, cx.model)? else {
            return Ok(());
        };
        let Some(condition) = Expr::all(restriction.rows(source).to_vec()) else { return Ok(()) };
        let meaning = |zone| {
            let mut own = Context::new(cx.model, cx.schemas).in_zone(zone);
            own.now = cx.now;
            let mut query =
                Select::of(vec![Item::named(condition.clone(), "passes")], magic.relation()).into();
            super::live(&mut query, &own).map(|_| query)
        };
        if meaning(cx.zone)? == meaning(Zone::UTC)? {
            return Ok(());
        }
        let message = format!(
            "your policy on `{}` depends on the zone, so time_zone must be UTC",
            source.name
        );
        Err(Error::new(ErrorKind::Forbidden, message).help("use AT TIME ZONE in the query instead"))
    })
}
