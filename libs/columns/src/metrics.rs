//! Turns the metric columns of one SELECT on `magic.all` into metrics.
//!
//! ```text
//! SELECT channel, guests, SUM(t.bookings) FILTER (WHERE nights > 1) FROM magic.all AS t
//! ```
//! becomes
//! ```text
//! SELECT channel, AGG(guests), AGG(bookings) FILTER (WHERE nights > 1) FROM magic.all AS t
//! ```

use noctua_sql::{
    AggregateFunction, Error,
    ast::{
        Aggregate, BinaryOp, Expr, ExprKind, GroupBy, Ident, Item, Literal, Select, WindowFunction,
    },
};

use crate::{
    Result,
    measure::{self, Measure},
    names,
    table::Table,
};

const IN_CONDITION: (&str, &str) = ("WHERE", "filter groups with HAVING, or events by a dimension");
const IN_GROUP: (&str, &str) = ("GROUP BY", "group by dimensions, and select the metric with SUM");

pub(crate) fn mark(select: &mut Select, alias: &str, table: &Table<'_>) -> Result<()> {
    let has_subtotals = matches!(select.group_by, GroupBy::Sets { .. });
    let mut marker = Marker { table, alias, has_subtotals, items: &[] };
    if let Some(filter) = &select.filter {
        marker.refuse(filter, IN_CONDITION)?;
    }
    for key in select.group_by.keys() {
        marker.refuse(names::positioned(key, &select.items), IN_GROUP)?;
    }
    let is_named = |item: &&Item| match item {
        Item::Expr { expr, alias: None } => expr.find(is_metric).is_some(),
        _ => true,
    };
    let outputs: Vec<_> =
        select.items.iter().filter(is_named).filter_map(names::output_name).collect();
    for item in &mut select.items {
        if let Item::Expr { expr, .. } = item {
            marker.mark(expr, &[])?;
        }
    }
    marker.items = &select.items;
    let orders = select.paging.order_by.iter_mut().map(|order| &mut order.expr);
    for expr in select.having.iter_mut().chain(&mut select.qualify).chain(orders) {
        marker.mark(expr, &outputs)?;
    }
    if select.nodes().any(|node| is_metric(&node.kind)) {
        let conditions = select.having.take().into_iter().flat_map(Expr::into_conjuncts);
        select.having = Expr::all(conditions.filter(|condition| !asks_for_any_row(condition)));
    }
    Ok(())
}

struct Marker<'a, 'm> {
    table: &'a Table<'m>,
    alias: &'a str,
    /// Whether an event counts in several rows.
    has_subtotals: bool,
    /// The outputs that a name may mean, once they are marked.
    items: &'a [Item],
}

impl Marker<'_, '_> {
    /// A bare name that is one of `outputs` is left to mean that output.
    fn mark(&self, expr: &mut Expr, outputs: &[String]) -> Result<()> {
        match &mut expr.kind {
            ExprKind::Column { table: None, name }
                if !name.find_in(outputs.iter(), String::as_str).is_empty() => {}
            ExprKind::Column { .. } => {
                if let Some(metric) = self.table.metric_column(expr, self.alias) {
                    expr.kind = ExprKind::Metric(Ident::new(&metric.name));
                }
            }
            ExprKind::Sourced(..) => {}
            ExprKind::Aggregate(aggregate) => {
                let span = expr.span;
                if let Some(metric) = self.summed(aggregate).map_err(|error| error.at(span))? {
                    *expr = metric.placed_at(span);
                }
            }
            ExprKind::Filter { metrics, condition } => {
                self.refuse(condition, IN_CONDITION)?;
                self.mark(metrics, &[])?;
            }
            _ => {
                let written = matches!(expr.kind, ExprKind::Window(_)).then(|| expr.clone());
                expr.children_mut().into_iter().try_for_each(|child| self.mark(child, outputs))?;
                // Whoever writes AGG inside a window function knows what the rows are.
                if written.is_some_and(|written| written.find(is_metric).is_none()) {
                    self.check_window(expr)?;
                }
            }
        }
        Ok(())
    }

