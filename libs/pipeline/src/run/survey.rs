//! How a target stands to its sources.

use std::collections::BTreeMap;

use noctua_lake::{Change, Error as LakeError, Lake, Lineage, Pin};
use noctua_sql::TableName;

use crate::{Recipe, Result};

/// The property of the lineage that holds [`Recipe::fingerprint`].
pub(super) const FINGERPRINT: &str = "fingerprint";

/// A target and its sources, pinned, and what lies between them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The target, if it exists.
    pub target: Option<Pin>,
    /// Each of [`Recipe::sources`].
    pub sources: Vec<Pin>,
    /// What is known of the target's rows.
    pub state: State,
    /// Whether a recipe with another fingerprint wrote the target last.
    pub redefined: bool,
    /// The [`properties`](crate::Plan::properties) of the last plan published.
    pub properties: BTreeMap<String, String>,
}

/// What is known of a target's rows.
#[derive(Debug)]
pub enum State {
    /// It has none, and no checkpoint.
    Unbuilt,
    /// Another writer has changed them.
    Foreign,
    /// What changed in the sources cannot be told, for this reason.
    Lost(String),
    /// They reflect the sources as they were before these changes, of which each has one.
    Behind(Vec<Change>),
}

impl Survey {
    pub(super) async fn take(lake: &Lake, recipe: &dyn Recipe) -> Result<Self> {
        // The target comes first: a checkpoint published after the sources were pinned would be
        // ahead of them, and look like a rollback.
        let target = match lake.pin(recipe.target()).await {
            Err(LakeError::NoSuchTable { .. }) => None,
            pinned => Some(pinned?),
        };
        let mut sources = Vec::new();
        for name in recipe.sources() {
            sources.push(lake.pin(&name).await?);
        }

        let (mut state, mut redefined, mut properties) = (State::Unbuilt, false, BTreeMap::new());
        if let Some(target) = &target {
            if let Some(lineage) = lake.lineage(target).await? {
                state = changes(lake, &sources, &lineage).await?;
                properties = lineage.properties;
                redefined = properties.remove(FINGERPRINT) != Some(recipe.fingerprint());
            } else if lake.counts(target).await?.rows > 0 {
                state = State::Foreign;
            }
        }
        Ok(Self { target, sources, state, redefined, properties })
    }

    /// Whether the checkpoint is at every source's snapshot, under the present definition.
    pub fn is_current(&self) -> bool {
        let unmoved = |change: &Change| change.since() == change.pin().position();
        !self.redefined && matches!(&self.state, State::Behind(all) if all.iter().all(unmoved))
    }
}

async fn changes(lake: &Lake, sources: &[Pin], lineage: &Lineage) -> Result<State> {
    let lost = |table: &TableName, how| Ok(State::Lost(format!("{table} is {how} a source")));
    let is_source = |table: &TableName| sources.iter().any(|source| source.name == *table);
    if let Some(input) = lineage.inputs.iter().find(|input| !is_source(&input.table)) {
        return lost(&input.table, "no longer");
    }
    let mut changes = Vec::new();
    for source in sources {
        let Some(input) = lineage.inputs.iter().find(|input| input.table == source.name) else {
            return lost(&source.name, "now");
        };
        match lake.changes_since(source, input).await {
            Err(broken @ LakeError::Broken { .. }) => return Ok(State::Lost(broken.to_string())),
            change => changes.push(change?),
        }
    }
    Ok(State::Behind(changes))
}
