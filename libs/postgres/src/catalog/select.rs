//! Binds and runs one SELECT.

use std::collections::HashSet;
use std::rc::Rc;

use indexmap::IndexMap;
use sqlparser::ast::{
    Distinct, Expr, GroupByExpr, OrderByExpr, Select, SelectItem, SelectItemQualifiedWildcardKind,
};

use super::datum::Datum;
use super::lacks;
use super::query::{Direction, output, sort};
use super::scope::{
    Binder, Env, Field, Relation, Row, Rows, Scalar, Scope, eval_all, name, qualified,
};
use super::summaries::Summary;
use super::world::FIELD_COST;
use crate::failure::{Failure, Result};

/// A bound SELECT.
struct Plan {
    source: Relation,
    filter: Option<Scalar>,
    /// The keys, if the rows are grouped.
    groups: Option<Vec<Scalar>>,
    summaries: Vec<Summary>,
    having: Option<Scalar>,
    outputs: Vec<Scalar>,
    distinct: Option<Vec<Scalar>>,
    order: Vec<Scalar>,
    directions: Vec<Direction>,
}

impl Binder<'_> {
    pub(super) fn select(
        &self,
        select: &Select,
        order: &[OrderByExpr],
        outer: &Scope,
    ) -> Result<Relation> {
        let (GroupByExpr::Expressions(groups, _), None, None, None) =
            (&select.group_by, &select.into, &select.top, &select.qualify)
        else {
            return Err(lacks(select));
        };
        let source = self.from(&select.from, select.selection.as_ref(), outer)?;
        let scope = outer.inside(&source.fields, &source.unknown);
        let filter = self.exprs(&select.selection, &scope)?.pop();
        let (mut fields, mut outputs, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for item in &select.projection {
            for (field, output) in self.item(item, &scope, &mut unknown)? {
                // Stars and WITH can double the columns at each step.
                self.world.spend(FIELD_COST)?;
                fields.push(field);
                outputs.push(output);
            }
        }
        let key = |key: &Expr| {
            output(key, &fields)
                .map_or_else(|| self.expr(key, &scope), |at| Ok::<_, Failure>(outputs[at].clone()))
        };
        let group = |group: &Expr| match group {
            Expr::Identifier(column) if scope.find(std::slice::from_ref(column)).is_some() => {
                self.expr(group, &scope)
            }
            _ => key(group),
        };
        let groups = groups.iter().map(group).collect::<Result<Vec<_>>>()?;
        let distinct = match &select.distinct {
            Some(Distinct::On(keys)) => Some(keys.iter().map(key).collect::<Result<_>>()?),
            Some(Distinct::Distinct) => Some(outputs.clone()),
            Some(Distinct::All) | None => None,
        };
        let directions = order.iter().map(Direction::of).collect();
        let order = order.iter().map(|by| key(&by.expr)).collect::<Result<_>>()?;
        let having = self.exprs(&select.having, &scope)?.pop();
        let summaries = scope.summaries.take();
        let is_grouped =
            !groups.is_empty() || having.is_some() || summaries.iter().any(Summary::is_aggregate);
        let is_empty = source.is_empty && (!is_grouped || !groups.is_empty());
        let groups = is_grouped.then_some(groups);
        let plan = Plan {
            source,
            filter,
            groups,
            summaries,
            having,
            outputs,
            distinct,
            order,
            directions,
        };
        Ok(Relation { unknown, is_empty, ..Relation::new(fields, move |env| plan.run(env)) })
    }

    /// The columns that an item stands for. A star also passes on its unknown tables.
    fn item(
        &self,
        item: &SelectItem,
        scope: &Scope,
        unknown: &mut Vec<String>,
    ) -> Result<Vec<(Field, Scalar)>> {
        let one = |expr, name| {
            self.expr(expr, scope).map(|value| vec![(Field::new(name, value.ty), value)])
        };
        let table = match item {
            SelectItem::UnnamedExpr(expr) => return one(expr, label(expr)),
            SelectItem::ExprWithAlias { expr, alias } => return one(expr, name(alias)),
            SelectItem::Wildcard(_) => None,
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(table),
                _,
            ) => Some(qualified(table).1),
            _ => return Err(lacks(item)),
        };
        let is_meant = |of: &String| table.as_ref().is_none_or(|table| table == of);
        unknown.extend(scope.unknown.iter().find(|table| is_meant(table)).cloned());
        let meant =
            scope.fields.iter().enumerate().filter(|(_, field)| {
                is_meant(&field.table) && (table.is_some() || !field.is_merged)
            });
        Ok(meant
            .map(|(at, field)| (Field::new(&field.name, field.ty), Scalar::column(field.ty, 0, at)))
            .collect())
    }
}

