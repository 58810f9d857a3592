//! Binds FROM: tables, table functions and joins.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::slice;

use sqlparser::ast::{
    BinaryOperator, Expr, JoinConstraint, JoinOperator, ObjectName, TableAlias, TableFactor,
    TableWithJoins,
};

use super::datum::Datum;
use super::scope::{Binder, Env, Field, Relation, Row, Rows, Scalar, Scope, eval_all, qualified};
use super::world::FIELD_COST;
use super::{lacks, operators, tables};
use crate::failure::{Failure, Result, state};
use crate::values::Type;

/// What a join keeps of the rows that match nothing.
#[derive(Clone, Copy, Default)]
struct Keeps {
    left: bool,
    right: bool,
}

/// What says which rows of a join go together.
enum Link<'a> {
    On(&'a Expr),
    Using(&'a [ObjectName]),
    /// The query's filter, which is applied later.
    Where(Option<&'a Expr>),
}

/// A bound join.
struct Join {
    left: Relation,
    right: Relation,
    keeps: Keeps,
    /// Whether the right side reads the left's row.
    is_lateral: bool,
    /// Pairs of columns that are equal in every match, by their places in each side.
    keys: Vec<(usize, usize)>,
    conditions: Vec<Scalar>,
}

impl Binder<'_> {
    /// `filter` is the query's WHERE, whose equalities spare a comma its cross product.
    pub(super) fn from(
        &self,
        items: &[TableWithJoins],
        filter: Option<&Expr>,
        outer: &Scope,
    ) -> Result<Relation> {
        let levels = items.iter().map(|item| 1 + item.joins.len()).sum();
        self.deeper(levels, || {
            let Some((first, rest)) = items.split_first() else {
                return Ok(Relation::new(Vec::new(), |_| Ok(Rc::new(vec![Vec::new()]))));
            };
            rest.iter().try_fold(self.joined(first, outer)?, |left, item| {
                let right = |scope: &Scope| self.joined(item, scope);
                self.join(
                    left,
                    is_lateral(&item.relation),
                    right,
                    Keeps::default(),
                    Link::Where(filter),
                    outer,
                )
            })
        })
    }

    fn joined(&self, item: &TableWithJoins, outer: &Scope) -> Result<Relation> {
        item.joins.iter().try_fold(self.factor(&item.relation, outer)?, |left, join| {
            let (constraint, keeps) = match &join.join_operator {
                JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => {
                    (on, Keeps::default())
                }
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => {
                    (on, Keeps { left: true, right: false })
                }
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => {
                    (on, Keeps { left: false, right: true })
                }
                JoinOperator::FullOuter(on) => (on, Keeps { left: true, right: true }),
                _ => return Err(lacks(join)),
            };
            let link = match constraint {
                JoinConstraint::On(condition) => Link::On(condition),
                JoinConstraint::None => Link::Where(None),
                JoinConstraint::Using(columns) if !keeps.right => Link::Using(columns),
                _ => return Err(lacks(join).hint("join with ON")),
            };
            let right = |scope: &Scope| self.factor(&join.relation, scope);
            self.join(left, is_lateral(&join.relation) && !keeps.right, right, keeps, link, outer)
        })
    }

    fn join(
        &self,
        left: Relation,
        is_lateral: bool,
        right: impl Fn(&Scope) -> Result<Relation>,
        keeps: Keeps,
        link: Link,
        outer: &Scope,
    ) -> Result<Relation> {
        let right = if is_lateral {
            right(&outer.inside(&left.fields, &left.unknown))?
        } else {
            right(outer)?
        };
        let mut fields = [&left.fields[..], &right.fields].concat();
        self.world.spend(FIELD_COST * fields.len())?;
        let unknown = [&left.unknown[..], &right.unknown].concat();
        let (scope, width) = (outer.inside(&fields, &unknown), left.fields.len());
        let (keys, conditions) = match link {
            Link::On(on) => (equalities(on, &scope, width), vec![self.expr(on, &scope)?]),
            Link::Where(filter) => {
                (filter.map(|it| equalities(it, &scope, width)).unwrap_or_default(), Vec::new())
            }
            Link::Using(columns) => {
                let has_unknown = !unknown.is_empty();
                let pair = |column| using(&qualified(column).1, &mut fields, width, has_unknown);
                (Vec::new(), columns.iter().map(pair).collect::<Result<_>>()?)
            }
        };
        let is_empty = left.is_empty && !keeps.right || right.is_empty && !keeps.left;
        let join = Join { left, right, keeps, is_lateral, keys, conditions };
        let rows = move |env: &Env| if is_empty { Ok(Rows::default()) } else { join.run(env) };
        Ok(Relation { unknown, is_empty, ..Relation::new(fields, rows) })
    }

    fn factor(&self, factor: &TableFactor, outer: &Scope) -> Result<Relation> {
        match factor {
            TableFactor::Table { name, alias, args: None, .. } => {
                let (schema, name) = qualified(name);
                let named = self.named.borrow();
                let own = named.iter().rfind(|(own, _)| schema.is_none() && *own == name);
                let table = own.map_or_else(
                    || tables::find(schema.as_deref(), &name),
                    |(_, own)| Ok(own.clone()),
                )?;
                self.world.spend(FIELD_COST * table.fields.len())?;
                Ok(table.named(&name, alias.as_ref()))
            }
            TableFactor::Table { name, alias, args: Some(call), with_ordinality, .. } => {
                Ok(generate(
                    &qualified(name).1,
                    self.arguments(&call.args, outer)?,
                    *with_ordinality,
                    alias.as_ref(),
                ))
            }
            TableFactor::Function { name, args, with_ordinality, alias, .. } => Ok(generate(
                &qualified(name).1,
                self.arguments(args, outer)?,
                *with_ordinality,
                alias.as_ref(),
            )),
            TableFactor::UNNEST { alias, array_exprs, with_ordinality, .. } => Ok(generate(
                "unnest",
                self.exprs(array_exprs, outer)?,
                *with_ordinality,
                alias.as_ref(),
            )),
            TableFactor::Derived { subquery, alias, .. } => {
                Ok(self.query(subquery, outer)?.named("", alias.as_ref()))
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                self.from(slice::from_ref(table_with_joins), None, outer)
            }
            _ => Err(lacks(factor)),
        }
    }
}

fn is_lateral(factor: &TableFactor) -> bool {
    matches!(
        factor,
        TableFactor::Table { args: Some(_), .. }
            | TableFactor::Function { .. }
            | TableFactor::UNNEST { .. }
            | TableFactor::Derived { lateral: true, .. }
    )
}

/// The rows of a table function.
fn generate(
    function: &str,
    arguments: Vec<Scalar>,
    is_numbered: bool,
    alias: Option<&TableAlias>,
) -> Relation {
    let ty = match (function, arguments.len()) {
        ("generate_series", 2) => Type::Int8,
        ("unnest", 1) => Type::Unknown,
        _ if function.starts_with("pg_") => return tables::unknown().named(function, alias),
        _ => {
            let failure = lacks(format!("{function}()"));
            let rows = Rc::new(move |_: &Env| Err(failure.clone()));
            return Relation { is_empty: false, rows, ..tables::unknown() }.named(function, alias);
        }
    };
    let column = alias.map_or_else(|| function.to_owned(), |alias| super::scope::name(&alias.name));
    let mut fields = vec![Field::new(column, ty)];
    fields.extend(is_numbered.then(|| Field::new("ordinality", Type::Int8)));
    let rows = move |env: &Env| {
        let values: Vec<Datum> = match &eval_all(&arguments, env)?[..] {
            [first, last] => {
                let Some((first, last)) = first.int()?.zip(last.int()?) else {
                    return Ok(Rows::default());
                };
                env.world.spend(
                    usize::try_from(last.saturating_sub(first)).unwrap_or(0).saturating_mul(4),
                )?;
                (first..=last).map(Datum::Int).collect()
            }
            [array] => array.items()?.unwrap_or_default().to_vec(),
            _ => Vec::new(),
        };
        let row = |(value, number)| {
            [value].into_iter().chain(is_numbered.then_some(Datum::Int(number))).collect()
        };
        Ok(Rc::new(values.into_iter().zip(1..).map(row).collect()))
    };
    Relation::new(fields, rows).named(function, alias)
}

/// The condition that a column of USING stands for. `*` then leaves out the right side's.
fn using(name: &str, fields: &mut [Field], left_width: usize, has_unknown: bool) -> Result<Scalar> {
    let find = |mut places: Range<usize>| places.find(|at| fields[*at].name == name);
    let Some((left, right)) = find(0..left_width).zip(find(left_width..fields.len())) else {
        let missing = || {
            Failure::new(
                state::UNDEFINED_COLUMN,
                format!("column {name} of USING is not on both sides"),
            )
        };
        return has_unknown.then(|| Scalar::constant(Type::Bool, Datum::Null)).ok_or_else(missing);
    };
    fields[right].is_merged = true;
    let column = |at: usize| Scalar::column(fields[at].ty, 0, at);
    operators::binary(column(left), &BinaryOperator::Eq, column(right))
}

/// Finds `left_column = right_column` among the conditions that AND joins.
fn equalities(condition: &Expr, scope: &Scope, left_width: usize) -> Vec<(usize, usize)> {
    // A bare name might belong to a table that is joined later.
    let place = |expr: &Expr| match expr {
        Expr::CompoundIdentifier(path) => scope.find(path),
        _ => None,
    };
    let (mut keys, mut conditions) = (Vec::new(), vec![condition]);
    while let Some(condition) = conditions.pop() {
        match condition {
            Expr::Nested(inner) => conditions.push(inner),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                conditions.extend([&**left, &**right])
            }
            Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                let Some((one, other)) = place(left).zip(place(right)) else { continue };
                let (left, right) = (one.min(other), one.max(other));
                let types = [scope.fields[left].ty, scope.fields[right].ty];
                let is_text = |ty: &Type| ty.is_text() && *ty != Type::Unknown;
                let are_alike = types.iter().all(|ty| ty.is_integer()) || types.iter().all(is_text);
                if are_alike && left < left_width && right >= left_width {
                    keys.push((left, right - left_width));
                }
            }
            _ => {}
        }
    }
    keys
}

