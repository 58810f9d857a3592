//! Merges a SELECT with the subquery that it reads, if that only picks columns and rows of
//! `magic.all`. Metrics are then computed for the outer groups, not added up from inner ones.
//!
//! ```text
//! SELECT c, SUM(g) FROM (SELECT channel AS c, host, guests AS g FROM magic.all) AS t GROUP BY c
//! ```
//! becomes
//! ```text
//! SELECT channel AS c, SUM(guests) FROM magic.all GROUP BY channel
//! ```

use std::cell::Cell;

use noctua_sql::{
    Error, ErrorKind, MAX_DEPTH, MAX_SQL_BYTES, ScalarFunction, Type,
    ast::{Body, Expr, ExprKind, Ident, Item, Paging, Query, Relation, Select},
};

use crate::{
    Result,
    names::{self, ALL},
    table::Table,
};

/// The bytes of SQL that may still be copied. Each level of subqueries can double a query.
pub(crate) struct Budget(Cell<usize>);

impl Default for Budget {
    fn default() -> Self {
        Self(Cell::new(8 * MAX_SQL_BYTES))
    }
}

impl Budget {
    fn copy(&self, expr: &Expr) -> Result<Expr> {
        let left = self.0.get().checked_sub(expr.to_string().len());
        let left = left.filter(|_| expr.height() <= MAX_DEPTH).ok_or_else(|| {
            Error::new(ErrorKind::Limit, "the subqueries over magic.all are too large to merge")
                .help("select from magic.all directly")
        })?;
        self.0.set(left);
        Ok(expr.clone())
    }
}

/// Columns and rows of `magic.all`. Its names are qualified, so that no output can capture them.
#[derive(Clone)]
pub(crate) struct View {
    items: Vec<Item>,
    filter: Option<Expr>,
}

impl View {
    /// Whether `select` neither groups, nor chooses some rows by looking at others.
    pub(crate) fn may_be(select: &Select) -> bool {
        let is_fickle = |kind: &ExprKind| {
            names::is_series(kind) || matches!(kind, ExprKind::Call(ScalarFunction::Random, _))
        };
        !select.distinct
            && !names::groups(select)
            && select.qualify.is_none()
            && (select.paging.limit, select.paging.offset) == (None, None)
            && !select.nodes().any(|node| node.kind.spans_rows())
            && select.items.iter().filter_map(Item::expr).all(|e| e.find(is_fickle).is_none())
    }

    /// The view that `select` is, if it reads `magic.all` and has a metric or a star.
    pub(crate) fn of(mut select: Select, table: &Table<'_>) -> Option<Self> {
        let alias = names::all_as(select.from.as_ref()?)?.to_owned();
        for item in &mut select.items {
            let name = names::output_name(item);
            match item {
                Item::Expr { alias, .. } => *alias = name.map(Ident::new),
                Item::Star { table, .. } => {
                    table.take().is_none_or(|table| table.text == alias).then_some(())?;
                }
            }
        }
        for expr in select.exprs_mut() {
            expr.replace(&mut |node| {
                let name = match &node.kind {
                    ExprKind::Path(_) => names::output_name(&unnamed(node.clone()))?,
                    _ => names::column_of(node, &alias)?.text.clone(),
                };
                Some(Expr::qualified(ALL, &name).placed_at(node.span))
            });
        }
        let view = Self { items: select.items, filter: select.filter };
        let has_metrics = view.items.iter().filter_map(Item::expr).any(|e| has_metric(e, table));
        (has_metrics || view.has_star()).then_some(view)
    }

    /// With its first columns called `names`, unless a star is among those.
    pub(crate) fn renamed(mut self, names: &[Ident]) -> Option<Self> {
        for (item, name) in self.items.get_mut(..names.len())?.iter_mut().zip(names) {
            let Item::Expr { alias, .. } = item else { return None };
            *alias = Some(name.clone());
        }
        Some(self)
    }

