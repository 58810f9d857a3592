//! The variables that tell a job what changed.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use tokio::process::Command;

use super::json::{Captured, Range, TableChange};
use crate::terminal::note;

const PREFIXES: [&str; 3] = ["NOCTUA_CAPTURE_", "NOCTUA_CHANGE_", "NOCTUA_RANGE_"];
/// Linux refuses a variable of 128 KiB. Only a text bound can come near, and no bound is safe.
const MAX_VALUE_BYTES: usize = 32 << 10;

/// A variable, and its value unless it is to be unset.
type Variable = (String, Option<String>);

/// `file` holds the whole capture as JSON.
pub(super) fn apply(job: &mut Command, captured: &Captured, file: &Path) {
    // What an outer `capture run` set must not pass for this capture's.
    for (name, _) in env::vars_os() {
        if PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            job.env_remove(name);
        }
    }
    job.env("NOCTUA_CAPTURE_ID", &captured.id)
        .env("NOCTUA_CAPTURE_CHANGED", captured.changed.to_string())
        .env("NOCTUA_CAPTURE_FILE", file);

    let mut values: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, value) in variables(captured) {
        values.entry(name).or_default().push(value);
    }
    for (name, values) in values {
        match values.as_slice() {
            [Some(value)] if value.len() <= MAX_VALUE_BYTES && !value.contains('\0') => {
                job.env(name, value);
            }
            [_] => {}
            _ => note!("note: {name} could mean two things and is unset; read NOCTUA_CAPTURE_FILE"),
        }
    }
}

/// Where there is only one table or one range, its variables also go without its name.
fn variables(captured: &Captured) -> Vec<Variable> {
    let mut variables = Vec::new();
    for change in &captured.tables {
        variables.extend(of_table(&infix(&change.table), change));
        if captured.tables.len() == 1 {
            variables.extend(of_table("", change));
        }
    }
    for (name, range) in &captured.ranges {
        variables.extend(of_range(&infix(name), range));
        if captured.ranges.len() == 1 {
            variables.extend(of_range("", range));
        }
    }
    variables
}

fn of_table(name: &str, change: &TableChange) -> [Variable; 2] {
    [
        (format!("NOCTUA_CHANGE_TABLE{name}"), change.change_table.clone()),
        (format!("NOCTUA_CHANGE_SNAPSHOT{name}"), change.snapshot_id.clone()),
    ]
}

fn of_range(name: &str, range: &Range) -> [Variable; 4] {
    [
        (format!("NOCTUA_RANGE{name}_LOWER"), range.bounds.lower.clone()),
        (format!("NOCTUA_RANGE{name}_UPPER"), range.bounds.upper.clone()),
        (format!("NOCTUA_RANGE{name}_EMPTY"), Some(range.empty.to_string())),
        (format!("NOCTUA_RANGE{name}_NULLS"), Some(range.nulls.to_string())),
    ]
}

/// `shop.orders` as `_SHOP_ORDERS`.
fn infix(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
    format!("_{}", name.chars().map(plain).collect::<String>())
}
