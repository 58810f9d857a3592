//! Recomputes the ranges that changed, which metadata tells without a file being opened.

use noctua_sql::ast::Expr;
use noctua_sql::{Column, Grain, Type};

use super::Increment;
use super::outputs::find;
use crate::declared::Pipeline;
use crate::{Plan, Result, Spans, tree};

/// The engine skips files by a condition of up to 64 comparisons, and a range takes two.
const MAX_RANGES: usize = 24;

/// Widens times to the whole buckets that the target's rows stand for.
pub(super) fn widen(pipeline: &Pipeline, range: &Column, spans: Spans) -> Spans {
    match range.ty {
        Type::Date => spans.aligned(pipeline.grain.max(Grain::Day)),
        Type::Timestamp | Type::Instant => spans.aligned(pipeline.grain),
        _ => spans,
    }
}

impl Increment<'_> {
    pub(super) async fn recompute_range(&mut self, range: &Column) -> Result<Plan> {
        let padded = |spans: Spans, before, after| {
            if range.ty.is_integer() { spans } else { spans.padded(before, after) }
        };
        let mut spans = self.backfill.take().unwrap_or_default();
        let mut columns = Vec::new();
        for (input, change) in &self.inputs {
            let Some(name) = &input.range else { continue };
            let column = find(name, &change.pin().schema.columns, &input.table.to_string())?;
            let touched = Spans::of(&change.touched(&column.name)?);
            spans = spans.union(padded(touched, input.before, input.after));
            columns.push((&input.table, column));
        }
        let spans = widen(self.pipeline, range, spans).at_most(MAX_RANGES);

        let rows = self.on(|_, input, _| {
            let column = columns.iter().find(|(table, _)| **table == input.table);
            let needed = column.map(|(_, column)| {
                let mut needed = padded(spans.clone(), input.after, input.before);
                if column.ty == Type::Date {
                    needed = needed.aligned(Grain::Day);
                }
                needed.condition(&Expr::column(&column.name), column.ty)
            });
            tree::rows_of(tree::table(&input.table), needed)
        });
        self.workspace.overwrite(self.target, &range.name, &spans, rows).await
    }
}