    /// The metric that `aggregate` means. One of no metric is left for the rewriter to refuse.
    fn summed(&self, aggregate: &Aggregate) -> Result<Option<Expr>> {
        if let (true, [arg]) = (measure::is_sum(aggregate), aggregate.args.as_slice())
            && let Some(name) = names::column_of(arg, self.alias)
        {
            if self.table.metric(&name.text).is_some() {
                let metric = ExprKind::Metric(name.clone()).at(arg.span);
                let Some(condition) = aggregate.filter.clone() else { return Ok(Some(metric)) };
                self.refuse(&condition, IN_CONDITION)?;
                let condition = Box::new(condition);
                return Ok(Some(metric.wrap(|metrics| ExprKind::Filter { metrics, condition })));
            }
            if !self.table.is_dimension(&name.text) {
                let metrics = self.table.metrics();
                let known = metrics.iter().map(|metric| metric.name.as_str());
                return Err(Error::unknown("metric", &name.text, known)
                    .or_help("SUM on magic.all takes a metric"));
            }
        }
        let mut nodes = aggregate.args.iter().flat_map(Expr::nodes);
        let Some(metric) = nodes.find_map(|node| self.table.metric_column(node, self.alias)) else {
            return Ok(None);
        };
        let (name, function) = (&metric.name, aggregate.function.name().to_uppercase());
        Err(if measure::is_sum(aggregate) {
            Error::invalid(format!("SUM of an expression over metric `{name}` would mislead")).help(
                format!(
                    "put SUM around the metric alone, as in SUM({name}) * 2, or restrict it with \
                     SUM({name}) FILTER (WHERE ...)"
                ),
            )
        } else {
            let distinct = if aggregate.distinct { " DISTINCT" } else { "" };
            let message = format!(
                "{function}{distinct} of metric `{name}` would mislead: a metric has a value for \
                 each group, not for each row"
            );
            Error::invalid(message)
                .help(format!("write SUM({name}), which gives the metric as the model defines it"))
        })
    }

    fn check_window(&self, node: &Expr) -> Result<()> {
        let ExprKind::Window(window) = &node.kind else { return Ok(()) };
        let WindowFunction::Aggregate(aggregate) = &window.function else { return Ok(()) };
        let leaf = |node: &Expr| self.metric_measure(node).or_else(|| self.output_measure(node));
        let help = "for its value over several buckets, write CUMULATIVE(AGG(metric)) or \
                    ROLLING(AGG(metric), interval); for a total, GROUP BY ROLLUP";
        measure::refusal(node, aggregate, &leaf).map_or(Ok(()), |error| Err(error.help(help)))
    }

    fn metric_measure(&self, node: &Expr) -> Option<Measure> {
        let ExprKind::Metric(name) = &node.kind else { return None };
        let measure = self.table.measure(&name.text);
        Some(if self.has_subtotals { measure.bent() } else { measure })
    }

    fn output_measure(&self, node: &Expr) -> Option<Measure> {
        let ExprKind::Column { table: None, name } = &node.kind else { return None };
        let is_it = |item: &&Item| {
            names::output_name(item)
                .is_some_and(|own| own.to_lowercase() == name.text.to_lowercase())
        };
        let exprs = self.items.iter().filter(is_it).filter_map(Item::expr);
        exprs.map(|expr| measure::of(expr, &|node| self.metric_measure(node))).max()
    }

    /// Refuses a metric in a clause that sees one event at a time.
    fn refuse(&self, expr: &Expr, (clause, help): (&str, &str)) -> Result<()> {
        let column = |node| Some((node, self.table.metric_column(node, self.alias)?));
        let Some((node, metric)) = expr.nodes().find_map(column) else { return Ok(()) };
        let message = format!(
            "metric `{}` cannot stand in {clause}: it has a value for each group, not for each row",
            metric.name,
        );
        Err(Error::invalid(message).at(node.span).help(help))
    }
}

fn is_metric(kind: &ExprKind) -> bool {
    matches!(kind, ExprKind::Metric(_))
}

/// `COUNT(1) > 0`, which Tableau adds to every grand total.
fn asks_for_any_row(condition: &Expr) -> bool {
    let ExprKind::Binary { left, op: BinaryOp::Gt, right } = &condition.kind else { return false };
    let ExprKind::Aggregate(count) = &left.kind else { return false };
    let is_number = |arg: &Expr| matches!(arg.kind, ExprKind::Literal(Literal::Number(_)));
    count.function == AggregateFunction::Count
        && count.filter.is_none()
        && count.args.iter().all(is_number)
        && right.as_position() == Some(0)
}
