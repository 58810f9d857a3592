//! Ways through the tree. Walks over an expression stop at its subqueries, whose names and
//! aggregates are their own.

use std::convert::Infallible;

use super::{
    Body, Expr, ExprKind, Ident, Item, JoinCondition, Query, Relation, Select, WindowFunction,
};
use crate::{ScalarFunction, Span};

/// The body of `each_child` and `each_child_mut`, which differ only in how they borrow.
macro_rules! each_child {
    ($expr:ident, $visit:ident, $($borrow:tt)+) => {
        match $($borrow)+ $expr.kind {
            ExprKind::Literal(_)
            | ExprKind::Column { .. }
            | ExprKind::Path(_)
            | ExprKind::TableColumn(_)
            | ExprKind::Metric(_)
            | ExprKind::Followed(_)
            | ExprKind::Exists(_)
            | ExprKind::Subquery(_) => {}
            ExprKind::Negate(expr)
            | ExprKind::Not(expr)
            | ExprKind::Is { expr, .. }
            | ExprKind::InQuery { expr, .. }
            | ExprKind::Cast { expr, .. }
            | ExprKind::DateTrunc(_, expr)
            | ExprKind::Period(_, expr)
            | ExprKind::Extract(_, expr)
            | ExprKind::Sourced(_, expr)
            | ExprKind::Time(_, expr) => $visit($($borrow)+ **expr),
            ExprKind::And(list)
            | ExprKind::Or(list)
            | ExprKind::Call(_, list)
            | ExprKind::Native(_, list) => list.into_iter().for_each(&mut $visit),
            ExprKind::Binary { left, right, .. }
            | ExprKind::Filter { metrics: left, condition: right } => {
                [$($borrow)+ **left, $($borrow)+ **right].into_iter().for_each(&mut $visit);
            }
            ExprKind::Between { expr, low, high, .. } => {
                [$($borrow)+ **expr, $($borrow)+ **low, $($borrow)+ **high].into_iter().for_each(&mut $visit);
            }
            ExprKind::InList { expr, list, .. } => {
                $visit($($borrow)+ **expr);
                list.into_iter().for_each(&mut $visit);
            }
            ExprKind::Case(case) => {
                ($($borrow)+ case.operand).into_iter().for_each(&mut $visit);
                for (when, then) in $($borrow)+ case.branches {
                    [when, then].into_iter().for_each(&mut $visit);
                }
                ($($borrow)+ case.otherwise).into_iter().for_each(&mut $visit);
            }
            ExprKind::Aggregate(aggregate) => {
                ($($borrow)+ aggregate.args).into_iter().for_each(&mut $visit);
                ($($borrow)+ aggregate.filter).into_iter().for_each(&mut $visit);
            }
            ExprKind::Window(window) => {
                match $($borrow)+ window.function {
                    WindowFunction::Aggregate(aggregate) => {
                        ($($borrow)+ aggregate.args).into_iter().for_each(&mut $visit);
                        ($($borrow)+ aggregate.filter).into_iter().for_each(&mut $visit);
                    }
                    WindowFunction::Ranking(_, args) => args.into_iter().for_each(&mut $visit),
                }
                ($($borrow)+ window.partition_by).into_iter().for_each(&mut $visit);
                for order in $($borrow)+ window.order_by {
                    $visit($($borrow)+ order.expr);
                }
            }
        }
    };
}

impl Expr {
    fn each_child<'a>(&'a self, mut visit: impl FnMut(&'a Self)) {
        each_child!(self, visit, &);
    }

    fn each_child_mut<'a>(&'a mut self, mut visit: impl FnMut(&'a mut Self)) {
        each_child!(self, visit, &mut);
    }

    /// Stops visiting at the first error.
    fn try_each_child<E>(
        &mut self,
        mut visit: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut failure = None;
        self.each_child_mut(|child| {
            if failure.is_none()
                && let Err(error) = visit(child)
            {
                failure = Some(error);
            }
        });
        failure.map_or(Ok(()), Err)
    }

    /// The expressions directly inside this one.
    pub fn children(&self) -> Vec<&Self> {
        let mut all = Vec::new();
        self.each_child(|child| all.push(child));
        all
    }

    /// The expressions directly inside this one.
    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        let mut all = Vec::new();
        self.each_child_mut(|child| all.push(child));
        all
    }

    /// This expression and all inside it, each before its children.
    pub fn nodes(&self) -> impl Iterator<Item = &Self> {
        // Most expressions are leaves, for which this allocates nothing.
        let (mut root, mut pending) = (Some(self), Vec::new());
        std::iter::from_fn(move || {
            let next = root.take().or_else(|| pending.pop())?;
            let siblings = pending.len();
            next.each_child(|child| pending.push(child));
            pending[siblings..].reverse();
            Some(next)
        })
    }

    /// The first node that passes `test`.
    pub fn find(&self, test: impl Fn(&ExprKind) -> bool) -> Option<&Self> {
        self.nodes().find(|node| test(&node.kind))
    }

    /// The number of levels, counting this one.
    pub fn height(&self) -> usize {
        let mut below = 0;
        self.each_child(|child| below = child.height().max(below));
        1 + below
    }

    /// Offers each node to `replace`, outermost first. What it returns takes the node's place,
    /// and is not looked into.
    pub fn substitute<E>(
        &mut self,
        replace: &mut impl FnMut(&Self) -> Result<Option<Self>, E>,
    ) -> Result<(), E> {
        match replace(self)? {
            Some(replacement) => *self = replacement,
            None => self.try_each_child(|child| child.substitute(replace))?,
        }
        Ok(())
    }

    /// [`Self::substitute`], where nothing can go wrong.
    pub fn replace(&mut self, replace: &mut impl FnMut(&Self) -> Option<Self>) {
        let Ok(()) = self.substitute::<Infallible>(&mut |node| Ok(replace(node)));
    }

    /// Moves every node to `span`, as when a definition is put where its name was written.
    #[must_use]
    pub fn placed_at(mut self, span: Span) -> Self {
        let mut pending = vec![&mut self];
        while let Some(node) = pending.pop() {
            node.span = span;
            node.each_child_mut(|child| pending.push(child));
        }
        self
    }

    /// The query that this node itself holds.
    pub fn query_mut(&mut self) -> Option<&mut Query> {
        match &mut self.kind {
            ExprKind::InQuery { query, .. }
            | ExprKind::Exists(query)
            | ExprKind::Subquery(query) => Some(query),
            _ => None,
        }
    }

    fn each_select<E>(&mut self, visit: &mut Visit<'_, E>) -> Result<(), E> {
        if let Some(query) = self.query_mut() {
            query.each_select(visit)?;
        }
        self.try_each_child(|child| child.each_select(visit))
    }
}

