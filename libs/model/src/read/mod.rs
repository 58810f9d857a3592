//! Reads model files into definitions.

mod calendar;
mod dataset;
mod metric;
mod origin;
mod policy;
mod source;
mod values;

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

use crate::{
    Fault, Model, Place, format, link,
    yaml::{self, Node, Value},
};

/// One YAML file of a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelFile {
    /// Its path within the project, as faults will name it.
    pub path: String,
    /// Its bytes.
    pub content: Vec<u8>,
}

/// The result of [`read`].
#[derive(Debug)]
pub struct Reading {
    /// What could be read. If there are faults, it is fit only for finding more of them.
    pub model: Model,
    /// Every fault that can be found without the tables, in the order of their places.
    pub faults: Vec<Fault>,
}

/// Reads a model. The order of `files` makes no difference.
pub fn read(files: &[ModelFile]) -> Reading {
    let mut files: Vec<_> = files.iter().collect();
    files.sort_by_key(|file| &file.path);

    let mut reader = Reader::default();
    reader.model.version = version(&files);
    for file in files {
        match yaml::parse(file) {
            Ok(documents) => documents.iter().for_each(|document| reader.document(document)),
            Err(fault) => {
                reader.faults.push(fault);
                reader.declared.incomplete = true;
            }
        }
    }
    let Reader { mut model, declared, mut faults } = reader;
    faults.extend(link::link(&mut model, &declared));
    faults.extend(policy::unknown_names(&model, &declared));
    faults.sort();
    faults.dedup();
    Reading { model, faults }
}

fn version(files: &[&ModelFile]) -> String {
    let mut hash = Sha256::new();
    for part in files.iter().flat_map(|file| [file.path.as_bytes(), &file.content]) {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Every name that was declared, even by a definition too faulty to keep. A reference to one of
/// these is not a second fault.
#[derive(Default)]
pub(crate) struct Declared {
    pub(crate) sources: HashMap<String, Place>,
    pub(crate) metrics: HashMap<String, Place>,
    pub(crate) grains: HashMap<String, Place>,
    pub(crate) datasets: HashMap<String, Place>,
    pub(crate) policies: HashMap<String, Place>,
    pub(crate) entities: HashSet<String>,
    /// Whether a whole file could not be read, so that any name may have been declared.
    pub(crate) incomplete: bool,
}

#[derive(Default)]
struct Reader {
    model: Model,
    declared: Declared,
    faults: Vec<Fault>,
}

impl Reader {
    fn document(&mut self, node: &Node) {
        if matches!(node.value, Value::Null) {
            return;
        }
        let keys = self.keys(node, &format::FILE);
        for source in self.list(keys.get("event_sources")) {
            self.event_source(source);
        }
        for source in self.list(keys.get("dimension_sources")) {
            self.dimension_source(source);
        }
        for metric in self.list(keys.get("metrics")) {
            self.metric(metric);
        }
        for calendar in self.list(keys.get("calendars")) {
            self.calendar(calendar);
        }
        for rollup in self.list(keys.get("rollups")) {
            self.dataset(rollup, &format::ROLLUP);
        }
        for dimension_set in self.list(keys.get("dimension_sets")) {
            self.dataset(dimension_set, &format::DIMENSION_SET);
        }
        for policy in self.list(keys.get("policies")) {
            self.policy(policy);
        }
    }

    /// Claims `name`, unless something of its kind has it already.
    fn declare(
        &mut self,
        noun: &str,
        name: String,
        node: &Node,
        names: fn(&mut Declared) -> &mut HashMap<String, Place>,
    ) -> Option<String> {
        let names = names(&mut self.declared);
        if let Some(first) = names.get(&name) {
            let help = format!("rename this one, or the one at {first}");
            self.fault(node, format!("there is already a {noun} called `{name}`"), Some(help));
            return None;
        }
        names.insert(name.clone(), node.place.clone());
        Some(name)
    }
}