impl Join {
    fn run(&self, env: &Env) -> Result<Rows> {
        let lefts = (self.left.rows)(env)?;
        let mut joined = Vec::new();
        if self.is_lateral {
            for left in lefts.iter() {
                self.pair(
                    slice::from_ref(left),
                    &(self.right.rows)(&env.at(left))?,
                    &mut joined,
                    env,
                )?;
            }
        } else if !lefts.is_empty() || self.keeps.right {
            self.pair(&lefts, &(self.right.rows)(env)?, &mut joined, env)?;
        }
        Ok(Rc::new(joined))
    }

    fn pair(&self, lefts: &[Row], rights: &[Row], joined: &mut Vec<Row>, env: &Env) -> Result<()> {
        env.world.spend((lefts.len() + rights.len()) * (1 + self.keys.len()))?;
        let mut index = HashMap::<Vec<&Datum>, Vec<usize>>::new();
        for (at, right) in rights.iter().enumerate() {
            index
                .entry(self.keys.iter().map(|(_, key)| &right[*key]).collect())
                .or_default()
                .push(at);
        }
        // Copying a value costs less than computing one.
        let both = |left: &[Datum], right: &[Datum]| {
            env.world.spend(1 + (left.len() + right.len()) / 2).map(|()| [left, right].concat())
        };
        let (no_left, no_right) =
            (vec![Datum::Null; self.left.fields.len()], vec![Datum::Null; self.right.fields.len()]);
        let mut is_matched = vec![false; rights.len()];
        for left in lefts {
            let (key, before) =
                (Vec::from_iter(self.keys.iter().map(|(key, _)| &left[*key])), joined.len());
            for at in index.get(&key).into_iter().flatten() {
                let row = both(left, &rights[*at])?;
                let holds = |all, it: &Scalar| Ok::<_, Failure>(all && it.holds(&env.at(&row))?);
                if self.conditions.iter().try_fold(true, holds)? {
                    is_matched[*at] = true;
                    joined.push(row);
                }
            }
            if self.keeps.left && joined.len() == before {
                joined.push(both(left, &no_right)?);
            }
        }
        for (right, _) in
            rights.iter().zip(is_matched).filter(|(_, is_matched)| self.keeps.right && !is_matched)
        {
            joined.push(both(&no_left, right)?);
        }
        Ok(())
    }
}
