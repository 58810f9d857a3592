//! Replaces each metric by its definition until only aggregates are left, each marked with its
//! source, and pushes every FILTER down to them.
//!
//! ```text
//! AGG(cancel_rate) FILTER (WHERE origin = 'JFK')
//! ```
//! becomes
//! ```text
//! SOURCED(flights, COUNT(*) FILTER (WHERE is_cancelled AND origin = 'JFK'))
//!   / SOURCED(flights, COUNT(*) FILTER (WHERE origin = 'JFK'))
//! ```

use noctua_model::{Metric, Source};
use noctua_sql::ast::{Expr, ExprKind, Ident, Query};

use crate::{
    Result,
    context::Context,
    magic::{self, Magic, Reader},
    names::Lookup,
};

pub(super) fn expand_metrics(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    query.each_select(&mut |select| {
        let expander = match Magic::of(select, cx.model)? {
            None => return Ok(()),
            Some(Magic::All) => Expander { cx, source: None, filters: Lookup::All, metric: None },
            Some(Magic::Source(source)) => {
                Expander { cx, source: Some(source), filters: Lookup::Source, metric: None }
            }
        };
        select.exprs_mut().try_for_each(|expr| expander.expand(expr))
    })
}

/// `metrics`, as aggregates that are each marked with their source.
pub(crate) fn expanded(mut metrics: Expr, cx: &Context<'_>) -> Result<Expr> {
    Expander { cx, source: None, filters: Lookup::All, metric: None }.expand(&mut metrics)?;
    Ok(metrics)
}

struct Expander<'c, 'm> {
    cx: &'c Context<'m>,
    /// What plain aggregates read.
    source: Option<&'m Source>,
    /// How a FILTER's names are read.
    filters: Lookup,
    /// The metric whose definition this is, unless it is the query itself.
    metric: Option<&'m str>,
}

impl<'m> Expander<'_, 'm> {
    fn expand(&self, expr: &mut Expr) -> Result<()> {
        match &mut expr.kind {
            ExprKind::Metric(name) => {
                let definition = self.definition(magic::metric(name, self.cx.model)?);
                *expr = definition.map_err(|error| error.at(expr.span))?.placed_at(expr.span);
            }
            ExprKind::Sourced(..) => {}
            // A query's own plain aggregates are on `magic.<source>`, and need no mark.
            ExprKind::Aggregate(_) => {
                if let (Some(source), Some(_)) = (self.source, self.metric) {
                    self.cx.spell_out(expr, Reader { source, metric: None }, Lookup::Definition)?;
                    *expr = expr
                        .take()
                        .wrap(|inner| ExprKind::Sourced(Ident::new(&source.name), inner));
                }
            }
            ExprKind::Filter { metrics, condition } => {
                self.expand(metrics)?;
                self.restrict(metrics, condition, self.source)?;
                *expr = metrics.take();
            }
            _ => expr.children_mut().into_iter().try_for_each(|child| self.expand(child))?,
        }
        Ok(())
    }

    fn definition(&self, metric: &'m Metric) -> Result<Expr> {
        let cx = self.cx;
        let source = metric.source.as_deref().and_then(|name| cx.model.source(name));
        let mut expr = metric.definition.expr.clone();
        let filters = if source.is_some() { Lookup::Definition } else { Lookup::DerivedFilter };
        Expander { cx, source, filters, metric: Some(&metric.name) }.expand(&mut expr)?;
        cx.admit(expr)
    }

    /// Adds `condition` to the filter of each aggregate in `expr`.
    fn restrict(
        &self,
        expr: &mut Expr,
        condition: &Expr,
        source: Option<&'m Source>,
    ) -> Result<()> {
        match (&mut expr.kind, source) {
            (ExprKind::Sourced(name, aggregate), _) => {
                self.restrict(aggregate, condition, self.cx.model.source(&name.text))
            }
            (ExprKind::Aggregate(aggregate), Some(source)) => {
                let mut condition = self.cx.copy(condition)?;
                self.cx.spell_out(
                    &mut condition,
                    Reader { source, metric: self.metric },
                    self.filters,
                )?;
                aggregate.filter =
                    Expr::all(aggregate.filter.take().into_iter().chain([condition]));
                Ok(())
            }
            _ => expr
                .children_mut()
                .into_iter()
                .try_for_each(|c| self.restrict(c, condition, source)),
        }
    }
}
