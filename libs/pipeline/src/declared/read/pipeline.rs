//! Reads one pipeline.

use std::collections::BTreeSet;

use noctua_lake::PartitionBy;
use noctua_model::Fault;
use noctua_model::yaml::Node;
use noctua_sql::Grain;
use noctua_sql::ast::{Expr, Query, Statement};
use sha2::{Digest, Sha256};

use super::inputs::{Context, one_of};
use super::parameters::Parameters;
use super::suitability;
use super::values::{self, Fields, fault};
use crate::declared::definition::{Pattern, Pipeline};
use crate::tree;

const KEYS: [&str; 16] = [
    "name",
    "description",
    "owner",
    "target",
    "partition_by",
    "pattern",
    "inputs",
    "lookups",
    "key",
    "latest",
    "range",
    "grain",
    "parameters",
    "sql",
    "audit",
    "schedule",
];

/// Adds the names of the pipeline's parameters to `declared`.
pub(super) fn read(
    node: &Node,
    given: &[(String, String)],
    declared: &mut BTreeSet<String>,
) -> Result<Pipeline, Fault> {
    let fields = Fields::of(node, "a pipeline", &KEYS)?;
    let name = values::name(fields.require("name", "what commands call it")?)?;
    let target_node = fields.require("target", "the table to write")?;
    let target = values::table(target_node)?;
    if target.namespace == "magic" {
        let message = format!("a pipeline cannot write {target}");
        return Err(fault(
            target_node,
            message,
            "`magic` is the model's; choose another namespace",
        ));
    }
    let pattern = fields.require("pattern", "append, merge, keys, range or full")?;
    let pattern = values::choice(pattern, &Pattern::ALL, Pattern::name)?;
    check_fields(&fields, pattern)?;

    let parameters = Parameters::read(fields.get("parameters"), given)?;
    declared.extend(parameters.names());
    let sql_node = fields.require("sql", "the query whose answer the target holds")?;
    let sql = parameters.query(sql_node)?;
    let audit = fields.read("audit", |node| parameters.query(node))?;

    let tables = tree::tables(&sql);
    if let Some(magic) = tables.iter().find(|table| table.namespace == "magic") {
        let help = "name the Iceberg table, as namespace.table";
        return Err(fault(sql_node, format!("a pipeline cannot read {magic}"), help));
    }
    let lookups = fields.read("lookups", |node| values::each(node, |n| one_of(n, &tables)))?;
    let sources = &tables - &lookups.into_iter().flatten().collect();
    let key = fields.read("key", |node| values::each(node, values::column))?.unwrap_or_default();
    let range = fields.read("range", values::column)?;
    let context = Context { pattern, sources: &sources, key: &key, range: range.as_ref() };
    let inputs = context.inputs(fields.get("inputs"))?;

    let partition_by =
        fields.read("partition_by", |n| values::each(n, values::parsed::<PartitionBy>))?;
    let latest = fields.read("latest", |node| values::each(node, values::column))?;
    let grain = fields.read("grain", |node| values::choice(node, Grain::ALL, Grain::name))?;
    let mut pipeline = Pipeline {
        name,
        target,
        pattern,
        schedule: fields.read("schedule", values::parsed)?.unwrap_or_default(),
        partition_by: partition_by.into_iter().flatten().collect(),
        sql,
        sources,
        inputs,
        key,
        latest: latest.unwrap_or_default(),
        range,
        grain: grain.unwrap_or(Grain::Day),
        audit,
        fingerprint: String::new(),
        place: sql_node.place.clone(),
    };
    suitability::check(&pipeline)?;
    let by_default = Parameters::read(fields.get("parameters"), &[])?.query(sql_node)?;
    pipeline.fingerprint = fingerprint(&pipeline, by_default);
    Ok(pipeline)
}

/// A key that the pattern would ignore is a misunderstanding.
fn check_fields(fields: &Fields<'_>, pattern: Pattern) -> Result<(), Fault> {
    let key = ("key", "the target's columns that rows are replaced by");
    let (required, unused): (&[_], &[_]) = match pattern {
        Pattern::Append => (&[], &["key", "latest"]),
        Pattern::Merge => (&[key, ("latest", "the column whose greatest value wins a key")], &[]),
        Pattern::Keys => (&[key], &["latest"]),
        Pattern::Range => {
            (&[("range", "the target's column that rows are replaced by")], &["key", "latest"])
        }
        Pattern::Full => (&[], &["key", "latest", "inputs", "range", "grain"]),
    };
    for (name, meaning) in required {
        let node = fields.require(name, meaning)?;
        if values::items(node).is_empty() {
            return Err(fault(node, format!("`{name}` is empty"), format!("it is {meaning}")));
        }
    }
    if let Some((name, node)) = unused.iter().find_map(|name| Some((name, fields.get(name)?))) {
        let message = format!("the pattern {pattern} has no use for `{name}`");
        return Err(fault(node, message, "take it out, or choose another pattern"));
    }
    match (fields.get("grain"), fields.get("range")) {
        (Some(node), None) => Err(fault(node, "`grain` needs `range`", "name the time column")),
        _ => Ok(()),
    }
}

/// Layout, comments and the values given for one run make no difference.
fn fingerprint(pipeline: &Pipeline, query: Query) -> String {
    let sql = Statement { query, settings: Vec::new() };
    let mut parts = vec![sql.to_string(), pipeline.pattern.to_string()];
    parts.push(pipeline.partition_by.to_string());
    parts.push(pipeline.grain.name().to_owned());
    for columns in [&pipeline.key, &pipeline.latest] {
        parts.push(columns.len().to_string());
        parts.extend(columns.iter().map(|column| column.text.clone()));
    }
    parts.extend(pipeline.range.iter().map(|column| column.text.clone()));
    for input in &pipeline.inputs {
        parts.push(format!("{} {} {}", input.table, input.before, input.after));
        parts.extend(input.key.iter().map(Expr::to_string));
        parts.extend(input.range.iter().map(|column| column.text.clone()));
    }
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
