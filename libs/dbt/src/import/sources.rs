//! Semantic models. One is an event source for each time that its measures are aggregated by, and
//! a dimension source for each entity that tells its rows apart.

use noctua_sql::{Error, TableName, ast::Expr};

use super::{
    Importer, claim,
    files::Section,
    manifest::{Dimension, SemanticModel},
    sql,
    yaml::{Map, Node},
};
use crate::{Result, term::Unit};

/// An event source that is written.
#[derive(Clone)]
pub(super) struct EventSource {
    pub(super) name: String,
    pub(super) semantic_model: String,
    /// The dimension that is its time.
    pub(super) time: String,
    /// Its `known_as` and `entities`.
    pub(super) entities: Map,
    pub(super) dimensions: Map,
}

/// A dimension or an entity of a semantic model.
struct Member<'a> {
    name: String,
    value: Expr,
    yaml: Node,
    /// Nothing for an entity.
    dimension: Option<&'a Dimension>,
}

/// What all the sources of one semantic model share.
struct Table<'a> {
    name: String,
    model: &'a SemanticModel,
    table: TableName,
    members: Vec<Member<'a>>,
    /// The entities that tell its rows apart, whether or not it has a key for them.
    identities: Vec<String>,
}

impl<'a> Table<'a> {
    fn dimensions(&self) -> impl Iterator<Item = (&Member<'a>, &'a Dimension)> {
        self.members.iter().filter_map(|member| Some((member, member.dimension?)))
    }

    fn heading(&self, name: &str) -> Map {
        let named = Map::default().text("name", name).and(self.model.words.about());
        named.text("table", sql::table_text(&self.table))
    }
}

/// The `entities` and the `dimensions` among `members`.
fn maps<'m, 'a: 'm>(members: impl Iterator<Item = &'m Member<'a>>) -> (Map, Map) {
    members.fold(
        Default::default(),
        |(entities, dimensions), Member { name, yaml, dimension, .. }| match dimension {
            None => (entities.with(name, yaml.clone()), dimensions),
            Some(_) => (entities, dimensions.with(name, yaml.clone())),
        },
    )
}

impl<'a> Importer<'a> {
    pub(super) fn semantic_models(&mut self) {
        let mut tables = Vec::new();
        // Each keeps its own name, so those are all taken before any is made up.
        for model in &self.manifest.semantic_models {
            match self.table(model) {
                Ok(table) => tables.push(table),
                Err(why) => self.omit("semantic model", &model.words.name, &why),
            }
        }
        for table in &tables {
            let mut own_name = Some(table.name.clone());
            self.event_sources(table, &mut own_name);
            for key in &table.members {
                if key.dimension.is_none() && table.identities.contains(&key.name) {
                    self.dimension_source(table, key, &mut own_name);
                }
            }
            if own_name.is_some() {
                let why = "it has no measure with a time, and no entity that can be joined to";
                self.omit("semantic model", &table.name, &Error::invalid(why));
            } else {
                self.state.imported.semantic_models += 1;
            }
        }
    }