impl ExprKind {
    /// Whether this names a value of the current row.
    pub fn is_name(&self) -> bool {
        matches!(self, Self::Column { .. } | Self::Path(_) | Self::TableColumn(_))
    }

    /// Whether this is a name, or another leaf whose value is the current row's own.
    pub fn reads_row(&self) -> bool {
        self.is_name() || matches!(self, Self::Followed(_) | Self::Call(ScalarFunction::Random, _))
    }

    /// Whether this makes one value of many rows: a metric or a plain aggregate.
    pub fn aggregates(&self) -> bool {
        matches!(self, Self::Metric(_) | Self::Sourced(..) | Self::Aggregate(_))
    }

    /// Whether this depends on other rows: an aggregate or a window function.
    pub fn spans_rows(&self) -> bool {
        self.aggregates() || matches!(self, Self::Window(_))
    }

    /// Whether this holds a query of its own.
    pub fn holds_query(&self) -> bool {
        matches!(self, Self::InQuery { .. } | Self::Exists(_) | Self::Subquery(_))
    }
}

impl Select {
    /// The expressions of every clause but FROM.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        (self.items.iter().filter_map(Item::expr))
            .chain(&self.filter)
            .chain(self.group_by.keys())
            .chain(&self.having)
            .chain(&self.qualify)
            .chain(self.paging.order_by.iter().map(|order| &order.expr))
    }

    /// The expressions of every clause but FROM.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let items = self.items.iter_mut().filter_map(|item| match item {
            Item::Expr { expr, .. } => Some(expr),
            Item::Star { .. } => None,
        });
        items
            .chain(&mut self.filter)
            .chain(self.group_by.keys_mut())
            .chain(&mut self.having)
            .chain(&mut self.qualify)
            .chain(self.paging.order_by.iter_mut().map(|order| &mut order.expr))
    }

    /// Every node of [`Self::exprs`].
    pub fn nodes(&self) -> impl Iterator<Item = &Expr> {
        self.exprs().flat_map(Expr::nodes)
    }
}

type Visit<'a, E> = dyn FnMut(&mut Select) -> Result<(), E> + 'a;

impl Query {
    /// Visits every SELECT at any depth, each after those inside it. What a visit adds is not
    /// visited.
    pub fn each_select<E>(&mut self, visit: &mut Visit<'_, E>) -> Result<(), E> {
        self.with.iter_mut().try_for_each(|cte| cte.query.each_select(visit))?;
        match &mut self.body {
            Body::Set(set) => {
                set.left.each_select(visit)?;
                set.right.each_select(visit)
            }
            Body::Select(select) => {
                select.from.iter_mut().try_for_each(|from| from.each_select(visit))?;
                select.exprs_mut().try_for_each(|expr| expr.each_select(visit))?;
                visit(select)
            }
        }
    }

    /// The SELECT that names the output columns: the leftmost of a set operation.
    pub fn first_select_mut(&mut self) -> &mut Select {
        match &mut self.body {
            Body::Select(select) => select,
            Body::Set(set) => set.left.first_select_mut(),
        }
    }
}

impl Relation {
    /// The name and alias of each table or CTE that this joins, subqueries aside.
    pub fn tables(&self) -> Vec<(&[Ident], Option<&Ident>)> {
        match self {
            Self::Table { name, alias } => vec![(name, alias.as_ref())],
            Self::Subquery { .. } => Vec::new(),
            Self::Join(join) => [join.left.tables(), join.right.tables()].concat(),
        }
    }

    /// The conditions of its joins, subqueries aside.
    pub fn conditions(&self) -> Vec<&Expr> {
        let Self::Join(join) = self else { return Vec::new() };
        let mut all = [join.left.conditions(), join.right.conditions()].concat();
        if let JoinCondition::On(on) = &join.condition {
            all.push(on);
        }
        all
    }

    fn each_select<E>(&mut self, visit: &mut Visit<'_, E>) -> Result<(), E> {
        match self {
            Self::Table { .. } => Ok(()),
            Self::Subquery { query, .. } => query.each_select(visit),
            Self::Join(join) => {
                join.left.each_select(visit)?;
                join.right.each_select(visit)?;
                match &mut join.condition {
                    JoinCondition::On(on) => on.each_select(visit),
                    JoinCondition::Cross | JoinCondition::Using(_) => Ok(()),
                }
            }
        }
    }
}
