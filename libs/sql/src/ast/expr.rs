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
    /// `DATE_TRUNC` to a grain of one of the model's calendars.
    Period(Ident, Box<Expr>),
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
    /// `SHIFT`, `ROLLING` or their kin, of an expression over metrics.
    Time(TimeFunction, Box<Expr>),
    Followed(Box<Followed>),
    /// One engine's own SQL, with these in place of `{0}`, `{1}` and so on. The text is Noctua's,
    /// and binds as tightly as a function call. No parser makes this.
    Native(&'static str, Vec<Expr>),
}

/// `FOLLOWED_BY(source ON a, b WITHIN interval WHERE condition)`, a condition on an event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Followed {
    pub source: Ident,
    /// What the two events must share.
    pub on: Vec<Ident>,
    pub within: Option<Interval>,
    /// Of the later event, and so no child of this expression.
    pub condition: Option<Expr>,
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TimeFunction {
    Shift(Interval),
    /// By so many periods of a calendar's grain.
    ShiftPeriods(i32, Ident),
    Rolling(Interval),
    Cumulative(Option<Grain>),
    /// Starting afresh with each period of a calendar's grain.
    CumulativeInPeriod(Ident),
    /// The first events of each bucket, for each value of these dimensions.
    Earliest(Vec<Ident>),
    /// The last events of each bucket, for each value of these dimensions.
    Latest(Vec<Ident>),
    Fill,
}

impl TimeFunction {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Earliest(_) => "EARLIEST",
            Self::Latest(_) => "LATEST",
            Self::Fill => "FILL",
            Self::Shift(_) | Self::ShiftPeriods(..) => "SHIFT",
            Self::Rolling(_) => "ROLLING",
            Self::Cumulative(_) | Self::CumulativeInPeriod(_) => "CUMULATIVE",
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
