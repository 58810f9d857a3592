//! Reads which tables a pipeline processes by their changes, and how their rows reach the target's.

use std::collections::BTreeSet;

use noctua_model::Fault;
use noctua_model::yaml::{Node, Value};
use noctua_sql::ast::Ident;
use noctua_sql::{Interval, TableName, did_you_mean};

use super::values::{self, Fields, fault};
use crate::declared::definition::{Input, Pattern};
use crate::spans::DAY;

/// What an input is checked against, and takes its defaults from.
pub(super) struct Context<'a> {
    pub(super) pattern: Pattern,
    pub(super) sources: &'a BTreeSet<TableName>,
    pub(super) key: &'a [Ident],
    pub(super) range: Option<&'a Ident>,
}

impl Context<'_> {
    /// A list of tables, or a map from each to its details. Left out, it is every source.
    pub(super) fn inputs(&self, node: Option<&Node>) -> Result<Vec<Input>, Fault> {
        let listed: Vec<_> = match node {
            None if self.pattern == Pattern::Full => return Ok(Vec::new()),
            None => {
                return Ok(self.sources.iter().map(|table| self.plain(table.clone())).collect());
            }
            Some(Node { value: Value::Map(pairs), .. }) => {
                pairs.iter().map(|(table, details)| (table, Some(details))).collect()
            }
            Some(node) => values::items(node).iter().map(|table| (table, None)).collect(),
        };
        let mut inputs = Vec::<Input>::new();
        for (name, details) in listed {
            let table = one_of(name, self.sources)?;
            if inputs.iter().any(|input| input.table == table) {
                return Err(fault(name, format!("{table} is given twice"), "keep one"));
            }
            inputs.push(match details.filter(|node| !matches!(node.value, Value::Null)) {
                Some(details) => self.detailed(self.plain(table), details)?,
                None => self.plain(table),
            });
        }
        Ok(inputs)
    }

    /// An input whose columns are named as the target's are.
    fn plain(&self, table: TableName) -> Input {
        let by_key = self.pattern == Pattern::Keys;
        Input {
            table,
            key: self.key.iter().filter(|_| by_key).map(values::reference).collect(),
            range: self.range.filter(|_| self.key.is_empty()).cloned(),
            before: 0,
            after: 0,
        }
    }

    fn detailed(&self, plain: Input, node: &Node) -> Result<Input, Fault> {
        if self.pattern == Pattern::Keys {
            let fields = Fields::of(node, "an input of the pattern keys", &["key"])?;
            let key = fields.read("key", |key| values::each(key, values::row_sql))?;
            let key = key.unwrap_or(plain.key);
            if key.len() != self.key.len() {
                let message =
                    format!("the key has {} part(s), and this has {}", self.key.len(), key.len());
                return Err(fault(node, message, "give an expression for each, in the same order"));
            }
            return Ok(Input { key, ..plain });
        }
        if plain.range.is_none() {
            let help = "list the inputs as [a.b, c.d], or give an `append` pipeline a `range`";
            return Err(fault(node, "this pipeline's inputs have no details", help));
        }
        let fields = Fields::of(node, "an input", &["range", "before", "after"])?;
        Ok(Input {
            range: fields.read("range", values::column)?.or(plain.range),
            before: fields.read("before", reach)?.unwrap_or(0),
            after: fields.read("after", reach)?.unwrap_or(0),
            ..plain
        })
    }
}

/// A table that must be among `tables`.
pub(super) fn one_of(node: &Node, tables: &BTreeSet<TableName>) -> Result<TableName, Fault> {
    let table = values::table(node)?;
    if tables.contains(&table) {
        return Ok(table);
    }
    let names: Vec<_> = tables.iter().map(TableName::to_string).collect();
    let help = did_you_mean(&table.to_string(), names.iter().map(String::as_str));
    Err(node.place.fault(format!("`sql` does not read {table}, or it is a lookup"), help))
}

/// A length of time, in microseconds. Reaching too far is harmless, so a month is 31 days.
fn reach(node: &Node) -> Result<i64, Fault> {
    let Interval { months, days, micros } =
        values::text(node)?.parse().map_err(|error: noctua_sql::Error| {
            fault(node, error.message, "write whole numbers with units, as in 1 day 12 hours")
        })?;
    if months < 0 || days < 0 || micros < 0 {
        return Err(fault(node, "this cannot be negative", "swap `before` and `after`"));
    }
    Ok((i64::from(months) * 31 + i64::from(days)).saturating_mul(DAY).saturating_add(micros))
}