    fn table(&mut self, model: &'a SemanticModel) -> Result<Table<'a>> {
        let (name, table) = (sql::name(&model.words.name)?, sql::table(&model.node_relation)?);
        let entities = model.entities.iter().map(|it| (&it.words, it.expr.as_deref(), None));
        let dimensions =
            model.dimensions.iter().map(|it| (&it.words, it.expr.as_deref(), Some(it)));
        let mut members: Vec<Member<'a>> = Vec::new();
        for (words, expr, dimension) in entities.chain(dimensions) {
            let member = sql::member_name(&words.name).and_then(|name| {
                if members.iter().any(|member| member.name == name) {
                    return Err(Error::invalid("the semantic model has the name twice"));
                }
                let value = sql::row_value(expr, &words.name)?;
                let (value, yaml) = match dimension {
                    None => (value.clone(), words.about().text("key", value)),
                    Some(dimension) => {
                        let value = truncated(value, dimension)?;
                        (value.clone(), words.about_with_synonym().text("sql", value))
                    }
                };
                Ok(Member { name, value, yaml: yaml.shortened(), dimension })
            });
            let kind = if dimension.is_some() { "dimension" } else { "entity" };
            match member {
                Ok(member) => members.push(member),
                Err(why) => self.omit(kind, &format!("{name}.{}", words.name), &why),
            }
        }
        let unique = model.entities.iter().filter(|it| !it.kind.eq_ignore_ascii_case("foreign"));
        let mut identities = Vec::new();
        for entity in unique.map(|entity| &entity.words.name).chain(&model.primary_entity) {
            identities.extend(sql::member_name(entity).ok().filter(|it| !identities.contains(it)));
        }
        let name = claim(&mut self.state.source_names, &name);
        Ok(Table { name, model, table, members, identities })
    }

    /// The first source of a semantic model takes its name.
    fn source_name(&mut self, table: &Table<'_>, own: &mut Option<String>, by: &str) -> String {
        let wanted = format!("{}_by_{by}", table.name);
        own.take().unwrap_or_else(|| claim(&mut self.state.source_names, &wanted))
    }

    fn event_sources(&mut self, table: &Table<'a>, own_name: &mut Option<String>) {
        let model = table.model;
        let of_metrics = self.manifest.metrics.iter().filter_map(|metric| {
            let aggregation = metric.type_params.metric_aggregation_params.as_ref()?;
            aggregation
                .semantic_model
                .eq_ignore_ascii_case(&model.words.name)
                .then_some(aggregation)
        });
        let aggregations = model.measures.iter().map(|it| &it.aggregation).chain(of_metrics);
        let usual = model.defaults.agg_time_dimension.as_ref();
        let times = aggregations.filter_map(|it| it.agg_time_dimension.as_ref().or(usual));
        let mut times: Vec<_> =
            times.map(|time| (Some(time) != usual, time.to_lowercase())).collect();
        times.sort();
        times.dedup();
        for (_, time) in times {
            let Some((member, _)) = table.dimensions().find(|(it, _)| it.name == time) else {
                continue;
            };
            let name = self.source_name(table, own_name, &time);
            let (roles, dimensions) = maps(table.members.iter());
            let known_as = Map::default().with("known_as", Node::Names(table.identities.clone()));
            let entities = known_as.map("entities", roles);
            let source = table.heading(&name).text("time", &member.value).and(entities.clone());
            let source = source.map("dimensions", dimensions.clone());
            self.add_source(&table.name, Section::EventSources, source);
            let semantic_model = model.words.name.to_lowercase();
            let written = EventSource { name, semantic_model, time, entities, dimensions };
            self.state.event_sources.push(written);
        }
    }

    fn dimension_source(&mut self, table: &Table<'a>, key: &Member<'a>, own: &mut Option<String>) {
        let name = self.source_name(table, own, &key.name);
        let mut members = Vec::new();
        for member in table.members.iter().filter(|member| member.name != key.name) {
            let taken = self.state.attributes.entry(key.name.clone()).or_default();
            if taken.insert(member.name.clone()) {
                members.push(member);
            } else {
                let why = format!("`{}__{}` is an earlier semantic model's", key.name, member.name);
                let kind = if member.dimension.is_some() { "dimension" } else { "entity" };
                self.change(kind, &format!("{}.{}", table.name, member.name), why);
            }
        }
        let (entities, dimensions) = maps(members.into_iter());
        let others = table.identities.iter().filter(|other| **other != key.name).cloned().collect();
        let source = (table.heading(&name).text("entity", &key.name).text("key", &key.value))
            .and(self.joining(table))
            .with("known_as", Node::Names(others))
            .map("entities", entities)
            .map("dimensions", dimensions);
        self.add_source(&table.name, Section::DimensionSources, source);
    }

    /// What else than its key picks the row that an event joins.
    fn joining(&mut self, table: &Table<'a>) -> Map {
        let bound = |is_start: bool| {
            let (_, dimension) = table.dimensions().find(|(_, dimension)| {
                let validity = &dimension.type_params.validity_params;
                if is_start { validity.is_start } else { validity.is_end }
            })?;
            sql::row_value(dimension.expr.as_deref(), &dimension.words.name).ok()
        };
        let (mut from, mut to) = (bound(true), bound(false));
        let partitions = table.dimensions().filter(|(_, dimension)| dimension.is_partition);
        let partitions: Vec<_> = partitions.map(|(member, _)| member).collect();
        // dbt trusts a key, and so does this, unless MinervaSQL cannot join on all that goes with it.
        let mut is_trusted = partitions.is_empty();
        if let ([only], None, None) = (&partitions[..], &from, &to)
            && let Some(Unit::Whole(grain)) = Unit::of(&only.value)
        {
            let next = Expr::form("a + b", [only.value.clone(), Expr::interval(grain.step())]);
            (from, to, is_trusted) = (Some(only.value.clone()), Some(next), true);
            let why = format!(
                "MinervaSQL joins the `{0}` that is the event's metric_time; \
                 --metrics joins the event's own `{0}`, as dbt does",
                only.name,
            );
            self.change("semantic model", &table.name, why);
        } else if !is_trusted {
            let why =
                "only --metrics joins on its partitions; MinervaSQL needs its key to be unique";
            self.change("semantic model", &table.name, why);
        }
        let partitions =
            partitions.iter().fold(Map::default(), |map, it| map.text(&it.name, &it.value));
        (Map::default().maybe("assume_unique", is_trusted.then_some(true)))
            .maybe("valid_from", from)
            .maybe("valid_to", to)
            .map("partitions", partitions)
    }
}

/// dbt reads a time only to its stated granularity.
fn truncated(value: Expr, dimension: &Dimension) -> Result<Expr> {
    if !dimension.kind.eq_ignore_ascii_case("time") {
        return Ok(value);
    }
    let name = dimension.type_params.time_granularity.as_deref().unwrap_or("day");
    let unknown = || Error::invalid(format!("`{name}` is not a granularity"));
    Ok(Unit::named(name).ok_or_else(unknown)?.truncate(value))
}
