//! A semantic manifest, as model files.

mod conversion;
mod files;
mod filter;
mod manifest;
mod metrics;
mod simple;
mod sources;
mod spines;
mod sql;
mod yaml;

use std::{
    collections::{HashMap, HashSet},
    fmt,
    rc::Rc,
};

use noctua_model::{Model, ModelFile};
use noctua_sql::Error;

pub use self::files::Provenance;
use self::{
    files::{Draft, Section},
    manifest::{Manifest, Words},
    simple::Simple,
    sources::EventSource,
    yaml::Map,
};
use crate::Result;

/// What a manifest becomes.
#[derive(Debug, Default)]
pub struct Imported {
    /// The model, which has no fault that can be found without its tables.
    pub files: Vec<ModelFile>,
    /// How many of the manifest's metrics it has.
    pub metrics: usize,
    /// How many of the manifest's semantic models it has.
    pub semantic_models: usize,
    /// Each thing in the manifest that the model lacks.
    pub omitted: Vec<Note>,
    /// Each thing that the model has with another meaning.
    pub changed: Vec<Note>,
}

/// One thing in a manifest, and what became of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// Its kind, such as `metric`.
    pub kind: &'static str,
    /// Its name. That of a semantic model's part is `model.part`.
    pub name: String,
    /// The cause.
    pub why: String,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.kind, self.name, self.why)
    }
}

/// Turns the text of a `semantic_manifest.json` into a model. A part that cannot be carried over
/// is noted, and is no error.
pub fn import(json: &str) -> Result<Imported> {
    let manifest = Manifest::parse(json)?;
    let mut importer = Importer { manifest: &manifest, state: State::default() };
    importer.time_spines();
    importer.semantic_models();
    importer.metrics();
    for query in &manifest.saved_queries {
        let why = "a model holds no queries; give its metrics and groups to `noctua query`";
        importer.omit("saved query", &query.name, &Error::invalid(why));
    }
    let State { draft, mut imported, .. } = importer.state;
    if imported.semantic_models == 0 {
        let why = imported.omitted.first().map_or("it has none".into(), Note::to_string);
        return Err(Error::invalid(format!("no semantic model can be carried over: {why}")));
    }
    imported.files = draft.files(Section::Metrics);
    match noctua_model::read(&imported.files).faults.first() {
        Some(fault) => Err(Error::invalid(format!("it makes no valid model: {fault}"))),
        None => Ok(imported),
    }
}

struct Importer<'a> {
    manifest: &'a Manifest,
    state: State,
}

#[derive(Default)]
struct State {
    imported: Imported,
    draft: Draft,
    /// The draft's sources as a model, unless one was added since.
    model: Option<Rc<Model>>,
    source_names: HashSet<String>,
    metric_names: HashSet<String>,
    event_sources: Vec<EventSource>,
    /// For each entity, the names that its dimension sources have taken.
    attributes: HashMap<String, HashSet<String>>,
    /// The name given to each source or dimension that was made from a query, by that query.
    derived: HashMap<String, String>,
    /// Each simple metric that is written, so that a metric that needs the same can use it.
    simples: Vec<(Simple, String)>,
    /// For each of the manifest's metrics that was tried, its event sources if it is written.
    written: HashMap<String, Option<Vec<String>>>,
    /// The metrics that are being worked out, outermost first.
    open: Vec<String>,
}

impl Importer<'_> {
    fn add_source(&mut self, file: &str, section: Section, source: Map) {
        self.state.draft.add(file, section, source);
        self.state.model = None;
    }

    fn model(&mut self) -> Rc<Model> {
        let State { model, draft, .. } = &mut self.state;
        let read = || Rc::new(noctua_model::read(&draft.files(Section::Calendars)).model);
        Rc::clone(model.get_or_insert_with(read))
    }

    fn omit(&mut self, kind: &'static str, name: &str, why: &Error) {
        let note = Note { kind, name: name.to_owned(), why: why.message.clone() };
        self.state.imported.omitted.push(note);
    }

    fn change(&mut self, kind: &'static str, name: &str, why: impl Into<String>) {
        let note = Note { kind, name: name.to_owned(), why: why.into() };
        if !self.state.imported.changed.contains(&note) {
            self.state.imported.changed.push(note);
        }
    }
}

/// Takes `wanted`, or else the same with the first number that makes it free.
fn claim(taken: &mut HashSet<String>, wanted: &str) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while name == "all" || !taken.insert(name.clone()) {
        number += 1;
        name = format!("{wanted}_{number}");
    }
    name
}

impl Words {
    /// Its `description` and `owner`.
    fn about(&self) -> Map {
        let texts = [&self.description, &self.label].into_iter().flatten().map(|text| text.trim());
        let description = texts.into_iter().find(|text| !text.is_empty() && *text != self.name);
        let owner = self.config.meta["owner"].as_str().filter(|owner| !owner.trim().is_empty());
        Map::default().maybe("description", description).maybe("owner", owner)
    }

    /// The same, and its label as a synonym if that says more than the name.
    fn about_with_synonym(&self) -> Map {
        let is_new = |label: &&str| {
            !label.is_empty() && !label.replace(' ', "_").eq_ignore_ascii_case(&self.name)
        };
        self.about().maybe("synonyms", self.label.as_deref().map(str::trim).filter(is_new))
    }
}
