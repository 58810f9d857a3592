//! Prints queries, a clause to a line.

use super::{Dialect, Printer};
use crate::ScalarFunction;
use crate::ast::{
    Alias, Body, Expr, ExprKind, GroupBy, Ident, Item, Join, JoinCondition, JoinKind, OrderBy,
    Paging, Query, Relation, Select, SetOperation, SetOperator, Statement,
};

impl Printer {
    pub(super) fn statement(&mut self, statement: &Statement) {
        self.query(&statement.query);
        if !statement.settings.is_empty() {
            self.new_line("SETTINGS ");
            self.list(&statement.settings, ", ", |p, setting| {
                p.name(&setting.name);
                p.push(" = ");
                p.text(&setting.value);
            });
        }
    }

    pub(super) fn query(&mut self, query: &Query) {
        if !query.with.is_empty() {
            self.push("WITH ");
            self.list(&query.with, ", ", |p, cte| {
                p.alias(&Alias { name: p.cte_name(&cte.alias.name), ..cte.alias.clone() });
                p.push(" AS ");
                p.subquery(&cte.query);
            });
            self.new_line("");
        }
        match &query.body {
            Body::Select(select) => self.select(select),
            Body::Set(set) => self.set_operation(set),
        }
    }

    /// DataFusion would read a CTE called `"shop.orders"` in place of that table, even in a join
    /// that a policy relies on.
    fn cte_name(&self, name: &Ident) -> Ident {
        if self.dialect.is_some() {
            Ident::new(name.text.replace('.', "\u{b7}"))
        } else {
            name.clone()
        }
    }

    pub(super) fn subquery(&mut self, query: &Query) {
        self.push("(");
        self.indent += 1;
        self.new_line("");
        self.query(query);
        self.indent -= 1;
        self.new_line(")");
    }

    fn set_operation(&mut self, set: &SetOperation) {
        let bare_left = match &set.left.body {
            Body::Select(select) => select.paging == Paging::default(),
            Body::Set(left) => left.operator == set.operator && left.paging == Paging::default(),
        };
        self.set_operand(&set.left, bare_left);
        self.new_line(match set.operator {
            SetOperator::Union => "UNION",
            SetOperator::Intersect => "INTERSECT",
            SetOperator::Except => "EXCEPT",
        });
        self.push(if set.all { " ALL" } else { "" });
        self.new_line("");
        let bare_right =
            matches!(&set.right.body, Body::Select(s) if s.paging == Paging::default());
        self.set_operand(&set.right, bare_right);
        self.paging(&set.paging);
    }

    fn set_operand(&mut self, query: &Query, bare: bool) {
        if bare && query.with.is_empty() { self.query(query) } else { self.subquery(query) }
    }

