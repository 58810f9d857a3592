//! Binds whole queries: WITH, set operations, VALUES, ORDER BY and LIMIT.

use std::cmp::Ordering;
use std::rc::Rc;

use indexmap::IndexSet;
use sqlparser::ast::{
    Expr, LimitClause, OrderByExpr, OrderByKind, Query, SetExpr, SetOperator, SetQuantifier, Values,
};

use super::datum::Datum;
use super::scope::{Binder, Env, Field, Relation, Row, Scalar, Scope, eval_all, name};
use super::{casts, lacks};
use crate::failure::{Failure, Result, state};

/// How one key sorts.
#[derive(Clone, Copy)]
pub(super) struct Direction {
    descends: bool,
    nulls_first: bool,
}

impl Direction {
    pub(super) fn of(key: &OrderByExpr) -> Self {
        let descends = key.options.asc == Some(false);
        Self { descends, nulls_first: key.options.nulls_first.unwrap_or(descends) }
    }

    fn compare(self, left: &Datum, right: &Datum) -> Ordering {
        let is_reversed =
            if left.is_null() || right.is_null() { self.nulls_first } else { self.descends };
        if is_reversed { right.cmp(left) } else { left.cmp(right) }
    }
}

/// The items in the order of their keys.
pub(super) fn sort<T>(mut keyed: Vec<(Row, T)>, directions: &[Direction]) -> Vec<T> {
    keyed.sort_by(|(left, _), (right, _)| {
        let mut orders = directions
            .iter()
            .zip(left)
            .zip(right)
            .map(|((way, left), right)| way.compare(left, right));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
    keyed.into_iter().map(|(_, item)| item).collect()
}

/// The output column that a key names, by its number or its name.
pub(super) fn output(key: &Expr, fields: &[Field]) -> Option<usize> {
    match key {
        Expr::Identifier(ident) => fields.iter().position(|field| field.name == name(ident)),
        Expr::Value(value) => {
            value.to_string().parse::<usize>().ok()?.checked_sub(1).filter(|at| *at < fields.len())
        }
        _ => None,
    }
}

impl Binder<'_> {
    pub(super) fn query(&self, query: &Query, outer: &Scope) -> Result<Relation> {
        let in_sight = self.named.borrow().len();
        // Each WITH query may read the one before, and so run that much deeper.
        let levels = 1 + query.with.as_ref().map_or(0, |with| with.cte_tables.len());
        let bound = self.deeper(levels, || {
            for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
                if query.with.as_ref().is_some_and(|with| with.recursive) {
                    return Err(lacks("WITH RECURSIVE"));
                }
                let relation = self.query(&cte.query, &Scope::root())?.named("", Some(&cte.alias));
                self.named.borrow_mut().push((name(&cte.alias.name), relation.remembered()));
            }
            let order = match query.order_by.as_ref().map(|order| &order.kind) {
                Some(OrderByKind::Expressions(keys)) => &keys[..],
                Some(OrderByKind::All(_)) => return Err(lacks("ORDER BY ALL")),
                None => &[],
            };
            let relation = match &*query.body {
                SetExpr::Select(select) => self.select(select, order, outer)?,
                body => self.ordered(self.body(body, outer)?, order, outer)?,
            };
            self.limited(relation, query, outer)
        });
        self.named.borrow_mut().truncate(in_sight);
        bound
    }

    fn body(&self, body: &SetExpr, outer: &Scope) -> Result<Relation> {
        self.deeper(1, || match body {
            SetExpr::Select(select) => self.select(select, &[], outer),
            SetExpr::Query(query) => self.query(query, outer),
            SetExpr::Values(values) => self.values(values, outer),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let keeps_repeats = *set_quantifier == SetQuantifier::All;
                combine(self.body(left, outer)?, *op, keeps_repeats, self.body(right, outer)?)
            }
            _ => Err(lacks(body)),
        })
    }

    fn values(&self, values: &Values, outer: &Scope) -> Result<Relation> {
        let rows = values
            .rows
            .iter()
            .map(|row| self.exprs(&row.content, outer))
            .collect::<Result<Vec<_>>>()?;
        let width = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != width) {
            return Err(Failure::new(
                state::SYNTAX_ERROR,
                "VALUES lists must all be the same length",
            ));
        }
        let field = |at: usize| {
            Field::new(
                format!("column{}", at + 1),
                casts::common(rows.iter().map(|row| row[at].ty)),
            )
        };
        let fields: Vec<_> = (0..width).map(field).collect();
        let cast = |row: Vec<Scalar>| {
            row.into_iter().zip(&fields).map(|(value, field)| casts::to(value, field.ty)).collect()
        };
        let rows: Vec<Vec<_>> = rows.into_iter().map(cast).collect();
        Ok(Relation::new(fields, move |env| {
            rows.iter().map(|row| eval_all(row, env)).collect::<Result<_>>().map(Rc::new)
        }))
    }

    fn ordered(
        &self,
        relation: Relation,
        order: &[OrderByExpr],
        outer: &Scope,
    ) -> Result<Relation> {
        let scope = outer.inside(&relation.fields, &relation.unknown);
        let key = |key: &OrderByExpr| match output(&key.expr, &relation.fields) {
            Some(at) => Ok(Scalar::column(relation.fields[at].ty, 0, at)),
            None => self.expr(&key.expr, &scope),
        };
        let keys = order.iter().map(key).collect::<Result<Vec<_>>>()?;
        let (directions, unsorted) =
            (Vec::from_iter(order.iter().map(Direction::of)), relation.rows.clone());
        let rows = move |env: &Env| {
            let keyed = |row: &Row| Ok((eval_all(&keys, &env.at(row))?, row.clone()));
            Ok(Rc::new(sort(unsorted(env)?.iter().map(keyed).collect::<Result<_>>()?, &directions)))
        };
        Ok(Relation { rows: Rc::new(rows), ..relation })
    }

    fn limited(&self, relation: Relation, query: &Query, outer: &Scope) -> Result<Relation> {
        let (limit, offset) = match (&query.limit_clause, &query.fetch) {
            (None, None) => return Ok(relation),
            (None, Some(_)) => (None, None),
            (Some(LimitClause::LimitOffset { limit, offset, .. }), _) => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            (Some(clause), _) => return Err(lacks(clause)),
        };
        let limit = match &query.fetch {
            Some(fetch) if fetch.with_ties || fetch.percent || fetch.quantity.is_none() => {
                return Err(lacks(fetch));
            }
            Some(fetch) => fetch.quantity.as_ref(),
            None => limit,
        };
        let (limit, offset) = (self.exprs(limit, outer)?.pop(), self.exprs(offset, outer)?.pop());
        let all = relation.rows.clone();
        let rows = move |env: &Env| {
            let count = |count: &Option<Scalar>| {
                let value = count.as_ref().map_or(Ok(None), |count| count.eval(env)?.int())?;
                Ok::<_, Failure>(value.map(|value| usize::try_from(value).unwrap_or(0)))
            };
            let (limit, offset) =
                (count(&limit)?.unwrap_or(usize::MAX), count(&offset)?.unwrap_or(0));
            Ok(Rc::new(all(env)?.iter().skip(offset).take(limit).cloned().collect()))
        };
        Ok(Relation { rows: Rc::new(rows), ..relation })
    }
}

