//! Ways to make expressions.

use std::{cell::RefCell, collections::HashMap};

use super::{
    Aggregate, BinaryOp, Expr, ExprKind, Ident, Literal, OrderBy, Truth, Window, WindowFunction,
};
use crate::{AggregateFunction, Interval, ScalarFunction, Span, Type};

thread_local! {
    /// Each [form](Expr::form) that has been used, parsed.
    static FORMS: RefCell<HashMap<&'static str, Expr>> = RefCell::default();
}

impl ExprKind {
    pub fn at(self, span: Span) -> Expr {
        Expr { kind: self, span }
    }
}

/// Builders. The result stands at the place of the expression that it is built on.
impl Expr {
    pub fn literal(literal: Literal) -> Self {
        ExprKind::Literal(literal).at(Span::default())
    }

    pub fn number(value: usize) -> Self {
        Self::literal(Literal::Number(value.to_string()))
    }

    pub fn text(text: &str) -> Self {
        Self::literal(Literal::Text(text.to_owned()))
    }

    pub fn interval(interval: Interval) -> Self {
        Self::literal(Literal::Interval(interval))
    }

    pub fn column(name: &str) -> Self {
        ExprKind::Column { table: None, name: Ident::new(name) }.at(Span::default())
    }

    pub fn qualified(table: &str, name: &str) -> Self {
        let table = Some(Ident::new(table));
        ExprKind::Column { table, name: Ident::new(name) }.at(Span::default())
    }

    pub fn call(function: ScalarFunction, args: Vec<Self>) -> Self {
        let span = args.first().map(|first| first.span).unwrap_or_default();
        ExprKind::Call(function, args).at(span)
    }

    pub fn count_rows() -> Self {
        Aggregate::of(AggregateFunction::Count, Vec::new()).into()
    }

    /// The expression that `form` spells, with `parts` in place of the names `a`, `b`, `c` and so on.
    /// A form is Noctua's own text. What users wrote enters it only as a tree.
    pub fn form<const N: usize>(form: &'static str, parts: [Self; N]) -> Self {
        let span = parts.first().map(|first| first.span).unwrap_or_default();
        let parse = || crate::parse_expr(form).expect("a form is valid SQL");
        let parsed = FORMS.with_borrow_mut(|forms| forms.entry(form).or_insert_with(parse).clone());
        let mut expr = parsed.placed_at(span);
        expr.replace(&mut |node| match &node.kind {
            ExprKind::Column { table: None, name } => {
                parts.get(usize::from(name.text.as_bytes()[0] - b'a')).cloned()
            }
            _ => None,
        });
        expr
    }

    /// Puts this expression inside the node that `outer` makes.
    #[must_use]
    pub fn wrap(self, outer: impl FnOnce(Box<Self>) -> ExprKind) -> Self {
        let span = self.span;
        outer(Box::new(self)).at(span)
    }

    #[must_use]
    pub fn binary(self, op: BinaryOp, right: Self) -> Self {
        self.wrap(|left| ExprKind::Binary { left, op, right: Box::new(right) })
    }

    #[must_use]
    pub fn cast(self, to: Type) -> Self {
        self.wrap(|expr| ExprKind::Cast { expr, to, lenient: false })
    }

    #[must_use]
    pub fn is_null(self) -> Self {
        self.wrap(|expr| ExprKind::Is { expr, negated: false, truth: Truth::Null })
    }

    #[must_use]
    pub fn is_not_null(self) -> Self {
        self.wrap(|expr| ExprKind::Is { expr, negated: true, truth: Truth::Null })
    }

    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let span = self.span;
        let mut all = self.into_conjuncts();
        all.extend(other.into_conjuncts());
        ExprKind::And(all).at(span)
    }

    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let span = self.span;
        let mut any = self.into_disjuncts();
        any.extend(other.into_disjuncts());
        ExprKind::Or(any).at(span)
    }

    /// The disjunction of `conditions`, if there are any.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Option<Self> {
        conditions.into_iter().reduce(Self::or)
    }

    /// The conjunction of `conditions`, if there are any.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Option<Self> {
        conditions.into_iter().reduce(Self::and)
    }

    /// Moves the expression out, leaving NULL.
    #[must_use]
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, ExprKind::Literal(Literal::Null).at(self.span))
    }

    /// The number that this is, if it is a whole one: in GROUP BY and ORDER BY, a position.
    pub fn as_position(&self) -> Option<usize> {
        match &self.kind {
            ExprKind::Literal(Literal::Number(digits)) => digits.parse().ok(),
            _ => None,
        }
    }

    /// The conditions that must all hold for this one to.
    pub fn into_conjuncts(self) -> Vec<Self> {
        match self.kind {
            ExprKind::And(all) => all,
            _ => vec![self],
        }
    }

    fn into_disjuncts(self) -> Vec<Self> {
        match self.kind {
            ExprKind::Or(any) => any,
            _ => vec![self],
        }
    }
}

impl Aggregate {
    pub fn of(function: AggregateFunction, args: Vec<Expr>) -> Self {
        Self { function, args, distinct: false, filter: None }
    }

    #[must_use]
    pub fn filtered(self, filter: Option<Expr>) -> Self {
        Self { filter: Expr::all(self.filter.into_iter().chain(filter)), ..self }
    }
}

impl From<Aggregate> for Expr {
    fn from(aggregate: Aggregate) -> Self {
        let span = aggregate.args.first().map(|first| first.span).unwrap_or_default();
        ExprKind::Aggregate(Box::new(aggregate)).at(span)
    }
}

impl WindowFunction {
    /// This function over each partition, in ascending order.
    pub fn over(self, partition_by: Vec<Expr>, order_by: Option<Expr>) -> Expr {
        let ascending = |expr| OrderBy { expr, descending: false, nulls_first: true };
        let order_by = order_by.into_iter().map(ascending).collect();
        let window = Window { function: self, partition_by, order_by, frame: None };
        ExprKind::Window(Box::new(window)).at(Span::default())
    }
}
