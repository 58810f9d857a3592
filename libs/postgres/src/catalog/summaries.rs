//! Aggregates and `row_number()`, whose values come from many rows.

use indexmap::{IndexMap, IndexSet};
use sqlparser::ast::{
    DuplicateTreatment, Function, FunctionArgumentClause, FunctionArguments, WindowType,
};

use super::datum::Datum;
use super::lacks;
use super::query::{Direction, sort};
use super::scope::{Binder, Env, Row, Scalar, Scope, eval_all};
use crate::failure::Result;
use crate::values::Type;

/// Takes the arguments of each row of a group.
type Fold = fn(&[Row]) -> Result<Datum>;

/// One call of an aggregate or a window function.
pub(super) struct Summary {
    kind: Kind,
    order: Vec<Scalar>,
    directions: Vec<Direction>,
}

enum Kind {
    Aggregate { fold: Fold, arguments: Vec<Scalar>, filter: Option<Scalar>, is_distinct: bool },
    RowNumber { partition: Vec<Scalar> },
}

impl Binder<'_> {
    /// The call's value, or nothing if it is of an ordinary function.
    pub(super) fn summary(
        &self,
        name: &str,
        call: &Function,
        arguments: &[Scalar],
        scope: &Scope,
    ) -> Result<Option<Scalar>> {
        let first = arguments.first().map_or(Type::Unknown, |first| first.ty);
        let (ty, kind, order) = match (&call.over, aggregate(name, first), &call.args) {
            (Some(WindowType::WindowSpec(window)), _, _) if name == "row_number" => {
                let partition = self.exprs(&window.partition_by, scope)?;
                (Type::Int8, Kind::RowNumber { partition }, &window.order_by[..])
            }
            (Some(_), ..) => return Err(lacks(call)),
            (None, Some((ty, fold)), FunctionArguments::List(list)) => {
                let order = match &list.clauses[..] {
                    [] => &[][..],
                    [FunctionArgumentClause::OrderBy(order)] => order,
                    _ => return Err(lacks(call)),
                };
                let filter = self.exprs(call.filter.as_deref(), scope)?.pop();
                let is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
                (
                    ty,
                    Kind::Aggregate { fold, arguments: arguments.to_vec(), filter, is_distinct },
                    order,
                )
            }
            (None, ..) => return Ok(None),
        };
        let directions = order.iter().map(Direction::of).collect();
        let order = self.exprs(order.iter().map(|key| &key.expr), scope)?;
        let mut summaries = scope.summaries.borrow_mut();
        summaries.push(Summary { kind, order, directions });
        Ok(Some(Scalar::column(ty, 0, scope.fields.len() + summaries.len() - 1)))
    }
}

fn aggregate(name: &str, first: Type) -> Option<(Type, Fold)> {
    fn values(rows: &[Row]) -> impl Iterator<Item = &Datum> {
        rows.iter().filter_map(|row| row.first()).filter(|value| !value.is_null())
    }
    Some(match name {
        "count" => (Type::Int8, |rows| Ok(values(rows).count().into())),
        "min" | "bool_and" | "every" => (first, |rows| Ok(values(rows).min().cloned().into())),
        "max" | "bool_or" => (first, |rows| Ok(values(rows).max().cloned().into())),
        "sum" => (Type::Int8, |rows| {
            let terms = values(rows)
                .filter_map(|value| value.int().transpose())
                .collect::<Result<Vec<_>>>()?;
            Ok(terms.into_iter().reduce(i64::saturating_add).into())
        }),
        "array_agg" => (Type::TextArray, |rows| match rows {
            [] => Ok(Datum::Null),
            _ => Datum::array(rows.iter().filter_map(|row| row.first().cloned()).collect()),
        }),
        "string_agg" => (Type::Text, |rows| {
            let mut parts =
                rows.iter().filter_map(|row| Some((row.first()?.text()?, row.get(1)?.text())));
            let first = parts.next().map(|(text, _)| text.to_string());
            let join =
                |all: String, (text, between): (std::rc::Rc<str>, Option<std::rc::Rc<str>>)| {
                    all + &between.unwrap_or_default() + &text
                };
            Ok(first.map(|first| parts.fold(first, join)).into())
        }),
        _ => return None,
    })
}

impl Summary {
    pub(super) fn is_aggregate(&self) -> bool {
        matches!(self.kind, Kind::Aggregate { .. })
    }

    /// An aggregate's value for a group. A window's is not known yet.
    pub(super) fn of_group(&self, group: &[&Row], env: &Env) -> Result<Datum> {
        let Kind::Aggregate { fold, arguments, filter, is_distinct } = &self.kind else {
            return Ok(Datum::Null);
        };
        let mut keyed = Vec::new();
        for row in group {
            let env = env.at(row);
            if filter.as_ref().map_or(Ok(true), |filter| filter.holds(&env))? {
                keyed.push((eval_all(&self.order, &env)?, eval_all(arguments, &env)?));
            }
        }
        let rows = sort(keyed, &self.directions);
        fold(&if *is_distinct {
            IndexSet::<Row>::from_iter(rows).into_iter().collect()
        } else {
            rows
        })
    }

    /// Writes a window's values at this place in each row.
    pub(super) fn number(&self, rows: &mut [Row], place: usize, env: &Env) -> Result<()> {
        let Kind::RowNumber { partition } = &self.kind else { return Ok(()) };
        let mut partitions = IndexMap::<Row, Vec<_>>::new();
        for (index, row) in rows.iter().enumerate() {
            let env = env.at(row);
            partitions
                .entry(eval_all(partition, &env)?)
                .or_default()
                .push((eval_all(&self.order, &env)?, index));
        }
        for members in partitions.into_values() {
            for (index, number) in sort(members, &self.directions).into_iter().zip(1..) {
                rows[index][place] = Datum::Int(number);
            }
        }
        Ok(())
    }
}
