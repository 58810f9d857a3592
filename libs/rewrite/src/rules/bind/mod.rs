//! Checks types, and writes MinervaSQL's meaning out wherever the engine's would differ.
//!
//! ```text
//! SELECT a / b, DATE_TRUNC('month', t), MEDIAN(n) ... WHERE t >= '2024-01-01'
//! ```
//! becomes
//! ```text
//! SELECT CAST(a AS DOUBLE) / NULLIF(CAST(b AS DOUBLE), 0), CAST(DATE_TRUNC('month', t) AS DATE),
//!        MEDIAN(CAST(n AS DOUBLE)) ... WHERE t >= TIMESTAMP '2024-01-01 00:00:00'
//! ```
//!
//! The engine would turn text into numbers and numbers into text to make a comparison work, and
//! give an answer to a question that nobody asked. Here that is an error, as in PostgreSQL.

mod coerce;
mod expr;
mod foreign;
mod functions;
mod literal;
mod membership;
mod operators;
mod ordering;
mod repeats;
mod series;
mod time;
mod twins;
mod zone;

use noctua_sql::{
    Dialect, TableName, Type,
    ast::{Body, Expr, Ident, Item, JoinCondition, Query, Relation, Select, SetOperation},
};

pub(crate) use self::coerce::common;
use crate::{
    Result,
    context::{Context, Namer},
};

/// The type of an expression. A bare NULL has none.
pub(crate) type Ty = Option<Type>;

type Columns = Vec<(String, Ty)>;

/// Returns the types of the query's columns.
pub(crate) fn bind(query: &mut Query, cx: &Context<'_>) -> Result<Vec<Ty>> {
    bind_in(Dialect::DataFusion, query, cx)
}

/// As [`bind`], for any engine.
pub(crate) fn bind_in(dialect: Dialect, query: &mut Query, cx: &Context<'_>) -> Result<Vec<Ty>> {
    let scope = Scope { cx, dialect, ctes: Vec::new(), tables: Vec::new(), outer: None };
    Ok(scope.query(query)?.into_iter().map(|(_, ty)| ty).collect())
}

/// The CTEs and tables in sight. Earlier rules have checked every name, and qualified it.
struct Scope<'a, 'm> {
    cx: &'a Context<'m>,
    dialect: Dialect,
    ctes: Vec<(String, Columns)>,
    tables: Vec<(String, Columns)>,
    outer: Option<&'a Scope<'a, 'm>>,
}

impl<'m> Scope<'_, 'm> {
    fn inner(&self) -> Scope<'_, 'm> {
        Scope { ctes: Vec::new(), tables: Vec::new(), outer: Some(self), ..*self }
    }

    fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.outer)
    }

    fn column(&self, table: Option<&Ident>, name: &Ident) -> Ty {
        let (_, columns) = (self.outwards().flat_map(|scope| &scope.tables))
            .find(|(alias, _)| Some(alias) == table.map(|table| &table.text))?;
        columns.iter().find(|(column, _)| *column == name.text)?.1
    }

    fn query(&self, query: &mut Query) -> Result<Columns> {
        repeats::count_repeats(query);
        let mut scope = self.inner();
        for cte in &mut query.with {
            let columns = scope.query(&mut cte.query)?;
            scope.ctes.push((cte.alias.name.text.clone(), columns));
        }
        match &mut query.body {
            Body::Select(select) => scope.select(select),
            Body::Set(set) => scope.set_operation(set),
        }
    }

    fn set_operation(&self, set: &mut SetOperation) -> Result<Columns> {
        let (mut columns, others) = (self.query(&mut set.left)?, self.query(&mut set.right)?);
        let places = set.right.first_select_mut().exprs().map(|expr| expr.span);
        for (((_, ty), (_, other)), span) in columns.iter_mut().zip(others).zip(places) {
            zone::check_alike(*ty, other, self.cx.zone).map_err(|error| error.at(span))?;
            *ty = coerce::common(*ty, other).map_err(|error| error.at(span))?;
        }
        Ok(columns)
    }

    fn select(mut self, select: &mut Select) -> Result<Columns> {
        if let Some(from) = &mut select.from {
            let mut tables = Vec::new();
            self.relation(from, &mut tables)?;
            self.tables = tables;
        }
        let names: Vec<_> =
            select.items.iter().filter_map(Item::alias).map(str::to_owned).collect();
        let mut columns = Columns::new();
        for (item, name) in select.items.iter_mut().zip(Namer::distinct(&names)) {
            if let Item::Expr { expr, alias } = item {
                *alias = Some(Ident::new(&name));
                membership::add_nulls(expr, false, self.cx)?;
                columns.push((name, self.expr(expr)?));
            }
        }
        for condition in [&mut select.filter, &mut select.having, &mut select.qualify] {
            condition.iter_mut().try_for_each(|condition| self.filter(condition))?;
        }
        let orders = select.paging.order_by.iter_mut().map(|order| &mut order.expr);
        for expr in select.group_by.keys_mut().iter_mut().chain(orders) {
            membership::add_nulls(expr, false, self.cx)?;
            self.expr(expr)?;
        }
        if self.dialect == Dialect::DataFusion {
            twins::tell_apart(select);
            ordering::separate_sort_keys(select);
            series::name_apart(select);
        } else {
            self.translate_select(select)?;
        }
        Ok(columns)
    }

    fn filter(&self, condition: &mut Expr) -> Result<()> {
        membership::add_nulls(condition, true, self.cx)?;
        self.condition(condition)
    }

    /// Adds the tables of `relation` to `tables`, which its own subqueries cannot see.
    fn relation(&self, relation: &mut Relation, tables: &mut Vec<(String, Columns)>) -> Result<()> {
        let (alias, columns) = match relation {
            Relation::Table { name, alias } => (alias.as_ref(), self.table(name)?),
            Relation::Subquery { query, alias } => {
                (alias.as_ref().map(|alias| &alias.name), self.query(query)?)
            }
            Relation::Join(join) => {
                self.relation(&mut join.left, tables)?;
                self.relation(&mut join.right, tables)?;
                if let JoinCondition::On(on) = &mut join.condition {
                    let scope = Scope { tables: std::mem::take(tables), ..self.inner() };
                    scope.filter(on)?;
                    if self.dialect != Dialect::DataFusion {
                        scope.translate(on, true)?;
                    }
                    *tables = scope.tables;
                }
                return Ok(());
            }
        };
        tables.extend(alias.map(|alias| (alias.text.clone(), columns)));
        Ok(())
    }

    fn table(&self, name: &[Ident]) -> Result<Columns> {
        if let Some(table) = TableName::from_parts(name) {
            let columns = self.cx.schema(&table)?.columns.iter();
            return Ok(columns.map(|column| (column.name.clone(), Some(column.ty))).collect());
        }
        let mut ctes = self.outwards().flat_map(|scope| &scope.ctes);
        Ok(ctes.find(|(cte, _)| *cte == name[0].text).map(|(_, c)| c.clone()).unwrap_or_default())
    }
}
