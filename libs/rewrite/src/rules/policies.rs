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
    ast::{Expr, ExprKind, Query, TimeFunction},
};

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
        for node in select.nodes() {
            let (names, readers) = match &node.kind {
                ExprKind::Time(TimeFunction::Earliest(per) | TimeFunction::Latest(per), of) => {
                    (per, magic.readers(of.nodes(), cx.model)?)
                }
                ExprKind::Followed(followed) => {
                    let source = magic::event_source(&followed.source.text, cx.model)?;
                    followed.condition.clone().map(|it| spelt(it, source, cx)).transpose()?;
                    let mut readers = magic.readers(select.nodes(), cx.model)?;
                    readers.push(Reader { source, metric: None });
                    (&followed.on, readers)
                }
                _ => continue,
            };
            for reader in readers {
                names.iter().try_for_each(|name| cx.spelt(name, reader.source).map(drop))?;
            }
        }
        Ok::<_, Error>(())
    })?;
    cx.is_guarded.set(false);
    Ok(())
}
