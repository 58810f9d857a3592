//! Gives the clock its value, so that all of a query sees one time, and ranges that depend on it
//! can be served like any other.
//!
//! ```text
//! WHERE metric_time >= CURRENT_DATE - 7
//! ```
//! becomes
//! ```text
//! WHERE metric_time >= DATE '2024-03-08' - 7
//! ```

use noctua_sql::{
    Grain, ScalarFunction, Type,
    ast::{Expr, ExprKind, Query},
};
use noctua_time::Written;

use crate::{Result, context::Context};

pub(super) fn read_clock(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    query.each_select(&mut |select| {
        for expr in select.exprs_mut() {
            expr.replace(&mut |node| match node.kind {
                ExprKind::Call(function, _) => Some(value(function, cx)?.placed_at(node.span)),
                _ => None,
            });
        }
        Ok(())
    })
}

/// What `function` gives, if it reads the clock.
pub(super) fn value(function: ScalarFunction, cx: &Context<'_>) -> Option<Expr> {
    let dates = cx.axis_of(Type::Date);
    let value = match function {
        ScalarFunction::Now => cx.axis_of(Type::Instant).literal(cx.now),
        ScalarFunction::CurrentDate => {
            dates.literal(dates.floor(Grain::Day, dates.place(Written::Instant(cx.now))))
        }
        _ => return None,
    };
    cx.volatile.set(true);
    Some(value)
}
