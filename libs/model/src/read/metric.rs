//! Reads metrics.

use noctua_sql::{
    Grain, Interval, Span,
    ast::{Expr, ExprKind, Followed, Ident, Literal, TimeFunction},
    parse_expr,
};

use super::{Reader, values::Keys};
use crate::{Metric, PeriodAgg, RequestOptions, format, yaml::Node};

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
        let Some(mut definition) = self.sql(sql) else { return };
        let written = definition.expr.clone();
        let if_null = keys.get("if_null").and_then(|node| self.row_sql(node)).map(|sql| sql.expr);
        let request = keys.get("request").map(|node| self.request(node)).unwrap_or_default();
        definition.expr = self.of_its_kind(definition.expr, &keys);
        if let Some(otherwise) = if_null.clone() {
            definition.expr = Expr::form("COALESCE(a, b)", [definition.expr, otherwise]);
        }
        if let Err((message, help)) = check_form(&definition.expr, source.is_some()) {
            return self.fault(sql, message, Some(help.into()));
        }
        if let (Some(name), None | Some(Some(_))) = (name, &source) {
            let sql = match sql.text() {
                Some(text) if definition.expr == written => text.trim().to_owned(),
                _ => definition.expr.to_string(),
            };
            let (source, event_sources) = (source.flatten(), Vec::new());
            let metric = Metric {
                name: name.clone(),
                about,
                source,
                sql,
                definition,
                event_sources,
                if_null,
                request,
            };
            self.model.metrics.insert(name, metric);
        }
    }

    /// Writes what a metric's other keys say into its SQL.
    fn of_its_kind(&mut self, mut value: Expr, keys: &Keys<'_>) -> Expr {
        let own = keys.get("where").and_then(|condition| self.row_sql(condition)).map(|d| d.expr);
        let converted = keys.get("conversion").and_then(|conversion| self.conversion(conversion));
        if let Some(condition) = Expr::all(own.into_iter().chain(converted)).map(Box::new) {
            value = value.wrap(|metrics| ExprKind::Filter { metrics, condition });
        }
        if let Some(pick) = keys.get("semi_additive").and_then(|node| self.semi_additive(node)) {
            value = value.wrap(|metrics| ExprKind::Time(pick, metrics));
        }
        value
    }

    fn request(&mut self, node: &Node) -> RequestOptions {
        let keys = self.keys(node, &format::REQUEST);
        let mut word = |key, words| self.word(keys.get(key)?, words);
        let default_grain = word("default_grain", format::GRAINS).and_then(Grain::named);
        let period_agg = word("period_agg", format::PERIOD_AGGS).map(|word| match word {
            "first" => PeriodAgg::First,
            "last" => PeriodAgg::Last,
            _ => PeriodAgg::Average,
        });
        let last_touch_per = keys.get("last_touch_per").and_then(|column| self.name(column));
        RequestOptions { default_grain, period_agg, last_touch_per }
    }

    fn semi_additive(&mut self, node: &Node) -> Option<TimeFunction> {
        let keys = self.keys(node, &format::SEMI_ADDITIVE);
        let per = self.names(keys.get("per")).into_iter().map(|(name, _)| name).collect();
        Some(match self.word(keys.get("take")?, format::TAKES)? {
            "first" => TimeFunction::Earliest(per),
            _ => TimeFunction::Latest(per),
        })
    }

    /// `7 days`, or the same as SQL writes it.
    fn interval(&mut self, node: &Node) -> Option<Interval> {
        match node.text().map(|text| parse_expr(text).map(|expr| expr.kind)) {
            Some(Ok(ExprKind::Literal(Literal::Interval(interval)))) => Some(interval),
            _ => self.parsed(node),
        }
    }

    fn conversion(&mut self, node: &Node) -> Option<Expr> {
        let keys = self.keys(node, &format::CONVERSION);
        let on: Vec<_> = self.names(keys.get("same")).into_iter().map(|(name, _)| name).collect();
        let within = keys.get("within").and_then(|within| self.interval(within));
        let condition = keys.get("where").and_then(|sql| self.row_sql(sql)).map(|sql| sql.expr);
        let source = Ident::new(self.name(keys.get("to")?)?);
        if on.is_empty() {
            self.fault(keys.get("same")?, "`same` needs a role or a dimension".into(), None);
        }
        let followed = Followed { source, on, within, condition };
        Some(ExprKind::Followed(Box::new(followed)).at(Span::default()))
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