    /// Whether it holds a subquery, which may need CTEs that are not in reach outside it.
    pub(crate) fn holds_query(&self) -> bool {
        let mut exprs = self.items.iter().filter_map(Item::expr).chain(&self.filter);
        exprs.any(|expr| expr.find(ExprKind::holds_query).is_some())
    }

    fn has_star(&self) -> bool {
        self.items.iter().any(|item| item.expr().is_none())
    }

    /// `outer`, which reads this view as `alias`, as a SELECT on `magic.all`. There is none if it
    /// is about the rows that the view has as a query: if it counts them, or filters by a metric.
    pub(crate) fn merge(
        &self,
        outer: &Select,
        alias: &str,
        table: &Table<'_>,
        budget: &Budget,
    ) -> Result<Option<Select>> {
        let merger = Merger { view: self, alias, budget };
        let mut select = outer.clone();
        select.from = Some(names::magic(ALL));
        select.items.clear();
        for item in &outer.items {
            match item {
                Item::Star { table: Some(of), .. } if of.text != alias => return Ok(None),
                Item::Star { .. } => {
                    for item in &self.items {
                        item.expr().map(|expr| budget.copy(expr)).transpose()?;
                        select.items.push(item.clone());
                    }
                }
                Item::Expr { expr, alias } => {
                    let mut merged = expr.clone();
                    merger.put_in(&mut merged, &[])?;
                    let name = names::output_name(item).filter(|_| expr.kind.is_name());
                    let alias = alias.clone().or(name.map(Ident::new));
                    select.items.push(Item::Expr { expr: merged, alias });
                }
            }
        }
        let items = &select.items;
        select.filter.iter_mut().try_for_each(|filter| merger.put_in(filter, &[]))?;
        for condition in select.having.iter_mut().chain(&mut select.qualify) {
            merger.put_in(condition, items)?;
        }
        for key in select.group_by.keys_mut() {
            merger.put_in_key(key, items)?;
        }
        for order in &mut select.paging.order_by {
            if output(&order.expr, items).is_none() {
                merger.put_in_key(&mut order.expr, items)?;
            }
        }

        let filters_by_metric = select.filter.as_ref().is_some_and(|e| has_metric(e, table));
        let filter = select.filter.take();
        let has_metrics = select.exprs().any(|expr| has_metric(expr, table));
        // If it drops a dimension, such a filter would change the grain. Merged, it is refused.
        let keeps_rows = filters_by_metric && self.has_its_dimensions_in(&select, table);
        if !self.has_star() && (keeps_rows || !has_metrics) {
            return Ok(None);
        }
        let inner = self.filter.as_ref().map(|filter| budget.copy(filter)).transpose()?;
        select.filter = Expr::all(inner.into_iter().chain(filter));
        Ok(Some(select))
    }

    fn has_its_dimensions_in(&self, select: &Select, table: &Table<'_>) -> bool {
        let is_dimension =
            |expr: &&Expr| expr.find(ExprKind::reads_row).is_some() && !has_metric(expr, table);
        let mut dimensions = self.items.iter().filter_map(Item::expr).filter(is_dimension);
        dimensions.all(|dimension| select.items.iter().any(|item| item.expr() == Some(dimension)))
    }
}

struct Merger<'a> {
    view: &'a View,
    alias: &'a str,
    budget: &'a Budget,
}