fn combine(
    left: Relation,
    operator: SetOperator,
    keeps_repeats: bool,
    right: Relation,
) -> Result<Relation> {
    if left.fields.len() != right.fields.len() {
        let message = format!("each {operator} query must have the same number of columns");
        return Err(Failure::new(state::SYNTAX_ERROR, message));
    } else if keeps_repeats && operator != SetOperator::Union {
        return Err(lacks(format!("{operator} ALL")));
    }
    let field = |(left, right): (&Field, &Field)| {
        Field::new(&left.name, casts::common([left.ty, right.ty]))
    };
    let fields: Vec<_> = left.fields.iter().zip(&right.fields).map(field).collect();
    Ok(Relation::new(fields.clone(), move |env| {
        let read = |side: &Relation| {
            let convert = |row: &Row| {
                env.world.spend(1 + row.len())?;
                let values = row.iter().zip(&side.fields).zip(&fields);
                values
                    .map(|((datum, from), to)| casts::convert(datum.clone(), from.ty, to.ty))
                    .collect()
            };
            (side.rows)(env)?.iter().map(convert).collect::<Result<Vec<Row>>>()
        };
        let (mut rows, others) = (read(&left)?, read(&right)?);
        if operator == SetOperator::Union {
            rows.extend(others);
        } else {
            let others = IndexSet::<Row>::from_iter(others);
            rows.retain(|row| others.contains(row) == (operator == SetOperator::Intersect));
        }
        Ok(Rc::new(if keeps_repeats {
            rows
        } else {
            IndexSet::<Row>::from_iter(rows).into_iter().collect()
        }))
    }))
}
