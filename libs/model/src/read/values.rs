//! Reads single values out of YAML nodes. Each reader records a fault and returns nothing, rather
//! than stop, so that the rest of the file is still read.

use std::str::FromStr;

use noctua_sql::{
    ErrorKind, Span,
    ast::{Expr, ExprKind, Ident},
    did_you_mean, parse_expr,
};

use super::Reader;
use crate::{
    About, Definition, Place,
    format::Shape,
    yaml::{Node, Value},
};

/// What a cut-off expression most often means.
const COMMA_TRAP: &str = "inside { } or [ ] a comma ends a value, so put double quotes round SQL \
                          or text that holds one";

/// The known keys of one map that have a value.
pub(super) struct Keys<'n> {
    found: Vec<(&'static str, &'n Node)>,
    /// The keys that unknown ones were taken to be slips for.
    misspelt: Vec<&'static str>,
}

impl<'n> Keys<'n> {
    pub(super) fn get(&self, name: &str) -> Option<&'n Node> {
        self.found.iter().find(|(key, _)| *key == name).map(|(_, node)| *node)
    }

    pub(super) fn has_misspelt(&self, name: &str) -> bool {
        self.misspelt.contains(&name)
    }
}

impl Reader {
    pub(super) fn fault(&mut self, node: &Node, message: String, help: Option<String>) {
        self.faults.push(node.place.fault(message, help));
    }

