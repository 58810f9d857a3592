use super::{Expr, Ident};
use crate::TableName;

/// A query and its trailing `SETTINGS`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub query: Query,
    pub settings: Vec<Setting>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub name: Ident,
    /// The value as the command line would give it, with no quotes or type name.
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub with: Vec<Cte>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cte {
    pub alias: Alias,
    pub query: Query,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Body {
    Select(Box<Select>),
    Set(Box<SetOperation>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SetOperation {
    pub left: Query,
    pub operator: SetOperator,
    pub all: bool,
    pub right: Query,
    pub paging: Paging,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Select {
    pub distinct: bool,
    pub items: Vec<Item>,
    pub from: Option<Relation>,
    /// `WHERE`
    pub filter: Option<Expr>,
    pub group_by: GroupBy,
    pub having: Option<Expr>,
    pub qualify: Option<Expr>,
    pub paging: Paging,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Expr {
        expr: Expr,
        alias: Option<Ident>,
    },
    /// `*` or `table.*`. The star is kept as a name for its place.
    Star {
        table: Option<Ident>,
        star: Ident,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum GroupBy {
    #[default]
    Absent,
    All,
    Keys(Vec<Expr>),
    /// `GROUPING SETS`, which `ROLLUP` and `CUBE` are short for.
    Sets {
        keys: Vec<Expr>,
        /// Each set, as indexes into `keys`.
        sets: Vec<Vec<usize>>,
    },
}

/// ORDER BY, LIMIT and OFFSET.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Paging {
    pub order_by: Vec<OrderBy>,
    pub limit: Option<u64>,
    pub offset: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OrderBy {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    /// A table by its dotted name, or a CTE.
    Table {
        name: Vec<Ident>,
        alias: Option<Ident>,
    },
    Subquery {
        query: Box<Query>,
        alias: Option<Alias>,
    },
    Join(Box<Join>),
}

/// `name`, or `name (column, ...)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Alias {
    pub name: Ident,
    pub columns: Vec<Ident>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Join {
    pub left: Relation,
    pub kind: JoinKind,
    pub right: Relation,
    pub condition: JoinCondition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum JoinCondition {
    /// Every pair of rows. The join is an inner one.
    Cross,
    On(Expr),
    Using(Vec<Ident>),
}

impl From<Select> for Query {
    fn from(select: Select) -> Self {
        Self { with: Vec::new(), body: Body::Select(Box::new(select)) }
    }
}

impl Query {
    /// The rows of all of `queries`, if there are any, as a tree of the least height.
    pub fn union_all(mut queries: Vec<Self>) -> Option<Self> {
        if queries.len() < 2 {
            return queries.pop();
        }
        let right = Self::union_all(queries.split_off(queries.len().div_ceil(2)))?;
        let (left, operator) = (Self::union_all(queries)?, SetOperator::Union);
        let set = SetOperation { left, operator, all: true, right, paging: Paging::default() };
        Some(Self { with: Vec::new(), body: Body::Set(Box::new(set)) })
    }
}

impl Select {
    /// `SELECT items FROM from`
    pub fn of(items: Vec<Item>, from: Relation) -> Self {
        Self { items, from: Some(from), ..Self::default() }
    }
}

impl Item {
    pub fn named(expr: Expr, name: &str) -> Self {
        Self::Expr { expr, alias: Some(Ident::new(name)) }
    }

    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Expr { expr, .. } => Some(expr),
            Self::Star { .. } => None,
        }
    }

    pub fn alias(&self) -> Option<&str> {
        match self {
            Self::Expr { alias: Some(alias), .. } => Some(&alias.text),
            _ => None,
        }
    }
}

impl GroupBy {
    /// Groups by `keys`, or not at all if there are none.
    pub fn of(keys: Vec<Expr>) -> Self {
        if keys.is_empty() { Self::Absent } else { Self::Keys(keys) }
    }

    /// Groups by the first `count` outputs.
    pub fn first(count: usize) -> Self {
        Self::of((1..=count).map(Expr::number).collect())
    }

    pub fn keys(&self) -> &[Expr] {
        match self {
            Self::Keys(keys) | Self::Sets { keys, .. } => keys,
            Self::Absent | Self::All => &[],
        }
    }

    pub fn keys_mut(&mut self) -> &mut [Expr] {
        match self {
            Self::Keys(keys) | Self::Sets { keys, .. } => keys,
            Self::Absent | Self::All => &mut [],
        }
    }
}

impl Relation {
    pub fn table(table: &TableName, alias: &str) -> Self {
        let name = vec![Ident::new(&table.namespace), Ident::new(&table.name)];
        Self::Table { name, alias: Some(Ident::new(alias)) }
    }

    pub fn subquery(query: impl Into<Query>, alias: &str) -> Self {
        let alias = Some(Alias { name: Ident::new(alias), columns: Vec::new() });
        Self::Subquery { query: Box::new(query.into()), alias }
    }

    /// Joins `right` to this. With no condition, it is a cross join.
    #[must_use]
    pub fn join(self, kind: JoinKind, right: Self, on: Option<Expr>) -> Self {
        let (kind, condition) = match on {
            Some(on) => (kind, JoinCondition::On(on)),
            None => (JoinKind::Inner, JoinCondition::Cross),
        };
        Self::Join(Box::new(Join { left: self, kind, right, condition }))
    }
}
