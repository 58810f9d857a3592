//! Failures, in a form that an agent can repair a query from.

use noctua_api::{Error, ErrorKind};
use serde_json::{Value, json};

/// The characters of the query that are quoted at a fault.
const QUOTED: usize = 200;

/// `error`, with its place if it is in the agent's own `sql`.
pub(crate) fn describe(error: Error, sql: Option<&str>) -> Value {
    let kind = error.kind.as_str_name().trim_start_matches("ERROR_KIND_").to_lowercase();
    let mut described = json!({"kind": kind, "message": error.message});
    if let Some(help) = error.help {
        // An agent has tools, not a command line.
        let help = help.replace("`noctua list metrics`", "the `search` tool");
        described["help"] =
            help.replace("`noctua list dimensions`", "the `list_dimensions` tool").into();
    }
    if let (Some(sql), Some(span)) = (sql, error.span) {
        let (line, column) = span.line_column(sql);
        let text = sql.get(span.start..span.end).unwrap_or_default();
        let text: String = text.chars().take(QUOTED).collect();
        described["place"] = json!({"line": line, "column": column, "text": text});
    }
    json!({"error": described})
}

/// A fault in a tool's arguments.
pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// `asked`, or else `default`, if it is from 1 to `most`.
pub(crate) fn bounded(
    name: &str,
    asked: Option<usize>,
    default: usize,
    most: usize,
) -> Result<usize, Error> {
    let count = asked.unwrap_or(default);
    let fault = || invalid(format!("`{name}` must be from 1 to {most}, not {count}"));
    (1..=most).contains(&count).then_some(count).ok_or_else(fault)
}
