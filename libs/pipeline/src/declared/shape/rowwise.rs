//! Proves that a query treats each row of its inputs by itself.
//!
//! Then its answer on old and new rows together is its answer on the old ones, and on the new ones.

use noctua_sql::TableName;
use noctua_sql::ast::{
    Body, Expr, ExprKind, GroupBy, Ident, JoinCondition, JoinKind, Paging, Query, Relation, Select,
    SetOperator,
};

use super::origins::fold;

/// Fails with what makes a row of the answer depend on several rows of the inputs, or on none.
pub(in crate::declared) fn check_rowwise(
    query: &Query,
    is_input: &dyn Fn(&TableName) -> bool,
) -> Result<(), &'static str> {
    Scope { is_input, ctes: Vec::new() }.query(query).map(drop)
}

/// Whether a part of the query reads an input.
type Verdict = Result<bool, &'static str>;

#[derive(Clone)]
struct Scope<'a> {
    is_input: &'a dyn Fn(&TableName) -> bool,
    ctes: Vec<(&'a Ident, bool)>,
}

impl<'a> Scope<'a> {
    fn query(&self, query: &'a Query) -> Verdict {
        let mut scope = self.clone();
        for cte in &query.with {
            let reads = scope.query(&cte.query)?;
            scope.ctes.push((&cte.alias.name, reads));
        }
        let (reads, paging) = match &query.body {
            Body::Select(select) => (scope.select(select)?, &select.paging),
            Body::Set(set) => match (scope.query(&set.left)?, scope.query(&set.right)?) {
                (false, false) => return Ok(false),
                _ if set.operator != SetOperator::Union || !set.all => {
                    return Err("a set operation other than UNION ALL");
                }
                (true, true) => (true, &set.paging),
                _ => return Err("a UNION ALL with a side that reads no input"),
            },
        };
        let Paging { limit, offset, .. } = paging;
        if reads && limit.or(*offset).is_some() { Err("LIMIT or OFFSET") } else { Ok(reads) }
    }

    fn select(&self, select: &'a Select) -> Verdict {
        select.exprs().try_for_each(|expr| self.subqueries(expr))?;
        if !select.from.as_ref().map_or(Ok(false), |from| self.relation(from))? {
            return Ok(false);
        }
        let groups = select.group_by != GroupBy::Absent || select.having.is_some();
        if groups || select.nodes().any(|node| node.kind.aggregates()) {
            Err("an aggregate")
        } else if select.nodes().any(|node| node.kind.spans_rows()) {
            Err("a window function")
        } else if select.distinct {
            Err("DISTINCT")
        } else {
            Ok(true)
        }
    }

    fn relation(&self, relation: &'a Relation) -> Verdict {
        match relation {
            Relation::Table { name, .. } => Ok(match TableName::from_parts(name) {
                Some(table) => (self.is_input)(&table),
                None => (self.ctes.iter().rfind(|(cte, _)| fold(cte) == fold(&name[0])))
                    .is_some_and(|&(_, reads)| reads),
            }),
            Relation::Subquery { query, .. } => self.query(query),
            Relation::Join(join) => {
                if let JoinCondition::On(on) = &join.condition {
                    self.subqueries(on)?;
                }
                match (self.relation(&join.left)?, join.kind, self.relation(&join.right)?) {
                    (false, _, false) => Ok(false),
                    (true, _, true) => Err("a join of two inputs"),
                    (true, JoinKind::Inner | JoinKind::Left, _)
                    | (_, JoinKind::Inner | JoinKind::Right, true) => Ok(true),
                    _ => Err("an outer join that keeps rows with no match in an input"),
                }
            }
        }
    }

    fn subqueries(&self, expr: &'a Expr) -> Result<(), &'static str> {
        for node in expr.nodes() {
            if let ExprKind::InQuery { query, .. }
            | ExprKind::Exists(query)
            | ExprKind::Subquery(query) = &node.kind
                && self.query(query) != Ok(false)
            {
                return Err("a subquery that reads an input");
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_be_run_on_new_rows_alone_passes() {
        let outer = "an outer join that keeps rows with no match in an input";
        for (sql, expected) in [
            ("SELECT a FROM i.x WHERE a > 1 ORDER BY a", None),
            ("SELECT a FROM i.x LEFT JOIN (SELECT MAX(a) AS a FROM d.y) y USING (a)", None),
            ("SELECT a FROM i.x WHERE a IN (SELECT DISTINCT a FROM d.y)", None),
            ("WITH c AS (SELECT a FROM i.x) SELECT a FROM c UNION ALL SELECT a FROM i.z", None),
            ("WITH c AS (SELECT a FROM i.x) SELECT SUM(a) FROM c", Some("an aggregate")),
            ("WITH \"C\" AS (SELECT a FROM i.x) SELECT SUM(a) FROM c", Some("an aggregate")),
            ("SELECT a FROM i.x GROUP BY a", Some("an aggregate")),
            ("SELECT a FROM i.x QUALIFY RANK() OVER (ORDER BY a) = 1", Some("a window function")),
            ("SELECT a FROM (SELECT DISTINCT a FROM i.x) t", Some("DISTINCT")),
            ("SELECT a FROM i.x LIMIT 5", Some("LIMIT or OFFSET")),
            ("SELECT a FROM i.x JOIN i.x AS again USING (a)", Some("a join of two inputs")),
            ("SELECT a FROM d.y LEFT JOIN i.x USING (a)", Some(outer)),
            ("SELECT a FROM i.x FULL JOIN d.y USING (a)", Some(outer)),
            (
                "SELECT a - (SELECT MIN(a) FROM i.x) FROM i.x",
                Some("a subquery that reads an input"),
            ),
            (
                "SELECT a FROM i.x UNION ALL SELECT 1",
                Some("a UNION ALL with a side that reads no input"),
            ),
            (
                "SELECT a FROM i.x UNION SELECT a FROM i.z",
                Some("a set operation other than UNION ALL"),
            ),
        ] {
            let query = noctua_sql::parse(sql).unwrap().query;
            let verdict = check_rowwise(&query, &|table| table.namespace == "i");
            assert_eq!(verdict.err(), expected, "{sql}");
        }
    }
}