    fn select(&mut self, select: &Select) {
        self.push(if select.distinct { "SELECT DISTINCT" } else { "SELECT" });
        self.indent += 1;
        self.list(&select.items, ",", |p, item| {
            if select.items.len() == 1 {
                p.push(" ")
            } else {
                p.new_line("")
            }
            p.item(item);
        });
        self.indent -= 1;
        if let Some(from) = &select.from {
            self.new_line("FROM ");
            self.relation(from);
        }
        if let Some(values) = select.items.iter().find_map(|item| self.unnested(item.expr()?)) {
            self.new_line(if select.from.is_some() { "CROSS JOIN " } else { "FROM " });
            self.call("unnest", |p| p.exprs(values));
            self.push(r#" AS "each of" ("series")"#);
        }
        self.clause("WHERE ", select.filter.as_ref());
        match &select.group_by {
            GroupBy::Absent => {}
            GroupBy::All => self.new_line("GROUP BY ALL"),
            GroupBy::Keys(keys) => {
                self.new_line("GROUP BY ");
                self.exprs(keys);
            }
            GroupBy::Sets { keys, sets } => {
                self.new_line("GROUP BY GROUPING SETS (");
                self.list(sets, ", ", |p, set| {
                    p.parenthesised(|p| p.list(set, ", ", |p, &key| p.expr(&keys[key])));
                });
                self.push(")");
            }
        }
        self.clause("HAVING ", select.having.as_ref());
        self.clause("QUALIFY ", select.qualify.as_ref());
        self.paging(&select.paging);
    }

    /// The array that an output makes rows of, if the engine can do that only in FROM.
    fn unnested<'e>(&self, output: &'e Expr) -> Option<&'e [Expr]> {
        let ExprKind::Call(ScalarFunction::GenerateSeries, array) = &output.kind else {
            return None;
        };
        (self.dialect == Some(Dialect::Trino)).then_some(array)
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Star { table, .. } => {
                self.qualifier(table.as_ref());
                self.push("*");
            }
            Item::Expr { expr, alias } => {
                match self.unnested(expr) {
                    Some(_) => self.push(r#""each of"."series""#),
                    None => self.expr(expr),
                }
                if let Some(alias) = alias {
                    self.push(" AS ");
                    self.name(alias);
                }
            }
        }
    }

    fn clause(&mut self, keyword: &str, expr: Option<&Expr>) {
        if let Some(expr) = expr {
            self.new_line(keyword);
            self.expr(expr);
        }
    }

    fn paging(&mut self, paging: &Paging) {
        if !paging.order_by.is_empty() {
            self.new_line("");
            self.order_by(&paging.order_by);
        }
        let mut counts = [("LIMIT", paging.limit), ("OFFSET", paging.offset)];
        if self.dialect == Some(Dialect::Trino) {
            counts.reverse();
        }
        for (keyword, count) in counts {
            if let Some(count) = count {
                self.new_line(&format!("{keyword} {count}"));
            }
        }
    }

    pub(super) fn order_by(&mut self, orders: &[OrderBy]) {
        self.push("ORDER BY ");
        self.list(orders, ", ", |p, order| {
            p.expr(&order.expr);
            p.push(if order.descending { " DESC" } else { "" });
            // Engines disagree on where NULL goes, so each is told.
            if p.dialect.is_some() || order.nulls_first != order.descending {
                p.push(if order.nulls_first { " NULLS FIRST" } else { " NULLS LAST" });
            }
        });
    }

    fn relation(&mut self, relation: &Relation) {
        match relation {
            Relation::Table { name, alias } => {
                match name.as_slice() {
                    [magic, all] if magic.text == "magic" && all.text == "all" => {
                        self.push("magic.all")
                    }
                    [namespace, table] if self.dialect == Some(Dialect::Spark) => {
                        let levels = namespace.text.split('.').map(Ident::new);
                        self.names(&Vec::from_iter(levels.chain([table.clone()])), ".");
                    }
                    [cte] => self.name(&self.cte_name(cte)),
                    _ => self.names(name, "."),
                }
                if let Some(alias) = alias {
                    self.push(" AS ");
                    self.name(alias);
                }
            }
            Relation::Subquery { query, alias } => {
                self.subquery(query);
                if let Some(alias) = alias {
                    self.push(" AS ");
                    self.alias(alias);
                }
            }
            Relation::Join(join) => self.join(join),
        }
    }

    fn join(&mut self, join: &Join) {
        self.relation(&join.left);
        self.new_line(match (&join.condition, join.kind) {
            (JoinCondition::Cross, _) => "CROSS JOIN ",
            (_, JoinKind::Inner) => "JOIN ",
            (_, JoinKind::Left) => "LEFT JOIN ",
            (_, JoinKind::Right) => "RIGHT JOIN ",
            (_, JoinKind::Full) => "FULL JOIN ",
        });
        match &join.right {
            Relation::Join(inner) => self.parenthesised(|p| p.join(inner)),
            right => self.relation(right),
        }
        match &join.condition {
            JoinCondition::Cross => {}
            JoinCondition::On(on) => {
                self.push(" ON ");
                self.expr(on);
            }
            JoinCondition::Using(columns) => {
                self.push(" USING ");
                self.parenthesised(|p| p.names(columns, ", "));
            }
        }
    }

    fn alias(&mut self, alias: &Alias) {
        self.name(&alias.name);
        if !alias.columns.is_empty() {
            self.push(" ");
            self.parenthesised(|p| p.names(&alias.columns, ", "));
        }
    }
}
