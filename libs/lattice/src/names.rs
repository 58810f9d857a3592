//! Naming a candidate's columns.

use std::collections::HashSet;

use noctua_sql::ast::{Expr, ExprKind};
use noctua_time::METRIC_TIME;

/// Names for a dataset's columns, which any engine can read and which differ in more than case.
#[derive(Default)]
pub(crate) struct Names(HashSet<String>);

impl Names {
    pub(crate) fn of_value(&mut self, value: &Expr, source: &str) -> String {
        match &value.kind {
            ExprKind::Column { table: Some(join), name } if join.text != source => {
                self.claim(&format!("{}__{}", join.text, name.text))
            }
            ExprKind::Column { name, .. } => self.claim(&name.text),
            _ => self.claim("value"),
        }
    }

    pub(crate) fn claim(&mut self, wish: &str) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
        let wish: String = wish.chars().map(plain).collect();
        let (mut name, mut number) = (wish.clone(), self.0.len());
        while name == METRIC_TIME || !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{wish}_{number}");
        }
        name
    }
}
