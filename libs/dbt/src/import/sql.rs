//! Names and SQL from a manifest, checked to be what a model can hold.

use noctua_sql::{
    Error, Grain, Interval, TableName,
    ast::{Expr, ExprKind},
    parse_expr,
};

use super::manifest::{Relation, Window};
use crate::{Result, term::METRIC_TIME};

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// The name of a source or a metric.
pub(super) fn name(written: &str) -> Result<String> {
    let name = written.to_lowercase();
    if !is_word(&name) {
        return Err(Error::invalid("a name must be letters, digits and underscores"));
    }
    Ok(name)
}

/// The name of a dimension or an entity.
pub(super) fn member_name(written: &str) -> Result<String> {
    let name = name(written)?;
    if name.contains("__") || name.ends_with('_') || name == METRIC_TIME {
        return Err(Error::invalid("the name cannot be a part of a path"));
    }
    Ok(name)
}

/// The value of one row that `sql` is, in the warehouse's dialect. With none, it is the column `name`.
pub(super) fn row_value(sql: Option<&str>, name: &str) -> Result<Expr> {
    let sql = sql.unwrap_or(name).trim();
    let expr = match parse_expr(sql) {
        Ok(expr) => expr,
        // dbt leaves it to the warehouse which words are keywords.
        Err(_) if is_word(sql) => Expr::column(&sql.to_lowercase()),
        Err(error) => return Err(Error::invalid(format!("{error}, in `{sql}`"))),
    };
    let is_more = |kind: &ExprKind| {
        kind.spans_rows() || kind.holds_query() || matches!(kind, ExprKind::Time(..))
    };
    if expr.find(is_more).is_some() {
        return Err(Error::invalid(format!("`{sql}` holds a subquery, an aggregate or OVER")));
    }
    match expr.find(|kind| matches!(kind, ExprKind::Column { table: Some(_), .. })) {
        Some(column) => Err(Error::invalid(format!("`{column}` is not a column of the table"))),
        None => Ok(expr),
    }
}

/// The Iceberg table that stands for a relation: its schema is the namespace.
pub(super) fn table(relation: &Relation) -> Result<TableName> {
    let part = |text: &str| text.trim_matches(['"', '`']).to_lowercase();
    let (namespace, name) = (part(&relation.schema_name), part(&relation.alias));
    if namespace.is_empty() || name.is_empty() || namespace == "magic" {
        return Err(Error::invalid(format!("`{namespace}.{name}` cannot name a table")));
    }
    Ok(TableName { namespace, name })
}

/// A table's name as a model file holds it, in quotes where SQL needs them.
pub(super) fn table_text(table: &TableName) -> String {
    Expr::qualified(&table.namespace, &table.name).to_string()
}

pub(super) fn grain(name: &str) -> Result<Grain> {
    let name = name.to_lowercase();
    Grain::named(name.strip_suffix('s').unwrap_or(&name))
        .ok_or_else(|| Error::invalid(format!("`{name}` is not a grain from second to year")))
}

pub(super) fn interval(window: &Window) -> Result<Interval> {
    format!("{} {}", window.count, window.granularity).parse()
}
