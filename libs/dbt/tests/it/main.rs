//! What an import writes and how a request is spelt. `integration-tests/dbt` checks the numbers.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod import;
mod requests;

use noctua_dbt::Imported;
use noctua_model::{Model, ModelFile};
use serde_json::{Value, json};

fn time(name: &str, grain: &str) -> Value {
    json!({"name": name, "type": "time", "type_params": {"time_granularity": grain}})
}

fn filter(template: &str) -> Value {
    json!({"where_filters": [{"where_sql_template": template}]})
}

fn simple(name: &str, measure: &str) -> Value {
    json!({"name": name, "type": "simple", "type_params": {"measure": {"name": measure}}})
}

fn derived(name: &str, expr: &str, inputs: Value) -> Value {
    json!({"name": name, "type": "derived", "type_params": {"expr": expr, "metrics": inputs}})
}

/// A library's loans, in the measures-based spec, with `more` metrics.
fn library(more: impl IntoIterator<Item = Value>) -> Value {
    let relation = |alias| json!({"alias": alias, "schema_name": "LIB", "database": "prod"});
    let metrics = [simple("fines", "fine"), simple("readers", "reader_count")];
    json!({
        "semantic_models": [{
            "name": "loans",
            "node_relation": relation("loans"),
            "defaults": {"agg_time_dimension": "lent_on"},
            "primary_entity": "loan",
            "entities": [{"name": "reader", "type": "foreign", "expr": "reader_id"}],
            "dimensions": [time("lent_on", "day"), {"name": "shelf", "type": "categorical"}],
            "measures": [
                {"name": "fine", "agg": "sum", "expr": null},
                {"name": "reader_count", "agg": "count_distinct", "expr": "reader_id"},
            ],
        }, {
            "name": "readers",
            "node_relation": relation("readers"),
            "entities": [{"name": "reader", "type": "primary", "expr": "id"}],
            "dimensions": [{"name": "town", "type": "categorical"}, time("born", "month")],
        }],
        "metrics": metrics.into_iter().chain(more).collect::<Vec<_>>(),
        "project_configuration": {"time_spine_table_configurations": [
            {"location": "\"prod\".\"lib\".\"days\"", "column_name": "d", "grain": "day"},
        ]},
    })
}

fn imported(manifest: &Value) -> Imported {
    noctua_dbt::import(&manifest.to_string()).unwrap()
}

/// The imported model, with a file of the user's `own`.
fn model(manifest: &Value, own: &str) -> Model {
    let mut files = imported(manifest).files;
    files.push(ModelFile { path: "model/own.yaml".into(), content: own.into() });
    let reading = noctua_model::read(&files);
    assert_eq!(reading.faults, []);
    reading.model
}