impl Merger<'_> {
    /// [`Self::put_in`], where a number is a position.
    fn put_in_key(&self, key: &mut Expr, outputs: &[Item]) -> Result<()> {
        if key.as_position().is_none() {
            self.put_in(key, outputs)?;
            if key.as_position().is_some() {
                *key = key.take().cast(Type::BigInt);
            }
        }
        Ok(())
    }

    /// Replaces each column by what the view says it is, or else by the output of its name.
    fn put_in(&self, expr: &mut Expr, outputs: &[Item]) -> Result<()> {
        let span = expr.span;
        if let Some(name) = names::column_of(expr, self.alias) {
            *expr = match (self.column(name)?, &expr.kind) {
                (Some(value), _) => value.placed_at(span),
                (None, ExprKind::Column { table: None, .. }) if self.view.has_star() => expr.take(),
                (None, _) if self.view.has_star() => {
                    Expr::qualified(ALL, &name.text).placed_at(span)
                }
                (None, _) => {
                    self.budget.copy(output(expr, outputs).ok_or_else(|| self.unknown(name))?)?
                }
            };
            return Ok(());
        }
        match &mut expr.kind {
            ExprKind::Metric(name) => match self.column(name)?.map(|value| value.kind) {
                Some(ExprKind::Column { name: metric, .. }) => *name = metric,
                None if self.view.has_star() => {}
                None => return Err(self.unknown(name)),
                Some(_) => {
                    let message = format!("`{}` is an expression, not a metric", name.text);
                    return Err(Error::invalid(message).at(span));
                }
            },
            kind => {
                let outputs = if kind.aggregates() { &[] } else { outputs };
                let children = expr.children_mut();
                children.into_iter().try_for_each(|child| self.put_in(child, outputs))?;
            }
        }
        Ok(())
    }

    fn column(&self, name: &Ident) -> Result<Option<Expr>> {
        match name.find_in(self.view.items.iter(), |item| item.alias().unwrap_or_default())[..] {
            [] => Ok(None),
            [item] => item.expr().map(|expr| self.budget.copy(expr)).transpose(),
            _ => {
                let message = format!("several columns are called `{}`", name.text);
                Err(Error::new(ErrorKind::Ambiguous, message)
                    .at(name.span)
                    .help("give them different names with AS"))
            }
        }
    }

    fn unknown(&self, name: &Ident) -> Error {
        Error::unknown("column", &name.text, self.view.items.iter().filter_map(Item::alias))
            .at(name.span)
    }
}

/// The expression of the output that `expr` is the bare name of.
fn output<'a>(expr: &Expr, items: &'a [Item]) -> Option<&'a Expr> {
    let ExprKind::Column { table: None, name } = &expr.kind else { return None };
    name.find_in(items.iter(), |item| item.alias().unwrap_or_default()).first()?.expr()
}

fn unnamed(expr: Expr) -> Item {
    Item::Expr { expr, alias: None }
}

fn has_metric(expr: &Expr, table: &Table<'_>) -> bool {
    expr.nodes().any(|node| match &node.kind {
        ExprKind::Metric(_) => true,
        // It may be a dimension too, and the metric only inside SUM.
        _ => names::column_of(node, ALL).is_some_and(|name| table.metric(&name.text).is_some()),
    })
}

/// Takes off `SELECT * FROM (...) LIMIT n` from an ordered SELECT on `magic.all`. A tool adds it
/// to bound the rows, and expects their order to stay.
pub(crate) fn unwrap_ordered(select: &mut Select) {
    let ([Item::Star { table, .. }], Some(from @ Relation::Subquery { query, alias })) =
        (select.items.as_slice(), &select.from)
    else {
        return;
    };
    let Query { with, body: Body::Select(inner) } = &**query else { return };
    let is_bare = table.as_ref().is_none_or(|table| Some(&*table.text) == names::qualifier(from))
        && alias.as_ref().is_none_or(|alias| alias.columns.is_empty())
        && !select.distinct
        && !names::groups(select)
        && (&select.filter, &select.qualify) == (&None, &None)
        && select.paging.order_by.is_empty();
    let Paging { order_by, limit: None, offset: None } = &inner.paging else { return };
    let reads_all = inner.from.as_ref().and_then(names::all_as).is_some();
    if is_bare && with.is_empty() && reads_all && !order_by.is_empty() {
        let paging = Paging { order_by: order_by.clone(), ..select.paging.clone() };
        *select = Select { paging, ..(**inner).clone() };
    }
}
