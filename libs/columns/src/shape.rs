//! Follows metrics out of the SELECT that computes them, to refuse what would aggregate them wrongly.

use noctua_sql::{
    Span,
    ast::{Expr, ExprKind, GroupBy, Ident, Item, Select, WindowFunction},
};

use crate::{
    Result,
    measure::{self, Leaf, Measure},
    names,
};

/// The columns of a query or a table.
#[derive(Clone)]
pub(crate) struct Shape {
    columns: Vec<Column>,
    /// What any further columns are, if there may be some. Positions then mean nothing.
    rest: Option<Measure>,
    /// The positions of columns that together tell the rows apart, if some are known to.
    key: Option<Vec<usize>>,
}

#[derive(Clone)]
struct Column {
    name: Option<String>,
    measure: Measure,
}

impl Shape {
    /// A table whose columns only the rewriter knows.
    pub(crate) fn unknown() -> Self {
        Self::all(Measure::Plain)
    }

    fn all(measure: Measure) -> Self {
        Self { columns: Vec::new(), rest: Some(measure), key: None }
    }

    pub(crate) fn worst(&self) -> Measure {
        Measure::worst(self.columns.iter().map(|c| c.measure.clone()).chain(self.rest.clone()))
    }

    /// With its first columns called `names`.
    pub(crate) fn renamed(mut self, names: &[Ident]) -> Self {
        if self.rest.is_some() && !names.is_empty() {
            return Self::all(self.worst());
        }
        for (column, name) in self.columns.iter_mut().zip(names) {
            column.name = Some(name.text.clone());
        }
        self
    }

    /// The shape of a set operation.
    pub(crate) fn with(mut self, right: &Self) -> Self {
        if self.rest.is_some() || right.rest.is_some() {
            return Self::all(self.worst().max(right.worst()));
        }
        for (ours, theirs) in self.columns.iter_mut().zip(&right.columns) {
            ours.measure = ours.measure.clone().max(theirs.measure.clone());
        }
        Self { key: None, ..self }
    }

    /// The position of the one column that `expr` can be, where the table is called `alias`.
    fn position(&self, expr: &Expr, alias: &str) -> Option<usize> {
        let name = names::column_of(expr, alias)?;
        let mut found = self.columns.iter().enumerate().filter(|(_, column)| column.may_be(name));
        found.next().filter(|_| found.next().is_none()).map(|(at, _)| at)
    }
}

impl Column {
    fn may_be(&self, name: &Ident) -> bool {
        self.name.as_ref().is_some_and(|own| own.to_lowercase() == name.text.to_lowercase())
    }
}

/// What the names in one SELECT refer to.
#[derive(Default)]
pub(crate) struct Scope {
    /// Each table of its FROM, with the name that qualifies its columns.
    pub(crate) tables: Vec<(String, Shape)>,
    /// Whether USING has merged some columns.
    pub(crate) is_merged: bool,
    /// What each subquery in an expression gives, by its place.
    pub(crate) subqueries: Vec<(Span, Measure)>,
}

impl Scope {
    fn shapes(&self, table: Option<&Ident>) -> impl Iterator<Item = &Shape> {
        let called = move |alias: &str| table.is_none_or(|table| table.text == alias);
        self.tables.iter().filter(move |(alias, _)| called(alias)).map(|(_, shape)| shape)
    }

    /// The measure of a column, looking through `scopes` from the last. Where the name is not
    /// known for sure, it is the worst that it could be.
    pub(crate) fn column(scopes: &[Self], table: Option<&Ident>, name: &Ident) -> Measure {
        let mut possible = Vec::new();
        for scope in scopes.iter().rev() {
            let columns = || scope.shapes(table).flat_map(|shape| &shape.columns);
            let named = columns().filter(|column| column.may_be(name)).map(|c| &c.measure).max();
            if let Some(named) = named {
                possible.push(named.clone());
                break;
            }
            possible.extend(columns().filter(|c| c.name.is_none()).map(|c| c.measure.clone()));
            possible.extend(scope.shapes(table).filter_map(|shape| shape.rest.clone()));
        }
        Measure::worst(possible)
    }

