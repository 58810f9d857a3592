//! Reads pipeline files, finding every fault that can be found without the tables.

mod inputs;
mod parameters;
mod pipeline;
mod suitability;
mod values;

use std::collections::BTreeSet;

use noctua_model::yaml::{self, Node, Value};
use noctua_model::{Fault, ModelFile};

use self::values::Fields;
use super::{Pipeline, Pipelines};

/// Why pipelines could not be read.
#[derive(Debug)]
pub enum Unreadable {
    /// The files are at fault, in these places.
    Faults(Vec<Fault>),
    /// A value was given for a parameter that no pipeline has.
    Parameter(noctua_sql::Error),
}

/// Reads a project's pipelines. `values` take the place of the defaults of parameters.
/// The thread needs [`noctua_sql::STACK_BYTES`] of stack.
pub fn read(files: &[ModelFile], values: &[(String, String)]) -> Result<Pipelines, Unreadable> {
    let (mut pipelines, mut faults) = (Vec::<Pipeline>::new(), Vec::new());
    let mut parameters = BTreeSet::new();
    for file in files {
        let documents = yaml::parse(file).map_err(|fault| faults.push(fault)).unwrap_or_default();
        for document in &documents {
            let nodes = listed(document).map_err(|fault| faults.push(fault)).unwrap_or_default();
            for node in nodes {
                match pipeline::read(node, values, &mut parameters) {
                    Ok(pipeline) if pipelines.iter().any(|first| first.name == pipeline.name) => {
                        let message =
                            format!("there is already a pipeline called `{}`", pipeline.name);
                        faults.push(node.place.fault(message, Some("rename one of them".into())));
                    }
                    Ok(pipeline) => pipelines.push(pipeline),
                    Err(fault) => faults.push(fault),
                }
            }
        }
    }
    if !faults.is_empty() {
        return Err(Unreadable::Faults(faults));
    }
    if let Some((name, _)) = values.iter().find(|(n, _)| !parameters.contains(&n.to_lowercase())) {
        let error = noctua_sql::Error::unknown("parameter", name, parameters.iter().map(|p| &**p));
        return Err(Unreadable::Parameter(error.or_help("declare it under `parameters`")));
    }
    Pipelines::order(pipelines).map_err(|fault| Unreadable::Faults(vec![fault]))
}

fn listed(document: &Node) -> Result<&[Node], Fault> {
    if matches!(document.value, Value::Null) {
        return Ok(&[]);
    }
    match Fields::of(document, "a pipeline file", &["pipelines"])?.get("pipelines") {
        Some(Node { value: Value::List(nodes), .. }) => Ok(nodes),
        Some(node) => Err(values::fault(node, "expected a list", "start each with `- name: ...`")),
        None => Ok(&[]),
    }
}
