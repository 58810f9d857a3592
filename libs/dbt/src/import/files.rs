//! The files that an import writes, and how a later one knows that they are still its own.

use indexmap::IndexMap;
use noctua_model::ModelFile;
use sha2::{Digest, Sha256};

use super::yaml::Map;

const HEADER: &str = "# Written by `noctua import dbt`, which replaces this file until it is edited.\n\
                      # Checksum: ";

/// Where a model file came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// An import wrote it, and nobody has changed it.
    Imported,
    /// An import wrote it, and it was changed since.
    Edited,
    /// It is the user's own.
    Written,
}

impl Provenance {
    /// Reads the file's header. Git may change its line endings, which is no edit.
    pub fn of(file: &ModelFile) -> Self {
        let text = String::from_utf8_lossy(&file.content).replace("\r\n", "\n");
        match text.strip_prefix(HEADER).and_then(|rest| rest.split_once('\n')) {
            Some((stated, body)) if stated == checksum(&file.path, body) => Self::Imported,
            Some(_) => Self::Edited,
            None => Self::Written,
        }
    }
}

/// The path counts, since to copy or move a file is to make it one's own.
fn checksum(path: &str, body: &str) -> String {
    let hash = Sha256::new().chain_update(path).chain_update(body).finalize();
    hash[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A top-level key of a model file, in the order that they are written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    EventSources,
    DimensionSources,
    Calendars,
    Metrics,
}

/// The model so far: for each file, its definitions.
#[derive(Clone, Default)]
pub(super) struct Draft(IndexMap<String, Vec<(Section, Map)>>);

impl Draft {
    pub(super) fn add(&mut self, file: &str, section: Section, definition: Map) {
        self.0.entry(file.to_owned()).or_default().push((section, definition));
    }

    /// The files, with their sections up to and including `last`.
    pub(super) fn files(&self, last: Section) -> Vec<ModelFile> {
        let sections = [
            (Section::EventSources, "event_sources"),
            (Section::DimensionSources, "dimension_sources"),
            (Section::Calendars, "calendars"),
            (Section::Metrics, "metrics"),
        ];
        let file = |(name, definitions): (&String, &Vec<(Section, Map)>)| {
            let mut body = String::new();
            for (section, key) in sections.into_iter().filter(|(section, _)| *section <= last) {
                let mut own = definitions.iter().filter(|(it, _)| *it == section).peekable();
                if own.peek().is_some() {
                    body.extend(["\n", key, ":\n"]);
                }
                own.for_each(|(_, definition)| definition.write_item(&mut body));
            }
            let path = format!("model/dbt_{name}.yaml");
            let content = format!("{HEADER}{}\n{body}", checksum(&path, &body)).into_bytes();
            ModelFile { path, content }
        };
        self.0.iter().map(file).collect()
    }
}
