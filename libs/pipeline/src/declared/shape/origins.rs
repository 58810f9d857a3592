//! Follows a query's values, through its CTEs, subqueries and unions, back to its tables' columns.

use noctua_sql::TableName;
use noctua_sql::ast::{
    BinaryOp, Body, Expr, ExprKind, GroupBy, Ident, Item, JoinCondition, Paging, Query, Relation,
    Select,
};

/// CTEs that each use the last one twice would otherwise double the work at every step.
const MAX_BRANCHES: usize = 256;
const MAX_NODES: usize = 256;

/// A value as SQL on tables' columns, unqualified: once for each branch of the unions behind it.
pub(super) type Origin = Vec<Expr>;

/// Where a query's values come from, and where it brings several rows of its inputs together.
#[derive(Default)]
pub(in crate::declared) struct Origins {
    answer: Answer,
    /// The two sides of each equality of a join or a WHERE, but for those of subqueries in expressions.
    pub(super) equalities: Vec<[Origin; 2]>,
    pub(super) combinations: Vec<Combination>,
}

/// A step that looks at several rows of an input at once.
pub(super) struct Combination {
    /// As in `an aggregate`.
    pub(super) what: &'static str,
    /// The values that those rows have in common.
    pub(super) keys: Vec<Origin>,
    /// In a subquery, the equalities that may tie it to the row outside.
    pub(super) ties: Vec<[Origin; 2]>,
}

/// The rows of a table, a CTE or a query.
#[derive(Clone, Default)]
struct Answer {
    name: String,
    reads_input: bool,
    /// Any column that is not listed is a table's own.
    columns: Vec<(String, Origin)>,
}

#[derive(Clone)]
struct Scope<'a> {
    is_input: &'a dyn Fn(&TableName) -> bool,
    ctes: Vec<Answer>,
    /// What the FROM clause joins.
    from: Vec<Answer>,
    /// The same for the queries that this is a subquery of.
    outer: Vec<Answer>,
}

impl Origins {
    pub(in crate::declared) fn of(query: &Query, is_input: &dyn Fn(&TableName) -> bool) -> Self {
        let scope = Scope { is_input, ctes: Vec::new(), from: Vec::new(), outer: Vec::new() };
        let mut origins = Self::default();
        origins.answer = origins.query(query, scope);
        origins
    }

    /// That of a column of the query's answer.
    pub(super) fn column(&self, name: &Ident) -> Origin {
        find([&self.answer], name)
    }

    fn query(&mut self, query: &Query, mut scope: Scope<'_>) -> Answer {
        for cte in &query.with {
            let answer = self.query(&cte.query, scope.clone());
            scope.ctes.push(answer.called(&cte.alias.name, &cte.alias.columns));
        }
        match &query.body {
            Body::Select(select) => self.select(select, scope),
            Body::Set(set) => {
                let left = self.query(&set.left, scope.clone());
                let answer = left.union(self.query(&set.right, scope));
                if answer.reads_input {
                    self.paging(&set.paging, Vec::new());
                }
                answer
            }
        }
    }

    fn select(&mut self, select: &Select, mut scope: Scope<'_>) -> Answer {
        scope.from = select.from.iter().flat_map(|from| self.relation(from, &scope)).collect();
        let joins = select.from.iter().flat_map(Relation::conditions);
        for node in select.nodes().chain(joins.clone().flat_map(Expr::nodes)) {
            if let ExprKind::InQuery { query, .. }
            | ExprKind::Exists(query)
            | ExprKind::Subquery(query) = &node.kind
            {
                let outer = [scope.from.clone(), scope.outer.clone()].concat();
                self.query(query, Scope { from: Vec::new(), outer, ..scope.clone() });
            }
        }
        let reads_input = scope.from.iter().any(|rows| rows.reads_input);
        let mut ties = scope.equalities(joins.chain(&select.filter));
        if scope.outer.is_empty() {
            self.equalities.append(&mut ties);
        }
        if reads_input {
            self.combinations_of(select, &scope, ties);
        }

        let columns = select.items.iter().flat_map(|item| match item {
            Item::Expr { expr, alias } => {
                let name = alias.as_ref().or(column_name(expr));
                vec![(name.map(fold).unwrap_or_default(), scope.trace(expr))]
            }
            Item::Star { table, .. } => (scope.from.iter())
                .filter(|rows| table.as_ref().is_none_or(|table| rows.name == fold(table)))
                .flat_map(|rows| rows.columns.clone())
                .collect(),
        });
        Answer { name: String::new(), reads_input, columns: columns.collect() }
    }

    fn relation(&mut self, relation: &Relation, scope: &Scope<'_>) -> Vec<Answer> {
        match relation {
            Relation::Table { name, alias } => {
                let Some(last) = name.last() else { return Vec::new() };
                let rows = match TableName::from_parts(name) {
                    Some(table) => {
                        Some(Answer { reads_input: (scope.is_input)(&table), ..Answer::default() })
                    }
                    None => scope.ctes.iter().rfind(|cte| cte.name == fold(last)).cloned(),
                };
                vec![rows.unwrap_or_default().called(alias.as_ref().unwrap_or(last), &[])]
            }
            Relation::Subquery { query, alias } => {
                let rows = self.query(query, scope.clone());
                vec![match alias {
                    Some(alias) => rows.called(&alias.name, &alias.columns),
                    None => rows,
                }]
            }
            Relation::Join(join) => {
                let sides = [self.relation(&join.left, scope), self.relation(&join.right, scope)];
                if let JoinCondition::Using(names) = &join.condition {
                    let equality = |name| sides.each_ref().map(|side| find(side, name));
                    self.equalities.extend(names.iter().map(equality));
                }
                sides.concat()
            }
        }
    }

