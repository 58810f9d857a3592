//! Moves what an expression reads of a row into a subquery, where it is a column.

use indexmap::IndexMap;
use noctua_sql::ast::{Expr, ExprKind, Item};

use crate::context::Namer;

/// The columns of a subquery that is being built.
pub(crate) struct Lifted {
    alias: &'static str,
    columns: IndexMap<Expr, String>,
    namer: Namer,
}

impl Lifted {
    pub(crate) fn new(alias: &'static str) -> Self {
        Self { alias, columns: IndexMap::new(), namer: Namer::default() }
    }

    /// A name that no other column has.
    pub(crate) fn reserve(&mut self, wanted: &str) -> String {
        self.namer.claim(wanted)
    }

    /// The column that holds `value`.
    pub(crate) fn column(&mut self, value: &Expr) -> Expr {
        let wanted = match &value.kind {
            ExprKind::Column { name, .. } | ExprKind::TableColumn(name) => &name.text,
            ExprKind::Aggregate(aggregate) => aggregate.function.name(),
            _ => "value",
        };
        let name = self.columns.entry(value.clone()).or_insert_with(|| self.namer.claim(wanted));
        Expr::qualified(self.alias, name).placed_at(value.span)
    }

    /// Makes a column of each greatest part of `expr` that reads the row and has nothing that `stays`.
    pub(crate) fn lift(&mut self, expr: &mut Expr, stays: fn(&ExprKind) -> bool) {
        expr.replace(&mut |node| {
            let is_whole = node.find(|kind| stays(kind) || kind.spans_rows()).is_none();
            (is_whole && node.find(ExprKind::reads_row).is_some()).then(|| self.column(node))
        });
    }

    /// The subquery's select list.
    pub(crate) fn items(&self) -> Vec<Item> {
        self.columns.iter().map(|(value, name)| Item::named(value.clone(), name)).collect()
    }
}
