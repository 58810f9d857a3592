//! Merges new rows into the target, keeping the latest of each key.

use noctua_sql::ast::{BinaryOp, Expr, ExprKind, OrderBy, Query, Select, Window, WindowFunction};
use noctua_sql::{Column, RankingFunction, Span, Type};

use super::Increment;
use super::outputs::Outputs;
use crate::{Plan, Replace, Result, tree};

impl Increment<'_> {
    /// The old row takes part in the choice, so a late version does not undo a newer one.
    pub(super) async fn merge(&mut self) -> Result<Plan> {
        let new = self.on_appended();
        let new = self.materialize(&new).await?;
        Ok(Plan {
            summary: "merged".to_owned(),
            rows: vec![latest(self.outputs, self.with_old_rows(&new)).into()],
            replaces: Replace::Files(Box::new(new.files)),
            ..Plan::default()
        })
    }
}

/// The latest of `rows` for each key. The other columns break a tie, so that the choice does not
/// depend on the order in which rows came.
pub(super) fn latest(outputs: &Outputs, rows: Query) -> Query {
    let Outputs { columns, key, latest, .. } = outputs;
    let value = |column: &Column| Expr::qualified(tree::ROWS, &column.name);
    let others =
        columns.iter().filter(|c| c.ty != Type::Other && !key.contains(c) && !latest.contains(c));
    let greatest_first =
        |column| OrderBy { expr: value(column), descending: true, nulls_first: false };
    let place = Window {
        function: WindowFunction::Ranking(RankingFunction::RowNumber, Vec::new()),
        partition_by: key.iter().map(value).collect(),
        order_by: latest.iter().chain(others).map(greatest_first).collect(),
        frame: None,
    };
    let place = ExprKind::Window(Box::new(place)).at(Span::default());
    let qualify = Some(place.binary(BinaryOp::Eq, Expr::number(1)));
    Select { qualify, ..Select::of(tree::columns(outputs.names()), tree::subquery(rows)) }.into()
}