/// The name of a column that has no alias.
fn label(mut expr: &Expr) -> String {
    loop {
        expr = match expr {
            Expr::Identifier(column) => return name(column),
            Expr::CompoundIdentifier(path) => return path.last().map(name).unwrap_or_default(),
            Expr::Function(function) => return qualified(&function.name).1,
            Expr::Case { .. } => return "case".into(),
            Expr::Exists { .. } => return "exists".into(),
            Expr::Nested(inner)
            | Expr::Cast { expr: inner, .. }
            | Expr::Collate { expr: inner, .. } => inner,
            _ => return "?column?".into(),
        };
    }
}

impl Plan {
    fn run(&self, env: &Env) -> Result<Rows> {
        let source = if self.source.is_empty { Rows::default() } else { (self.source.rows)(env)? };
        let mut rows = keep(source.iter(), self.filter.as_ref(), env)?;
        let summarised;
        if self.groups.is_some() || !self.summaries.is_empty() {
            summarised = self.summarise(rows, env)?;
            rows = summarised.iter().collect();
        }
        let keyed = rows.into_iter().map(|row| Ok((eval_all(&self.order, &env.at(row))?, row)));
        let (mut answer, mut seen) = (Vec::new(), HashSet::new());
        for row in sort(keyed.collect::<Result<_>>()?, &self.directions) {
            let env = env.at(row);
            if self
                .distinct
                .as_ref()
                .map_or(Ok(true), |keys| eval_all(keys, &env).map(|key| seen.insert(key)))?
            {
                answer.push(eval_all(&self.outputs, &env)?);
            }
        }
        Ok(Rc::new(answer))
    }

    /// One row for each group: its first, and then the value of each summary.
    fn summarise(&self, rows: Vec<&Row>, env: &Env) -> Result<Vec<Row>> {
        let groups: Vec<Vec<&Row>> = match self.groups.as_deref() {
            None => rows.into_iter().map(|row| vec![row]).collect(),
            Some([]) => vec![rows],
            Some(keys) => {
                let mut groups = IndexMap::<Row, Vec<&Row>>::new();
                for row in rows {
                    groups.entry(eval_all(keys, &env.at(row))?).or_default().push(row);
                }
                groups.into_values().collect()
            }
        };
        let (width, mut summarised) = (self.source.fields.len(), Vec::new());
        for group in groups {
            env.world.spend(width + self.summaries.len())?;
            let mut row =
                group.first().map_or_else(|| vec![Datum::Null; width], |first| (*first).clone());
            for summary in &self.summaries {
                row.push(summary.of_group(&group, env)?);
            }
            if self.having.as_ref().map_or(Ok(true), |having| having.holds(&env.at(&row)))? {
                summarised.push(row);
            }
        }
        for (summary, place) in self.summaries.iter().zip(width..) {
            summary.number(&mut summarised, place, env)?;
        }
        Ok(summarised)
    }
}

fn keep<'r>(
    rows: impl Iterator<Item = &'r Row>,
    filter: Option<&Scalar>,
    env: &Env,
) -> Result<Vec<&'r Row>> {
    let mut kept = Vec::new();
    for row in rows {
        env.world.spend(1)?;
        if filter.map_or(Ok(true), |filter| filter.holds(&env.at(row)))? {
            kept.push(row);
        }
    }
    Ok(kept)
}