    fn combinations_of(&mut self, select: &Select, scope: &Scope<'_>, ties: Vec<[Origin; 2]>) {
        // With no schemas at hand, a name may be a column's or an output's.
        let readings = |key: &Expr| {
            let mut aliased = key.clone();
            aliased.replace(&mut |node| {
                let ExprKind::Column { table: None, name } = &node.kind else { return None };
                let is_named =
                    |item: &&Item| item.alias().map(str::to_lowercase) == Some(fold(name));
                select.items.iter().find(is_named)?.expr().cloned()
            });
            [scope.trace(key), scope.trace(&aliased)]
        };
        let mut combine = |what, keys: Vec<&Expr>| {
            let keys = keys.into_iter().flat_map(readings).collect();
            self.combinations.push(Combination { what, keys, ties: ties.clone() });
        };
        if let Some(keys) = groups(select) {
            combine("an aggregate", keys);
        }
        for node in select.nodes() {
            if let ExprKind::Window(window) = &node.kind {
                combine("a window function", window.partition_by.iter().collect());
            }
        }
        self.paging(&select.paging, ties);
    }

    fn paging(&mut self, paging: &Paging, ties: Vec<[Origin; 2]>) {
        if paging.limit.or(paging.offset).is_some() {
            self.combinations.push(Combination { what: "LIMIT or OFFSET", keys: Vec::new(), ties });
        }
    }
}

impl Answer {
    fn called(mut self, name: &Ident, columns: &[Ident]) -> Self {
        for ((old, _), new) in self.columns.iter_mut().zip(columns) {
            *old = fold(new);
        }
        Self { name: fold(name), ..self }
    }

    /// A side that reads no input gives the same rows at every run, so its values do not matter.
    fn union(mut self, right: Self) -> Self {
        if !right.reads_input {
            return self;
        }
        if self.columns.len() == right.columns.len() {
            for ((_, origin), (_, more)) in self.columns.iter_mut().zip(right.columns) {
                origin.retain(|_| self.reads_input);
                origin.extend(more);
                origin.truncate(MAX_BRANCHES);
            }
        } else {
            // A table's `*` hides the positions.
            self.columns.extend(right.columns);
        }
        Self { reads_input: true, ..self }
    }
}

impl Scope<'_> {
    fn trace(&self, expr: &Expr) -> Origin {
        let origin = |node: &Expr| match &node.kind {
            ExprKind::Column { table: None, name } => Some(find(&self.from, name)),
            ExprKind::Column { table: Some(table), name } => {
                let mut all = self.from.iter().chain(&self.outer);
                Some(find(all.find(|rows| rows.name == fold(table)), name))
            }
            _ => None,
        };
        let branches = expr.nodes().filter_map(origin).map(|origin| origin.len()).max();
        let in_branch = |branch: usize| {
            let mut traced = expr.clone();
            traced.replace(&mut |node| origin(node).map(|mut all| all.remove(branch % all.len())));
            if traced.nodes().nth(MAX_NODES).is_none() { traced } else { expr.clone() }
        };
        (0..branches.unwrap_or(1)).map(in_branch).collect()
    }

    fn equalities<'e>(&self, conditions: impl Iterator<Item = &'e Expr>) -> Vec<[Origin; 2]> {
        let conjuncts = conditions.cloned().flat_map(Expr::into_conjuncts);
        let sides = |condition: Expr| match condition.kind {
            ExprKind::Binary { left, op: BinaryOp::Eq | BinaryOp::NotDistinctFrom, right }
                if left.find(ExprKind::is_name).and(right.find(ExprKind::is_name)).is_some() =>
            {
                Some([self.trace(&left), self.trace(&right)])
            }
            _ => None,
        };
        conjuncts.filter_map(sides).collect()
    }
}

fn find<'a>(among: impl IntoIterator<Item = &'a Answer>, name: &Ident) -> Origin {
    let mut columns = among.into_iter().flat_map(|rows| &rows.columns);
    let own = || vec![ExprKind::Column { table: None, name: name.clone() }.at(name.span)];
    columns.find(|(column, _)| *column == fold(name)).map_or_else(own, |(_, origin)| origin.clone())
}

pub(super) fn column_name(expr: &Expr) -> Option<&Ident> {
    match &expr.kind {
        ExprKind::Column { name, .. } => Some(name),
        _ => None,
    }
}

pub(super) fn fold(name: &Ident) -> String {
    name.text.to_lowercase()
}

/// What a SELECT always groups by, if it aggregates.
fn groups(select: &Select) -> Option<Vec<&Expr>> {
    let item = |position: usize| select.items.get(position.checked_sub(1)?)?.expr();
    let meant = |key| Expr::as_position(key).and_then(item).unwrap_or(key);
    match &select.group_by {
        GroupBy::Keys(keys) => Some(keys.iter().map(meant).collect()),
        GroupBy::Sets { keys, sets } => {
            let in_all = (0..keys.len()).filter(|at| sets.iter().all(|set| set.contains(at)));
            Some(in_all.map(|at| meant(&keys[at])).collect())
        }
        GroupBy::Absent if !select.nodes().any(|node| node.kind.aggregates()) => None,
        GroupBy::Absent | GroupBy::All => {
            let items = select.items.iter().filter_map(|item| item.expr());
            Some(items.filter(|expr| expr.find(ExprKind::spans_rows).is_none()).collect())
        }
    }
}
