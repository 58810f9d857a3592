//! Goes through a query from the outside in, as how a subquery is read depends on what reads it.

use noctua_sql::ast::{Body, Expr, ExprKind, Ident, JoinCondition, Query, Relation, Select};

use crate::{
    Result, metrics, names, probe,
    shape::{Scope, Shape},
    table::Table,
    top, values,
    view::{self, Budget, View},
};

pub(crate) struct Walk<'a> {
    table: &'a Table<'a>,
    budget: Budget,
    /// Those in reach, with the innermost last.
    ctes: Vec<Named>,
    /// The scopes of the SELECTs that the walk is inside.
    scopes: Vec<Scope>,
}

/// A CTE.
struct Named {
    name: String,
    view: Option<View>,
    /// A view that cannot run by itself is at fault only if something reads it unmerged.
    shape: Result<Shape>,
    is_read: bool,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(table: &'a Table<'a>) -> Self {
        Self { table, budget: Budget::default(), ctes: Vec::new(), scopes: Vec::new() }
    }

    /// Translates `query`. If it `is_probe`, only its columns matter to what reads it.
    pub(crate) fn query(&mut self, query: &mut Query, is_probe: bool) -> Result<Shape> {
        let (outer, depth) = (self.ctes.len(), self.scopes.len());
        let is_probe =
            is_probe || matches!(&query.body, Body::Select(s) if s.paging.limit == Some(0));
        for cte in &mut query.with {
            let view = self.view(&cte.query)?.and_then(|view| view.renamed(&cte.alias.columns));
            let before = self.ctes.len();
            let shape = self.query(&mut cte.query, is_probe);
            self.ctes.truncate(before);
            self.scopes.truncate(depth);
            let shape = shape.map(|shape| shape.renamed(&cte.alias.columns));
            let shape = if view.is_some() { shape } else { Ok(shape?) };
            let (name, is_read) = (cte.alias.name.text.clone(), view.is_none());
            self.ctes.push(Named { name, view, shape, is_read });
        }
        let shape = match &mut query.body {
            Body::Select(select) => self.select(select, is_probe)?,
            Body::Set(set) => {
                let is_probe = is_probe || set.paging.limit == Some(0);
                self.query(&mut set.left, is_probe)?.with(&self.query(&mut set.right, is_probe)?)
            }
        };
        let mut own = self.ctes.drain(outer..);
        query.with.retain(|_| own.next().is_none_or(|cte| cte.is_read));
        Ok(shape)
    }

    fn select(&mut self, select: &mut Select, is_probe: bool) -> Result<Shape> {
        view::unwrap_ordered(select);
        if let Some(filtered) = top::as_condition(select) {
            match self.merged(&filtered)? {
                Some(merged) => *select = merged,
                None if filtered.from.as_ref().and_then(names::all_as).is_some() => {
                    *select = filtered;
                }
                None => {}
            }
        } else if let Some(merged) = self.merged(select)? {
            *select = merged;
        }
        let is_probe = is_probe || probe::reads_nothing(select);

        let mut scope = Scope::default();
        if let Some(alias) = select.from.as_ref().and_then(names::all_as).map(str::to_owned) {
            probe::expand_stars(select, &alias, is_probe, self.table)?;
            let empty = is_probe.then(|| probe::empty(select, &alias, self.table)).flatten();
            if let Some(empty) = empty {
                // Its columns are judged as they would be with rows, so that a probe fails when
                // the query would.
                metrics::mark(select, &alias, self.table)?;
                let shape = self.finish(select, scope)?;
                *select = empty;
                return Ok(shape);
            }
            metrics::mark(select, &alias, self.table)?;
            if let Some(united) = values::of_any_source(select, &alias, self.table) {
                *select = united;
            }
        } else if let Some(from) = &mut select.from {
            self.relation(from, &mut scope, is_probe)?;
        }
        self.finish(select, scope)
    }

