use std::hash::{Hash, Hasher};

use super::{Ident, OrderBy, Query};
use crate::{
    AggregateFunction, DatePart, Grain, Interval, RankingFunction, ScalarFunction, Span, Type,
};

/// An expression, and where it was written.
#[derive(Clone, Debug, Eq)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Literal(Literal),
    Column {
        table: Option<Ident>,
        name: Ident,
    },
    /// `@origin.name`
    Path(Vec<Ident>),
    /// `COLUMN(x)`: a source table's own column, even if a dimension has the same name.
    TableColumn(Ident),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    /// Two or more conditions, none of them an `And`.
    And(Vec<Expr>),
    /// Two or more conditions, none of them an `Or`.
    Or(Vec<Expr>),
    Binary {
        left: Box<Expr>,
        op: BinaryOp,
        right: Box<Expr>,
    },
    Is {
        expr: Box<Expr>,
        negated: bool,
        truth: Truth,
    },
    Between {
        expr: Box<Expr>,
        negated: bool,
        low: Box<Expr>,
        high: Box<Expr>,
    },
    InList {
        expr: Box<Expr>,
        negated: bool,
        list: Vec<Expr>,
    },
    InQuery {
        expr: Box<Expr>,
        negated: bool,
        query: Box<Query>,
    },
    Exists(Box<Query>),
    Subquery(Box<Query>),
    Case(Box<Case>),
    /// `CAST`, or `TRY_CAST` if it is `lenient`.
    Cast {
        expr: Box<Expr>,
        to: Type,
        lenient: bool,
    },
    DateTrunc(Grain, Box<Expr>),
    Extract(DatePart, Box<Expr>),
    Call(ScalarFunction, Vec<Expr>),
    Aggregate(Box<Aggregate>),
    Window(Box<Window>),
    /// `AGG(metric)`
    Metric(Ident),
    /// `SOURCED(source, aggregate)`: an aggregate over the events of one source.
    Sourced(Ident, Box<Expr>),
    /// `metrics FILTER (WHERE condition)`. A plain aggregate holds its own filter.
    Filter {
        metrics: Box<Expr>,
        condition: Box<Expr>,
    },
    /// `SHIFT`, `ROLLING` or `CUMULATIVE` of an expression over metrics.
    Time(TimeFunction, Box<Expr>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Null,
    Boolean(bool),
    /// Unsigned, with the digits that were written.
    Number(String),
    Text(String),
    /// `DATE '2024-01-31'` and the like.
    Typed(Type, String),
    Interval(Interval),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Concat,
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    DistinctFrom,
    NotDistinctFrom,
    Like,
    NotLike,
    ILike,
    NotILike,
}

/// What `IS` tests for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Truth {
    Null,
    True,
    False,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    pub operand: Option<Expr>,
    /// Each `WHEN` with its `THEN`.
    pub branches: Vec<(Expr, Expr)>,
    pub otherwise: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub function: AggregateFunction,
    /// Empty for `COUNT(*)`.
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub function: WindowFunction,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<OrderBy>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WindowFunction {
    Aggregate(Aggregate),
    Ranking(RankingFunction, Vec<Expr>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// `RANGE` rather than `ROWS`.
    pub by_value: bool,
    pub start: FrameBound,
    pub end: FrameBound,
}

/// One end of a frame. No distance means `UNBOUNDED`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FrameBound {
    Preceding(Option<Literal>),
    CurrentRow,
    Following(Option<Literal>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeFunction {
    Shift(Interval),
    Rolling(Interval),
    Cumulative(Option<Grain>),
}

impl TimeFunction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shift(_) => "SHIFT",
            Self::Rolling(_) => "ROLLING",
            Self::Cumulative(_) => "CUMULATIVE",
        }
    }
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
        let function = AggregateFunction::Count;
        let count = Aggregate { function, args: Vec::new(), distinct: false, filter: None };
        ExprKind::Aggregate(Box::new(count)).at(Span::default())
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

    fn into_conjuncts(self) -> Vec<Self> {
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

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.kind.hash(state);
    }
}
