//! The columns that a query may read.

use std::collections::HashSet;

use noctua_sql::ast::{Expr, ExprKind, Item, JoinCondition, Query, Relation};

use crate::tree;

/// Every name that some SQL uses as a column, of whichever table.
#[derive(Default)]
pub(in crate::declared) struct Mentions {
    /// In lower case.
    names: HashSet<String>,
    star: bool,
}

impl Mentions {
    pub(in crate::declared) fn of(query: &Query) -> Self {
        let mut mentions = Self::default();
        tree::each_select(&mut query.clone(), |select| {
            mentions.star |= select.items.iter().any(|item| matches!(item, Item::Star { .. }));
            select.exprs().for_each(|expr| mentions.add(expr));
            select.from.iter().for_each(|from| mentions.add_joins(from));
        });
        mentions
    }

    pub(in crate::declared) fn add(&mut self, expr: &Expr) {
        for node in expr.nodes() {
            if let ExprKind::Column { name, .. } | ExprKind::TableColumn(name) = &node.kind {
                self.names.insert(name.text.to_lowercase());
            }
        }
    }

    fn add_joins(&mut self, relation: &Relation) {
        let Relation::Join(join) = relation else { return };
        match &join.condition {
            JoinCondition::On(on) => self.add(on),
            JoinCondition::Using(names) => {
                self.names.extend(names.iter().map(|name| name.text.to_lowercase()));
            }
            JoinCondition::Cross => {}
        }
        self.add_joins(&join.left);
        self.add_joins(&join.right);
    }

    pub(in crate::declared) fn may_read(&self, column: &str) -> bool {
        self.star || self.names.contains(&column.to_lowercase())
    }
}
