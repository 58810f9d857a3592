//! The values of a pipeline's `$name`s. Each becomes a literal, never SQL.

use std::collections::BTreeMap;

use noctua_model::Fault;
use noctua_model::yaml::{Node, Value};
use noctua_sql::ast::{Expr, ExprKind, Literal, Query};

use super::values::{self, fault, sql_fault};

#[derive(Default)]
pub(super) struct Parameters(BTreeMap<String, Expr>);

impl Parameters {
    /// Reads the defaults, and puts `given` values in their place. A default decides the type.
    pub(super) fn read(node: Option<&Node>, given: &[(String, String)]) -> Result<Self, Fault> {
        let pairs = match node {
            None => return Ok(Self::default()),
            Some(Node { value: Value::Map(pairs), .. }) => pairs,
            Some(node) => {
                return Err(fault(
                    node,
                    "expected names and values",
                    "write each as `name: default`",
                ));
            }
        };
        let mut parameters = BTreeMap::new();
        for (key, value) in pairs.iter() {
            let name = values::name(key)?;
            let default = value.text().ok_or_else(|| {
                fault(key, format!("`{name}` needs one default value"), "write `name: default`")
            })?;
            let given = given.iter().rfind(|(other, _)| other.to_lowercase() == name);
            let text = given.map_or(default, |(_, text)| text);
            let unfit = |kind| {
                let message = format!("`{name}` is {kind}, and was given `{text}`");
                fault(value, message, "if it is text, put its default in quotes")
            };
            let literal = if !value.quoted && number(default).is_some() {
                number(text).ok_or_else(|| unfit("a number"))?
            } else if !value.quoted && boolean(default).is_some() {
                boolean(text).ok_or_else(|| unfit("true or false"))?
            } else {
                Expr::literal(Literal::Text(text.to_owned()))
            };
            if parameters.insert(name.clone(), literal).is_some() {
                return Err(fault(key, format!("`{name}` is given twice"), "keep one"));
            }
        }
        Ok(Self(parameters))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        self.0.keys().cloned()
    }

    /// The query that `node` holds, with these values in it.
    pub(super) fn query(&self, node: &Node) -> Result<Query, Fault> {
        let statement = noctua_sql::parse_with(values::text(node)?, &self.0)
            .map_err(|error| sql_fault(node, error))?;
        if !statement.settings.is_empty() {
            return Err(fault(node, "a pipeline's query has no SETTINGS", "take them out"));
        }
        Ok(statement.query)
    }
}

/// Digits with an optional sign and point. With a leading zero, as in a postcode, they are text.
fn number(text: &str) -> Option<Expr> {
    let magnitude = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = magnitude.split_once('.').unwrap_or((magnitude, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    let padded = whole.len() > 1 && whole.starts_with('0');
    (is_digits(whole) && is_digits(fraction) && !padded).then(|| {
        let number = Expr::literal(Literal::Number(magnitude.to_owned()));
        if magnitude == text { number } else { number.wrap(ExprKind::Negate) }
    })
}

fn boolean(text: &str) -> Option<Expr> {
    text.to_lowercase().parse().ok().map(|value| Expr::literal(Literal::Boolean(value)))
}
