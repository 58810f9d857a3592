//! Catches a query that cannot be recomputed one key, or one bucket, at a time.
//!
//! The target's column must hold what the inputs are filtered by, and no step may combine rows that
//! differ in it, as a rank among all users or a month's running total does. This goes by the names
//! of columns, and trusts joins, so it finds the usual mistakes and proves nothing.

use noctua_sql::ast::{Expr, ExprKind, Ident};
use noctua_sql::{AggregateFunction, Grain, ScalarFunction, Type};

use super::origins::{Combination, Origin, Origins, column_name, fold};

/// Why a query cannot be recomputed by a column.
#[derive(Debug)]
pub(in crate::declared) enum Obstacle {
    /// This step, such as `an aggregate`, combines rows across the column's values.
    Across(&'static str),
    /// The column holds this, which is not what any input gives for it.
    Holds(Expr),
}

/// `given` is what each input has for the target's `column`. With a `grain` they are times, of
/// which only the bucket counts.
pub(in crate::declared) fn check_partitioned(
    origins: &Origins,
    column: &Ident,
    given: &[Expr],
    grain: Option<Grain>,
) -> Result<(), Obstacle> {
    let mut parts = Parts { given: given.iter().map(folded).collect(), grain };
    parts.follow(&origins.equalities);
    if let Some(value) = origins.column(column).into_iter().find(|value| !parts.is_given(value)) {
        return Err(Obstacle::Holds(value));
    }
    let crossing = origins.combinations.iter().find(|step| !parts.keep_apart(step));
    crossing.map_or(Ok(()), |step| Err(Obstacle::Across(step.what)))
}

/// The parts that a run cuts its inputs into.
struct Parts {
    given: Vec<Expr>,
    grain: Option<Grain>,
}

impl Parts {
    /// What is joined to a given value, as a calendar's day is, stands for it too.
    fn follow(&mut self, equalities: &[[Origin; 2]]) {
        let pairs = equalities.iter().flat_map(|[a, b]| [(a, b), (b, a)]);
        let is_new = |given: &[Expr], value: &Expr| {
            let known = |name: &Expr| given.iter().flat_map(Expr::nodes).any(|node| node == name);
            value.find(ExprKind::is_name).is_some()
                && !folded(value).nodes().any(|node| node.kind.is_name() && known(node))
        };
        while let Some(value) = (pairs.clone())
            .filter(|(known, _)| known.iter().all(|value| self.is_given(value)))
            .find_map(|(_, other)| other.iter().find(|value| is_new(&self.given, value)))
        {
            self.given.push(folded(value));
        }
    }

    /// Whether a row with this value belongs to the part that its input rows do.
    fn is_given(&self, value: &Expr) -> bool {
        let inner = self.grain.and_then(|grain| bucketed(value, grain));
        self.given.contains(&folded(value))
            || inner.is_some_and(|inner| self.is_given(inner))
            || choices(value).is_some_and(|all| all.iter().all(|choice| self.is_given(choice)))
    }

    /// Whether the rows that have one such value are all in one part, as an hour's are in a day.
    fn decides(&self, origin: &Origin) -> bool {
        let is_finer = |value: &Expr, given: &Expr| {
            let (grain, time) = match &given.kind {
                ExprKind::DateTrunc(grain, time) => (*grain, time),
                ExprKind::Cast { expr, to: Type::Date, .. } => (Grain::Day, expr),
                _ => return false,
            };
            Self { given: vec![(**time).clone()], grain: Some(grain) }.is_given(value)
        };
        origin.iter().all(|value| {
            self.is_given(value) || self.given.iter().any(|given| is_finer(value, given))
        })
    }

