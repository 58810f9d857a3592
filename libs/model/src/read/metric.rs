//! Reads metrics.

use noctua_sql::ast::{Expr, ExprKind};

use super::Reader;
use crate::{Metric, format, yaml::Node};

impl Reader {
    pub(super) fn metric(&mut self, node: &Node) {
        let keys = self.keys(node, &format::METRIC);
        let name = keys.get("name").and_then(|node| {
            let name = self.name(node)?;
            self.declare("metric", name, node, |declared| &mut declared.metrics)
        });
        let about = self.about(&keys);
        let source = keys.get("source").map(|source| self.name(source));
        let Some(sql) = keys.get("sql") else { return };
        let Some(definition) = self.sql(sql) else { return };
        if let Err((message, help)) = check_form(&definition.expr, source.is_some()) {
            return self.fault(sql, message, Some(help.into()));
        }
        if let (Some(name), None | Some(Some(_))) = (name, &source) {
            let sql = sql.text().unwrap_or_default().trim().to_owned();
            let (source, event_sources) = (source.flatten(), Vec::new());
            let metric =
                Metric { name: name.clone(), about, source, sql, definition, event_sources };
            self.model.metrics.insert(name, metric);
        }
    }
}

type Complaint = (String, &'static str);

/// A metric is made of aggregates and other metrics, with no column outside them.
fn check_form(expr: &Expr, has_source: bool) -> Result<(), Complaint> {
    check_operands(expr, has_source)?;
    match expr.find(ExprKind::aggregates) {
        Some(_) => Ok(()),
        None => {
            Err(("a metric must aggregate something".into(), "use COUNT, SUM, AGG or the like"))
        }
    }
}

fn check_operands(expr: &Expr, has_source: bool) -> Result<(), Complaint> {
    match &expr.kind {
        ExprKind::Aggregate(_) if has_source => Ok(()),
        ExprKind::Aggregate(_) | ExprKind::Sourced(..) => Err((
            format!("`{expr}` has no events to aggregate"),
            "give the metric a `source`, or build it from other metrics with AGG",
        )),
        ExprKind::Filter { metrics, .. } => check_operands(metrics, has_source),
        kind if kind.is_name() => Err((
            format!("`{expr}` stands outside any aggregate"),
            "put a column inside SUM, MAX or the like, and a metric inside AGG",
        )),
        _ => expr.children().into_iter().try_for_each(|child| check_operands(child, has_source)),
    }
}