    /// Translates the subqueries in the expressions of `select`, and checks its aggregates.
    fn finish(&mut self, select: &mut Select, scope: Scope) -> Result<Shape> {
        self.scopes.push(scope);
        select.from.iter_mut().try_for_each(|from| self.conditions(from))?;
        select.exprs_mut().try_for_each(|expr| self.subqueries(expr))?;
        let (scopes, table) = (&self.scopes, self.table);
        let scope = &scopes[scopes.len() - 1];
        let leaf = |node: &Expr| match &node.kind {
            ExprKind::Metric(name) => Some(table.measure(&name.text)),
            ExprKind::Column { table, name } => Some(Scope::column(scopes, table.as_ref(), name)),
            ExprKind::Subquery(_) => {
                let here = scope.subqueries.iter().filter(|(span, _)| *span == node.span);
                here.map(|(_, measure)| measure.clone()).max()
            }
            _ => None,
        };
        scope.check(select, &leaf)?;
        let shape = scope.outputs(select, &leaf);
        self.scopes.pop();
        Ok(shape)
    }

    fn subqueries(&mut self, expr: &mut Expr) -> Result<()> {
        let span = expr.span;
        if let Some(query) = expr.query_mut() {
            // Its value is repeated in each row that asks for it.
            let measure = self.query(query, false)?.worst().bent();
            if let Some(scope) = self.scopes.last_mut() {
                scope.subqueries.push((span, measure));
            }
        }
        expr.children_mut().into_iter().try_for_each(|child| self.subqueries(child))
    }

    fn conditions(&mut self, relation: &mut Relation) -> Result<()> {
        let Relation::Join(join) = relation else { return Ok(()) };
        if let JoinCondition::On(on) = &mut join.condition {
            self.subqueries(on)?;
        }
        self.conditions(&mut join.left)?;
        self.conditions(&mut join.right)
    }

    fn relation(
        &mut self,
        relation: &mut Relation,
        scope: &mut Scope,
        is_probe: bool,
    ) -> Result<()> {
        let qualifier = names::qualifier(relation).unwrap_or_default().to_owned();
        let shape = match relation {
            Relation::Join(join) => {
                scope.is_merged |= matches!(join.condition, JoinCondition::Using(_));
                self.relation(&mut join.left, scope, is_probe)?;
                return self.relation(&mut join.right, scope, is_probe);
            }
            Relation::Table { name, .. } => match self.cte(name) {
                Some(cte) => {
                    cte.is_read = true;
                    cte.shape.clone()?
                }
                None => Shape::unknown(),
            },
            Relation::Subquery { query, alias } => {
                self.query(query, is_probe)?.renamed(alias.as_ref().map_or(&[], |a| &a.columns))
            }
        };
        scope.tables.push((qualifier, shape));
        Ok(())
    }

    fn cte(&mut self, name: &[Ident]) -> Option<&mut Named> {
        let [name] = name else { return None };
        self.ctes.iter_mut().rev().find(|cte| cte.name == name.text)
    }

    /// `select` as a SELECT on `magic.all`, if it reads a view and is to be merged with it.
    fn merged(&mut self, select: &Select) -> Result<Option<Select>> {
        let Some(from) = &select.from else { return Ok(None) };
        let view = match from {
            Relation::Join(_) => None,
            Relation::Table { name, .. } => self.cte(name).and_then(|cte| cte.view.clone()),
            Relation::Subquery { query, alias } => {
                let names = alias.as_ref().map_or(&[][..], |alias| &alias.columns);
                self.view(query)?.and_then(|view| view.renamed(names))
            }
        };
        let (Some(view), Some(alias)) = (view, names::qualifier(from)) else { return Ok(None) };
        view.merge(select, alias, self.table, &self.budget)
    }

    /// The view that `query` is, if it is one.
    fn view(&mut self, query: &Query) -> Result<Option<View>> {
        let Body::Select(select) = &query.body else { return Ok(None) };
        if !View::may_be(select) {
            return Ok(None);
        }
        let outer = self.ctes.len();
        for cte in &query.with {
            let view = self.view(&cte.query)?.and_then(|view| view.renamed(&cte.alias.columns));
            let name = cte.alias.name.text.clone();
            self.ctes.push(Named { name, view, shape: Ok(Shape::unknown()), is_read: false });
        }
        let merged = match select.from.as_ref().and_then(names::all_as) {
            Some(_) => Some((**select).clone()),
            None => self.merged(select)?,
        };
        self.ctes.truncate(outer);
        let view = merged.and_then(|select| View::of(select, self.table));
        Ok(view.filter(|view| query.with.is_empty() || !view.holds_query()))
    }
}
