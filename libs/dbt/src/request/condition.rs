//! A filter whose names are resolved, so that it can be spelt wherever it must apply.

use noctua_model::Source;
use noctua_sql::{
    Error,
    ast::{BinaryOp, Expr, ExprKind, Item, Literal, Query, Relation, Select},
};

use super::{Ask, Speller, rows::VALUE};
use crate::{
    Result,
    term::{Term, last_part},
};

/// What a name in a filter stands for.
#[derive(Clone, PartialEq)]
pub(super) enum Operand {
    Term(Term),
    Metric(MetricOfEntity),
}

/// `Metric('bookings', ['listing'])`: a metric's value for the row's entity, over all time.
#[derive(Clone, PartialEq)]
pub(super) struct MetricOfEntity {
    metric: String,
    /// The entity, as the metric's sources reach it.
    by: Term,
    /// The entity, as the filtered rows reach it.
    pub(super) entity: Term,
}

#[derive(Clone, PartialEq)]
pub(super) struct Condition {
    expr: Expr,
    /// Each name in `expr`, with its meaning.
    operands: Vec<(Expr, Operand)>,
    /// How this compares, if it is the request's start or end.
    pub(super) bound: Option<BinaryOp>,
}

impl Condition {
    pub(super) fn bound(time: Term, op: BinaryOp, value: Expr) -> Self {
        let name = Expr::column(&time.to_string());
        let operands = vec![(name.clone(), Operand::Term(time))];
        Self { expr: name.binary(op, value), operands, bound: Some(op) }
    }

    pub(super) fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().map(|(_, operand)| operand)
    }

    /// What it reads of each row.
    pub(super) fn terms(&self) -> impl Iterator<Item = &Term> {
        self.operands().map(|operand| match operand {
            Operand::Term(term) => term,
            Operand::Metric(metric) => &metric.entity,
        })
    }

    pub(super) fn has_metric(&self) -> bool {
        self.operands().any(|operand| matches!(operand, Operand::Metric(_)))
    }

    /// Whether it has names, and all are terms that pass `test`.
    pub(super) fn is_only_of(&self, test: impl Fn(&Term) -> bool) -> bool {
        !self.operands.is_empty() && !self.has_metric() && self.terms().all(test)
    }

    /// The conditions that must all hold for this one to.
    pub(super) fn conjuncts(&self) -> impl Iterator<Item = Self> {
        self.expr.clone().into_conjuncts().into_iter().map(|expr| {
            let is_used = |(name, _): &&(Expr, Operand)| expr.nodes().any(|node| node == name);
            let operands = self.operands.iter().filter(is_used).cloned().collect();
            Self { expr, operands, bound: self.bound }
        })
    }

    pub(super) fn spelt(&self, mut value: impl FnMut(&Operand) -> Result<Expr>) -> Result<Expr> {
        let mut expr = self.expr.clone();
        expr.substitute(&mut |node| {
            let named = self.operands.iter().find(|(name, _)| name == node);
            named.map(|(_, operand)| value(operand)).transpose()
        })?;
        Ok(expr)
    }

    /// It as SQL, if it has no metric.
    pub(super) fn of_terms(&self, mut value: impl FnMut(&Term) -> Expr) -> Result<Expr> {
        self.spelt(|operand| match operand {
            Operand::Term(term) => Ok(value(term)),
            Operand::Metric(_) => Err(Error::unsupported("a Metric in this filter")),
        })
    }
}

impl<'m> Speller<'m> {
    /// Resolves each name in `expr` with `term`.
    pub(super) fn condition(
        &self,
        expr: Expr,
        term: &dyn Fn(&str) -> Result<Term>,
    ) -> Result<Condition> {
        let mut operands: Vec<(Expr, Operand)> = Vec::new();
        for node in expr.nodes() {
            let operand = match &node.kind {
                _ if operands.iter().any(|(name, _)| name == node) => continue,
                ExprKind::Column { table: None, name } => Operand::Term(term(&name.text)?),
                ExprKind::Path(parts) => {
                    let parts: Vec<_> = parts.iter().map(|part| part.text.as_str()).collect();
                    Operand::Term(term(&parts.join("__"))?)
                }
                ExprKind::Column { table: Some(by), name } => {
                    let metric = self.names.metric(&name.text)?;
                    Operand::Metric(MetricOfEntity {
                        metric: metric.name.clone(),
                        by: self.names.term(&by.text, &self.names.sources(&[metric]))?,
                        entity: term(last_part(&by.text))?,
                    })
                }
                kind if kind.reads_row() || kind.spans_rows() => {
                    return Err(Error::invalid(format!("a filter cannot hold `{node}`"))
                        .help("name things with Dimension, TimeDimension, Entity and Metric"));
                }
                _ => continue,
            };
            operands.push((node.clone(), operand));
        }
        Ok(Condition { expr, operands, bound: None })
    }

    /// A definition's condition, if it names only what a request on `sources` could.
    pub(super) fn defined(&self, expr: &Expr, sources: &[&'m Source]) -> Option<Condition> {
        let term = |name: &str| {
            self.names.exact(name, sources).ok_or_else(|| self.names.unknown(name, &[]))
        };
        self.condition(expr.clone(), &term).ok()
    }

    /// A metric's value for each entity, under `alias`: the key, the value and the relation.
    pub(super) fn by_entity(
        &self,
        metric: &MetricOfEntity,
        alias: &str,
    ) -> Result<(Expr, Expr, Relation)> {
        let ask = Ask { keys: vec![metric.by.clone()], conditions: Vec::new() };
        let rows = self.metric(self.names.metric(&metric.metric)?, &ask, None)?;
        let key = Expr::qualified(alias, &metric.by.to_string());
        Ok((key, Expr::qualified(alias, VALUE), rows.into_relation(alias)))
    }

    /// A condition for a SELECT on a magic table, which can join nothing. Its metric becomes the
    /// sets of entities that pass, and that have no value.
    pub(super) fn for_magic(
        &self,
        condition: &Condition,
        spell: impl Fn(&Term) -> Expr,
    ) -> Result<Expr> {
        let [(_, Operand::Metric(metric))] = &condition.operands[..] else {
            return condition.of_terms(spell).map_err(|error| {
                error.help("give each Metric a condition of its own, joined to the others by AND")
            });
        };
        let (key, value, values) = self.by_entity(metric, "metric")?;
        let entity = spell(&metric.entity);
        let among = |filter: Expr| {
            let keys = Select::of(vec![Item::named(key.clone(), "key")], values.clone());
            let query = Box::new(Query::from(Select { filter: Some(filter), ..keys }));
            entity.clone().wrap(|expr| ExprKind::InQuery { expr, negated: false, query })
        };
        let passes = among(condition.spelt(|_| Ok(value.clone()))?);
        let null_passes = condition.spelt(|_| Ok(Expr::literal(Literal::Null)))?;
        let has_value = among(key.clone().is_not_null());
        Ok(Expr::form("a OR (b AND c IS NOT TRUE)", [passes, null_passes, has_value]))
    }
}
