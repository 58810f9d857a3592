//! Reads a source's `table` or `sql`.

use std::collections::BTreeSet;

use noctua_sql::{Error, Span, TableName, ast::Query};

use super::{Reader, values::Keys};
use crate::{Origin, Place, yaml::Node};

impl Reader {
    pub(super) fn origin(&mut self, source: &Node, keys: &Keys<'_>) -> Option<(Origin, Place)> {
        let (node, read): (_, fn(&str) -> _) = match (keys.get("table"), keys.get("sql")) {
            (Some(table), None) => (table, |text| text.parse().map(Origin::Table)),
            (None, Some(sql)) => (sql, query),
            (Some(_), Some(sql)) => {
                self.fault(sql, "a source has `table` or `sql`, not both".into(), None);
                return None;
            }
            (None, None) => {
                if !keys.has_misspelt("table") && !keys.has_misspelt("sql") {
                    self.fault(source, "a source needs `table`, or `sql`".into(), None);
                }
                return None;
            }
        };
        let origin = read(self.text(node)?).map_err(|e| self.fault(node, e.message, e.help));
        Some((origin.ok()?, node.place.clone()))
    }
}

fn query(sql: &str) -> Result<Origin, Error> {
    let statement = noctua_sql::parse(sql).map_err(|mut error| {
        let (line, column) = error.span.unwrap_or_default().line_column(sql);
        error.message += &format!(" (line {line}, character {column} of the SQL)");
        error
    })?;
    if !statement.settings.is_empty() {
        return Err(Error::invalid("a source's query cannot have SETTINGS"));
    }
    let mut query = statement.query;
    let tables = tables(&mut query)?;
    Ok(Origin::Sql { query: Box::new(query), tables: Vec::from_iter(tables) })
}

/// Also takes the places off `query`, since errors point into what users ask, not into the model.
fn tables(query: &mut Query) -> Result<BTreeSet<TableName>, Error> {
    let mut tables = BTreeSet::new();
    query.each_select(&mut |select| {
        select.exprs_mut().for_each(|expr| *expr = expr.take().placed_at(Span::default()));
        let named = select.from.iter().flat_map(|from| from.tables());
        for table in named.filter_map(|(name, _)| TableName::from_parts(name)) {
            if table.namespace == "magic" {
                return Err(Error::invalid(format!("a source's query cannot read {table}"))
                    .help("read Iceberg tables, and define what is built on them as metrics"));
            }
            tables.insert(table);
        }
        Ok(())
    })?;
    Ok(tables)
}