    /// Checks a map's keys, in any letter case, against `shape`.
    pub(super) fn keys<'n>(&mut self, node: &'n Node, shape: &Shape) -> Keys<'n> {
        let names = || shape.keys.iter().map(|key| key.name);
        let all = || format!("{} has {}", shape.noun, names().collect::<Vec<_>>().join(", "));
        let mut found = Keys { found: Vec::new(), misspelt: Vec::new() };
        let Value::Map(pairs) = &node.value else {
            self.fault(node, format!("expected {}, with keys and values", shape.noun), Some(all()));
            return found;
        };
        for (key, value) in pairs.iter() {
            let written = key.text().unwrap_or_default();
            let Some(name) = names().find(|name| name.eq_ignore_ascii_case(written)) else {
                found.misspelt.extend(noctua_sql::nearest(written, names()));
                let cut_off = matches!(value.value, Value::Null).then(|| COMMA_TRAP.to_owned());
                let help = did_you_mean(written, names()).or(cut_off).unwrap_or_else(all);
                self.fault(key, format!("unknown key `{written}` in {}", shape.noun), Some(help));
                continue;
            };
            if found.get(name).is_some() {
                let help = format!("keep one `{name}`, with everything under it");
                self.fault(key, format!("`{name}` is given twice"), Some(help));
            } else if !matches!(value.value, Value::Null) {
                found.found.push((name, value));
            }
        }
        let is_missing = |name| found.get(name).is_none() && !found.has_misspelt(name);
        for key in shape.keys.iter().filter(|key| key.required && is_missing(key.name)) {
            self.fault(node, format!("{} needs `{}`", shape.noun, key.name), None);
        }
        found
    }

    pub(super) fn list<'n>(&mut self, node: Option<&'n Node>) -> &'n [Node] {
        match node {
            Some(Node { value: Value::List(items), .. }) => return items,
            Some(node) => {
                let help = "start each item with a dash, as in `- name: ...`".to_owned();
                self.fault(node, "expected a list".into(), Some(help));
            }
            None => {}
        }
        &[]
    }

    pub(super) fn pairs<'n>(&mut self, node: Option<&'n Node>) -> &'n [(Node, Node)] {
        match node {
            Some(Node { value: Value::Map(pairs), .. }) => return pairs,
            Some(node) => {
                let help = "write each as `name: sql`, with no dash before it".to_owned();
                self.fault(node, "expected names, each with its SQL".into(), Some(help));
            }
            None => {}
        }
        &[]
    }

    pub(super) fn text<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        if node.text().is_none() {
            let help = "put double quotes round text that holds `: ` or starts with [ or {";
            self.fault(node, "expected a single value".into(), Some(help.into()));
        }
        node.text().map(str::trim)
    }

    pub(super) fn about(&mut self, keys: &Keys<'_>) -> About {
        let mut text = |key| keys.get(key).and_then(|node| self.text(node)).map(str::to_owned);
        let (description, owner) = (text("description"), text("owner"));
        About { description, owner, synonyms: self.texts(keys.get("synonyms")) }
    }

    /// One text or a list of them.
    pub(super) fn texts(&mut self, node: Option<&Node>) -> Vec<String> {
        one_or_many(node).iter().filter_map(|node| self.text(node)).map(str::to_owned).collect()
    }

    pub(super) fn flag(&mut self, node: &Node) -> Option<bool> {
        match self.text(node)?.to_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            other => {
                self.fault(node, format!("expected true or false, found `{other}`"), None);
                None
            }
        }
    }

    pub(super) fn name(&mut self, node: &Node) -> Option<String> {
        let name = self.text(node)?.to_lowercase();
        if is_word(&name) {
            return Some(name);
        }
        let help = if name.contains(')') {
            COMMA_TRAP
        } else {
            "a name is letters, digits and underscores, and does not start with a digit"
        };
        self.fault(node, format!("`{name}` is not a name"), Some(help.into()));
        None
    }

    /// One name or a list of them, each as `a__b` or `@a.b`, and where each is written.
    pub(super) fn names(&mut self, node: Option<&Node>) -> Vec<(Ident, Place)> {
        let name = |node: &Node| {
            let text = self.text(node)?.to_lowercase().trim_start_matches('@').replace('.', "__");
            let text = if is_word(&text) { text } else { self.name(node)? };
            Some((Ident { text, quoted: false, span: Span::default() }, node.place.clone()))
        };
        one_or_many(node).iter().filter_map(name).collect()
    }

    /// One of a few `words`, in any letter case.
    pub(super) fn word(&mut self, node: &Node, words: &[&'static str]) -> Option<&'static str> {
        let text = self.text(node)?;
        let word = words.iter().find(|word| word.eq_ignore_ascii_case(text));
        if word.is_none() {
            let message = format!("expected one of {}, found `{text}`", words.join(", "));
            self.fault(node, message, did_you_mean(text, words.iter().copied()));
        }
        word.copied()
    }

    /// A value that reads itself from text, such as a zone or an interval.
    pub(super) fn parsed<T: FromStr<Err = noctua_sql::Error>>(&mut self, node: &Node) -> Option<T> {
        let parsed = self.text(node)?.parse::<T>();
        parsed.map_err(|error| self.fault(node, error.message, error.help)).ok()
    }

    /// The name of a dimension or a role, which must also work as a part of a path.
    pub(super) fn member_name(&mut self, node: &Node) -> Option<String> {
        let name = self.name(node)?;
        let why = if name.contains("__") || name.ends_with('_') {
            "`__` joins the parts of a path, so a name cannot hold it or end in `_`"
        } else if name == "metric_time" {
            "metric_time is every event source's `time`"
        } else {
            return Some(name);
        };
        self.fault(node, format!("`{name}` cannot name a dimension or a role"), Some(why.into()));
        None
    }

    /// An expression of one row.
    pub(super) fn row_sql(&mut self, node: &Node) -> Option<Definition> {
        let definition = self.sql(node)?;
        if let Some(aggregate) = definition.expr.find(ExprKind::aggregates) {
            let message = format!("`{aggregate}` is a value of many rows, and this is of one");
            self.fault(node, message, Some("define it as a metric".into()));
            return None;
        }
        Some(definition)
    }

    /// One expression of a row, or a list of them.
    pub(super) fn key(&mut self, node: &Node) -> Option<Vec<Definition>> {
        match &node.value {
            Value::List(parts) if !parts.is_empty() => {
                let parts: Vec<_> = parts.iter().map(|part| self.row_sql(part)).collect();
                parts.into_iter().collect()
            }
            _ => self.row_sql(node).map(|only| vec![only]),
        }
    }

    pub(super) fn sql(&mut self, node: &Node) -> Option<Definition> {
        let sql = self.text(node)?;
        let expr = match parse_expr(sql).map_err(|error| (error, spelt_out_column(sql))) {
            Ok(expr) | Err((_, Some(expr))) => expr,
            Err((error, None)) => {
                let cut_off = sql.matches('(').count() > sql.matches(')').count();
                let (line, column) = error.span.unwrap_or_default().line_column(sql);
                let within = if line > 1 { format!("line {line}, ") } else { String::new() };
                let message = format!("{error} ({within}character {column} of the SQL)");
                let trap = (cut_off && error.kind == ErrorKind::Syntax).then(|| COMMA_TRAP.into());
                self.fault(node, message, error.help.or(trap));
                return None;
            }
        };
        if expr.find(|kind| kind.holds_query() || matches!(kind, ExprKind::Window(_))).is_some() {
            let help = "use it in a query, or work it out in the table".to_owned();
            self.fault(node, "the model cannot hold a subquery or OVER".into(), Some(help));
            return None;
        }
        Some(Definition { expr: expr.placed_at(Span::default()), place: node.place.clone() })
    }
}

fn one_or_many(node: Option<&Node>) -> &[Node] {
    match node {
        Some(Node { value: Value::List(items), .. }) => items,
        node => node.map(std::slice::from_ref).unwrap_or_default(),
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// The column that words such as `Order Date` or `end` must mean, since they are not SQL. YAML
/// takes off the double quotes that people put round them.
fn spelt_out_column(text: &str) -> Option<Expr> {
    let words: Vec<_> = text.split(' ').collect();
    let name = Ident { text: text.to_lowercase(), quoted: false, span: Span::default() };
    (words.len() <= 4 && words.into_iter().all(is_word))
        .then(|| ExprKind::Column { table: None, name }.at(Span::default()))
}
