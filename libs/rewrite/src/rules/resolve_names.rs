//! Checks that every source in a SELECT reaches each name, and spells the name in full.
//!
//! ```text
//! SELECT manufacturer, metric_time__month, AGG(flights) FROM magic.all ...
//! ```
//! becomes
//! ```text
//! SELECT plane__manufacturer, DATE_TRUNC('month', metric_time), AGG(flights) FROM magic.all ...
//! ```
//!
//! A name that the sources reach by different paths stays as it is, until they are split.

use noctua_sql::{
    Error,
    ast::{Expr, ExprKind, Query},
};

use super::policies;
use crate::{
    Result,
    context::Context,
    magic::{self, Magic, Reader},
    names::Lookup,
};

pub(super) fn resolve_names(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    query.each_select(&mut |select| {
        let Some(magic) = Magic::of(select, cx.model)? else { return Ok(()) };
        let readers = magic.readers(select.nodes(), cx.model)?;
        select.exprs_mut().try_for_each(|expr| resolve(expr, magic, &readers, cx))
    })?;
    policies::end_guard(query, cx)
}

fn resolve<'m>(
    expr: &mut Expr,
    magic: Magic<'m>,
    readers: &[Reader<'m>],
    cx: &Context<'m>,
) -> Result<()> {
    match &mut expr.kind {
        ExprKind::Sourced(source, aggregate) => {
            let source = magic::event_source(&source.text, cx.model)?;
            cx.spell_out(aggregate, Reader { source, metric: None }, Lookup::Source)
        }
        // Only the metrics under a FILTER need to reach what it names.
        ExprKind::Filter { metrics, condition } => {
            if metrics.find(ExprKind::aggregates).is_none() {
                let message = format!("FILTER restricts metrics, and `{metrics}` holds none");
                return Err(Error::invalid(message).at(metrics.span));
            }
            resolve(condition, magic, &magic.readers(metrics.nodes(), cx.model)?, cx)?;
            resolve(metrics, magic, readers, cx)
        }
        kind if kind.is_name() => {
            let mut spellings = Vec::new();
            for &reader in readers {
                let mut spelling = expr.clone();
                cx.spell_out(&mut spelling, reader, magic.lookup())?;
                spellings.push(spelling);
            }
            spellings.dedup();
            if let Ok([agreed]) = <[Expr; 1]>::try_from(spellings) {
                *expr = agreed;
            }
            Ok(())
        }
        _ => {
            expr.children_mut().into_iter().try_for_each(|child| resolve(child, magic, readers, cx))
        }
    }
}
