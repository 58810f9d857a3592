//! Reads single values out of YAML nodes.

use std::fmt::Display;
use std::str::FromStr;

use noctua_model::Fault;
use noctua_model::yaml::{Node, Value};
use noctua_sql::ast::{Expr, ExprKind, Ident};
use noctua_sql::{Span, TableName, did_you_mean};

pub(super) fn fault(node: &Node, message: impl Into<String>, help: impl Into<String>) -> Fault {
    node.place.fault(message, Some(help.into()))
}

/// A fault in the SQL that `node` holds.
pub(super) fn sql_fault(node: &Node, error: noctua_sql::Error) -> Fault {
    let sql = node.text().unwrap_or_default().trim();
    let within = error.span.map(|span| span.line_column(sql));
    let within =
        within.map(|(line, column)| format!(" (line {line}, character {column} of the SQL)"));
    node.place.fault(format!("{error}{}", within.unwrap_or_default()), error.help)
}

/// The keys of one map that have a value.
pub(super) struct Fields<'n> {
    node: &'n Node,
    noun: &'static str,
    given: Vec<(&'static str, &'n Node)>,
}

impl<'n> Fields<'n> {
    /// Checks a map's keys, in any letter case, against those `known`.
    pub(super) fn of(
        node: &'n Node,
        noun: &'static str,
        known: &[&'static str],
    ) -> Result<Self, Fault> {
        let all = || format!("{noun} has {}", known.join(", "));
        let Value::Map(pairs) = &node.value else {
            return Err(fault(node, format!("expected {noun}, with keys and values"), all()));
        };
        let mut fields = Self { node, noun, given: Vec::new() };
        for (key, value) in pairs.iter() {
            let written = key.text().unwrap_or_default();
            let Some(name) = known.iter().find(|name| name.eq_ignore_ascii_case(written)) else {
                let help = did_you_mean(written, known.iter().copied()).unwrap_or_else(all);
                return Err(fault(key, format!("unknown key `{written}` in {noun}"), help));
            };
            if fields.get(name).is_some() {
                return Err(fault(key, format!("`{name}` is given twice"), "keep one"));
            }
            if !matches!(value.value, Value::Null) {
                fields.given.push((name, value));
            }
        }
        Ok(fields)
    }

    pub(super) fn get(&self, name: &str) -> Option<&'n Node> {
        self.given.iter().find(|(key, _)| *key == name).map(|(_, node)| *node)
    }

    /// `meaning` says what the key is for, to one who left it out.
    pub(super) fn require(&self, name: &str, meaning: &str) -> Result<&'n Node, Fault> {
        self.get(name).ok_or_else(|| {
            fault(self.node, format!("{} needs `{name}`", self.noun), format!("it is {meaning}"))
        })
    }

    pub(super) fn read<T>(
        &self,
        name: &str,
        reader: impl FnOnce(&'n Node) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        self.get(name).map(reader).transpose()
    }
}

pub(super) fn text(node: &Node) -> Result<&str, Fault> {
    let help = "put double quotes round text that holds `: ` or starts with [ or {";
    node.text().map(str::trim).ok_or_else(|| fault(node, "expected a single value", help))
}

/// The items of a list, or a value that stands alone.
pub(super) fn items(node: &Node) -> &[Node] {
    match &node.value {
        Value::List(items) => items,
        _ => std::slice::from_ref(node),
    }
}

pub(super) fn each<T>(
    node: &Node,
    reader: impl FnMut(&Node) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    items(node).iter().map(reader).collect()
}

pub(super) fn parsed<T: FromStr<Err: Display>>(node: &Node) -> Result<T, Fault> {
    text(node)?.parse().map_err(|error: T::Err| node.place.fault(error.to_string(), None))
}

/// One of a few words.
pub(super) fn choice<T: Copy>(
    node: &Node,
    choices: &[T],
    name: fn(T) -> &'static str,
) -> Result<T, Fault> {
    let written = text(node)?;
    let found = choices.iter().copied().find(|&choice| name(choice).eq_ignore_ascii_case(written));
    found.ok_or_else(|| {
        let names: Vec<_> = choices.iter().copied().map(name).collect();
        node.place.fault(format!("expected one of {}, found `{written}`", names.join(", ")), None)
    })
}

pub(super) fn name(node: &Node) -> Result<String, Fault> {
    let name = text(node)?.to_lowercase();
    let is_word = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let help = "a name is letters, digits and underscores, and does not start with a digit";
    if is_word { Ok(name) } else { Err(fault(node, format!("`{name}` is not a name"), help)) }
}

pub(super) fn table(node: &Node) -> Result<TableName, Fault> {
    text(node)?.parse().map_err(|error| sql_fault(node, error))
}

/// A column's name. YAML takes the quotes off one such as "Order Date", so it need not be SQL.
pub(super) fn column(node: &Node) -> Result<Ident, Fault> {
    let written = text(node)?;
    match noctua_sql::parse_expr(written).map(|expr| expr.kind) {
        Ok(ExprKind::Column { table: None, name }) => Ok(name),
        _ if written.contains(['(', ',']) => {
            let help = "name a column; write several as [a, b]";
            Err(fault(node, format!("`{written}` is not a column's name"), help))
        }
        _ => Ok(Ident { text: written.to_lowercase(), quoted: false, span: Span::default() }),
    }
}

pub(super) fn reference(name: &Ident) -> Expr {
    ExprKind::Column { table: None, name: name.clone() }.at(Span::default())
}

/// An expression of one row.
pub(super) fn row_sql(node: &Node) -> Result<Expr, Fault> {
    let expr = noctua_sql::parse_expr(text(node)?).map_err(|error| sql_fault(node, error))?;
    match expr.find(|kind| kind.spans_rows() || kind.holds_query()) {
        Some(part) => Err(node.place.fault(format!("`{part}` is not a value of one row"), None)),
        None => Ok(expr),
    }
}