    fn keep_apart(&self, Combination { keys, ties, .. }: &Combination) -> bool {
        let is_key = |part: &Expr| keys.iter().flatten().any(|key| folded(key) == *part);
        let has_its_columns =
            |given: &Expr| given.nodes().filter(|node| node.kind.is_name()).all(is_key);
        keys.iter().any(|key| self.decides(key))
            || self.given.iter().any(has_its_columns)
            || ties.iter().any(|sides| sides.iter().all(|side| self.decides(side)))
    }
}

/// The time that `value` rounds or converts, if it stays in that time's bucket.
fn bucketed(value: &Expr, grain: Grain) -> Option<&Expr> {
    match &value.kind {
        ExprKind::DateTrunc(own, time) => own.nests_in(grain).then_some(time),
        ExprKind::Cast { expr, to: Type::Date, .. } => Grain::Day.nests_in(grain).then_some(expr),
        ExprKind::Cast { expr, to, .. } => (to.is_temporal() || to.is_integer()).then_some(expr),
        _ => None,
    }
    .map(Box::as_ref)
}

/// The values that `value` is one of.
fn choices(value: &Expr) -> Option<&[Expr]> {
    use {AggregateFunction::*, ScalarFunction::*};
    match &value.kind {
        ExprKind::Call(Coalesce | Least | Greatest, all) => Some(all),
        ExprKind::Aggregate(of) if matches!(of.function, Min | Max) && of.filter.is_none() => {
            Some(&of.args)
        }
        _ => None,
    }
}

/// With its columns unqualified and in lower case, so that two spellings compare equal.
fn folded(value: &Expr) -> Expr {
    let mut value = value.clone();
    value.replace(&mut |node| column_name(node).map(|name| Expr::column(&fold(name))));
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    const AGGREGATE: &str = "an aggregate";
    const WINDOW: &str = "a window function";

    /// What keeps `k` from being recomputed, where the tables of `i` give it as `given`.
    fn obstacle(sql: &str, given: &[&str], grain: Option<Grain>) -> String {
        let query = noctua_sql::parse(sql).unwrap().query;
        let origins = Origins::of(&query, &|table| table.namespace == "i");
        let given: Vec<_> = given.iter().map(|sql| noctua_sql::parse_expr(sql).unwrap()).collect();
        match check_partitioned(&origins, &Ident::new("k"), &given, grain) {
            Ok(()) => String::new(),
            Err(Obstacle::Across(what)) => what.to_owned(),
            Err(Obstacle::Holds(value)) => format!("holds {value}").to_lowercase(),
        }
    }

    #[test]
    fn rows_of_one_key_may_be_combined_and_those_of_several_may_not() {
        for (sql, expected) in [
            ("SELECT k, MEDIAN(v) FROM i.x GROUP BY 1", ""),
            ("SELECT \"K\", COUNT(*) FROM i.x GROUP BY ALL", ""),
            ("SELECT *, LAG(v) OVER (PARTITION BY x.k, w ORDER BY v) FROM i.x", ""),
            ("SELECT k, (SELECT MAX(v) FROM i.x AS b WHERE b.k = a.k) FROM i.x AS a", ""),
            ("WITH t AS (SELECT v FROM d.y) SELECT k, v / (SELECT SUM(v) FROM t) FROM i.x", ""),
            ("WITH t (u, v) AS (SELECT k, v FROM i.x) SELECT u AS k, SUM(v) FROM t GROUP BY u", ""),
            ("SELECT id AS k, COUNT(v) FROM d.y LEFT JOIN i.x ON x.k = y.id GROUP BY id", ""),
            ("SELECT COALESCE(x.k, y.k) AS k FROM i.x FULL JOIN i.y ON x.k = y.k", ""),
            ("SELECT k, w, SUM(v) FROM i.x GROUP BY k, ROLLUP (w)", ""),
            ("SELECT k, RANK() OVER (ORDER BY SUM(v)) FROM i.x GROUP BY k", WINDOW),
            ("SELECT k, SUM(v) OVER (PARTITION BY w ORDER BY k) FROM i.x", WINDOW),
            ("SELECT k, SUM(v) OVER (PARTITION BY k % 10) FROM i.x", WINDOW),
            ("SELECT k, v / (SELECT SUM(v) FROM i.x WHERE k = 1) FROM i.x", AGGREGATE),
            ("SELECT k, (SELECT MAX(v) FROM i.x b WHERE b.k = a.k - 1) FROM i.x a", AGGREGATE),
            ("SELECT k, (SELECT COUNT(*) FROM i.x b WHERE b.parent = a.k) FROM i.x a", AGGREGATE),
            ("SELECT k, w, SUM(v) FROM i.x GROUP BY ROLLUP (k, w)", AGGREGATE),
            ("SELECT w, MAX(k) AS k FROM i.x GROUP BY w", AGGREGATE),
            (
                "WITH t AS (SELECT w, AVG(v) AS a FROM i.x GROUP BY 1)
                 SELECT k, a FROM i.x JOIN t USING (w)",
                AGGREGATE,
            ),
            ("SELECT k FROM (SELECT k FROM i.x ORDER BY v LIMIT 3) t", "LIMIT or OFFSET"),
        ] {
            assert_eq!(obstacle(sql, &["k"], None), expected, "{sql}");
        }
    }

    #[test]
    fn a_key_must_be_what_the_inputs_give() {
        let both = "(SELECT a FROM i.x UNION ALL SELECT b FROM i.y) t";
        for (sql, given, expected) in [
            ("SELECT LOWER(k) AS k FROM i.x", &["k"][..], "holds lower(k)"),
            ("SELECT LOWER(k) AS k, AVG(v) FROM i.x GROUP BY 1", &["lower(k)"], ""),
            ("SELECT * FROM (SELECT host AS k FROM i.x) t", &["k"], "holds host"),
            ("SELECT COALESCE(k, 0) AS k FROM i.x", &["k"], "holds coalesce(k, 0)"),
            ("SELECT k FROM i.x UNION ALL SELECT host FROM i.x", &["k"], "holds host"),
            ("SELECT k FROM i.x UNION ALL SELECT 0", &["k"], ""),
            ("SELECT a || b AS k, AVG(v) FROM i.x GROUP BY a, b", &["a || b"], ""),
            (&format!("SELECT ABS(a) AS k FROM {both} GROUP BY k"), &["ABS(a)", "ABS(b)"], ""),
            (&format!("SELECT ABS(a) AS k FROM {both}"), &["ABS(a)", "b"], "holds abs(b)"),
            (
                "SELECT CAST(t AS DATE) AS k, SUM(v) OVER (PARTITION BY DATE_TRUNC('hour', t))
                 FROM i.x",
                &["CAST(t AS DATE)"],
                "",
            ),
        ] {
            assert_eq!(obstacle(sql, given, None), expected, "{sql}");
        }
    }

    #[test]
    fn a_row_must_stay_in_its_bucket() {
        for (sql, expected) in [
            ("SELECT DATE_TRUNC('hour', t) AS k, AVG(v) FROM i.x GROUP BY 1", ""),
            ("SELECT MIN(t) AS k, w FROM i.x GROUP BY w, CAST(t AS DATE)", ""),
            ("SELECT d AS k, SUM(v) FROM d.y LEFT JOIN i.x ON CAST(t AS DATE) = d GROUP BY d", ""),
            ("SELECT MIN(t) AS k FROM i.x GROUP BY EXTRACT(hour FROM t)", AGGREGATE),
            ("SELECT t AS k, SUM(v) OVER (PARTITION BY DATE_TRUNC('month', t)) FROM i.x", WINDOW),
            ("SELECT t - INTERVAL '8' HOUR AS k FROM i.x", "holds t - interval"),
            ("SELECT CAST(t AT TIME ZONE 'Asia/Tokyo' AS DATE) AS k FROM i.x", "holds cast("),
            ("SELECT shipped AS k FROM i.x", "holds shipped"),
        ] {
            let found = obstacle(sql, &["t"], Some(Grain::Day));
            assert!(found.starts_with(expected), "{sql}: {found}");
            assert_eq!(found.is_empty(), expected.is_empty(), "{sql}: {found}");
        }
    }

    #[test]
    fn a_chain_that_doubles_at_each_step_is_followed_quickly() {
        let step = |n| format!(", t{} AS (SELECT k, v + v AS v FROM t{n})", n + 1);
        let steps: String = (0..50).map(step).collect();
        let sql = format!("WITH t0 AS (SELECT k, v FROM i.x){steps} SELECT k FROM t50");
        assert_eq!(obstacle(&sql, &["k"], None), "");
    }
}
