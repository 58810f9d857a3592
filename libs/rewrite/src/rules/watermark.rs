//! Cuts every event source at the watermark.
//!
//! ```text
//! SELECT COUNT(*) FROM magic.flights SETTINGS watermark = TIMESTAMP '2013-12-21'
//! ```
//! becomes
//! ```text
//! SELECT COUNT(*) FROM magic.flights WHERE metric_time < TIMESTAMP '2013-12-21' ...
//! ```

use noctua_sql::ast::{BinaryOp, Expr, Query};
use noctua_time::{Axis, metric_time};

use crate::{Result, context::Context, magic::Magic};

pub(super) fn cut_at_watermark(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    query.each_select(&mut |select| {
        if let (Some(_), Some(Magic::Source(source))) = (cx.watermark, Magic::of(select, cx.model)?)
            && source.entity().is_none()
        {
            let cut = cut(cx.time(source)?.1, cx);
            select.filter = Expr::all(select.filter.take().into_iter().chain(cut));
        }
        Ok(())
    })
}

/// The condition that `metric_time` is before the watermark, if there is one.
pub(super) fn cut(axis: Axis, cx: &Context<'_>) -> Option<Expr> {
    Some(metric_time().binary(BinaryOp::Lt, axis.literal(axis.place(cx.watermark?))))
}