    /// Refuses each aggregate of `select` that would combine values that do not add up.
    pub(crate) fn check(&self, select: &Select, leaf: &Leaf<'_>) -> Result<()> {
        let combines = !self.has_a_row_to_a_group(select);
        let is_column = |kind: &ExprKind| kind.is_name() || kind.holds_query();
        let refusal = select.nodes().find_map(|node| match &node.kind {
            ExprKind::Aggregate(aggregate) if combines => measure::refusal(node, aggregate, leaf),
            ExprKind::Window(window) => match &window.function {
                WindowFunction::Aggregate(aggregate) => measure::refusal(node, aggregate, &|n| {
                    // This SELECT's own metrics have been judged as they were written.
                    leaf(n).map(|found| if is_column(&n.kind) { found } else { Measure::Plain })
                }),
                WindowFunction::Ranking(..) => None,
            },
            _ => None,
        });
        refusal.map_or(Ok(()), Err)
    }

    /// Whether `select` groups by all that its one table was grouped by, and so changes nothing.
    fn has_a_row_to_a_group(&self, select: &Select) -> bool {
        let ([(alias, shape)], Some(keys)) = (self.tables.as_slice(), names::group_keys(select))
        else {
            return false;
        };
        let grouped: Vec<_> = keys.iter().filter_map(|key| shape.position(key, alias)).collect();
        shape.key.as_ref().is_some_and(|key| key.iter().all(|at| grouped.contains(at)))
    }

    /// The columns of `select`.
    pub(crate) fn outputs(&self, select: &Select, leaf: &Leaf<'_>) -> Shape {
        let mut shape = Shape { columns: Vec::new(), rest: None, key: None };
        for item in &select.items {
            match item {
                Item::Expr { expr, .. } => shape.columns.push(Column {
                    name: names::output_name(item),
                    measure: measure::of(expr, leaf),
                }),
                Item::Star { table, .. } => {
                    for from in self.shapes(table.as_ref()) {
                        shape.columns.extend(from.columns.iter().cloned());
                        shape.rest = shape.rest.max(from.rest.clone());
                    }
                    shape.rest = shape.rest.max(self.is_merged.then_some(Measure::Plain));
                }
            }
            if shape.columns.len() > MOST_COLUMNS {
                shape = Shape::all(shape.worst());
            }
        }
        // Subtotals and series hold an event in several rows.
        let repeats = matches!(select.group_by, GroupBy::Sets { .. })
            || select.nodes().any(|node| names::is_series(&node.kind));
        if repeats {
            shape.columns.iter_mut().for_each(|c| c.measure = c.measure.clone().bent());
            shape.rest = shape.rest.map(Measure::bent);
        } else if shape.rest.is_none() {
            shape.key = self.key(select);
        }
        shape
    }

    fn key(&self, select: &Select) -> Option<Vec<usize>> {
        let exprs: Option<Vec<_>> = select.items.iter().map(Item::expr).collect();
        if names::groups(select) {
            let (exprs, keys) = (exprs?, names::group_keys(select)?);
            return keys.iter().map(|key| exprs.iter().position(|expr| expr == key)).collect();
        }
        let [(alias, from)] = self.tables.as_slice() else { return None };
        let Some(exprs) = exprs else {
            return from.key.clone().filter(|_| matches!(select.items[0], Item::Star { .. }));
        };
        let kept = |&at| exprs.iter().position(|expr| from.position(expr, alias) == Some(at));
        from.key.as_ref()?.iter().map(kept).collect()
    }
}

/// More than the rewriter allows. Stars over stars would otherwise double without end.
const MOST_COLUMNS: usize = 1 << 13;
