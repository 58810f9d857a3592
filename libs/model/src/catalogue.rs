//! What a model offers to those who query it.

use std::collections::BTreeMap;

use crate::{About, Member, Model, Restriction};

/// The metrics and dimensions of `magic.all`, each list ordered by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Catalogue {
    /// Every metric.
    pub metrics: Vec<MetricEntry>,
    /// Every dimension that an event source reaches.
    pub dimensions: Vec<DimensionEntry>,
}

/// A metric in the [`Catalogue`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetricEntry {
    /// The name inside `AGG`.
    pub name: String,
    /// Its definition.
    pub sql: String,
    /// What it means.
    pub description: Option<String>,
    /// Whom to ask.
    pub owner: Option<String>,
    /// The event sources that it reads.
    pub event_sources: Vec<String>,
    /// Other names that people have for it.
    pub synonyms: Vec<String>,
}

/// A dimension in the [`Catalogue`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DimensionEntry {
    /// The full name, as in `origin__name`.
    pub name: String,
    /// What it means.
    pub description: Option<String>,
    /// Whom to ask.
    pub owner: Option<String>,
    /// The event sources that reach it by this name.
    pub event_sources: Vec<String>,
    /// Other names that people have for it.
    pub synonyms: Vec<String>,
}

impl Model {
    /// Lists the metrics and dimensions. One with no owner of its own has its source's.
    pub fn catalogue(&self) -> Catalogue {
        self.catalogue_for(&Restriction::default())
    }

    /// The [catalogue](Self::catalogue), without what is hidden.
    pub fn catalogue_for(&self, restriction: &Restriction) -> Catalogue {
        let mut metrics: Vec<_> = (self.metrics())
            .filter(|metric| !restriction.hides_metric(&metric.name))
            .map(|metric| {
                let source = metric.source.as_deref().and_then(|name| self.source(name));
                MetricEntry {
                    name: metric.name.clone(),
                    sql: metric.sql.clone(),
                    description: metric.about.description.clone(),
                    owner: metric.about.owner.clone().or_else(|| source?.about.owner.clone()),
                    event_sources: metric.event_sources.clone(),
                    synonyms: metric.about.synonyms.clone(),
                }
            })
            .collect();
        metrics.sort_by(|a, b| a.name.cmp(&b.name));

        let mut dimensions = BTreeMap::new();
        for source in self.event_sources() {
            for field in self.fields(source).into_iter().filter(|it| !restriction.hides(source, it))
            {
                let entry = dimensions.entry(field.name()).or_insert_with_key(|name| {
                    let holder = field.hops.last().map_or(source, |hop| hop.source);
                    let About { description, owner, synonyms } = about(field.member, &holder.about);
                    let name = name.clone();
                    DimensionEntry { name, description, owner, event_sources: Vec::new(), synonyms }
                });
                entry.event_sources.push(source.name.clone());
            }
        }
        Catalogue { metrics, dimensions: dimensions.into_values().collect() }
    }
}

fn about(member: Member<'_>, source: &About) -> About {
    let own = match member {
        Member::Dimension(dimension) => &dimension.about,
        Member::Role(role) => &role.about,
        Member::Time(_) | Member::Key(_) | Member::Validity(_) => return About::default(),
    };
    About { owner: own.owner.clone().or(source.owner.clone()), ..own.clone() }
}
