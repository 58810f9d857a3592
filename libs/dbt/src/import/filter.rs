//! The filters of metrics. A metric inside one becomes a dimension of its entity.

use noctua_model::{Restriction, Source};
use noctua_sql::{
    Error,
    ast::{Expr, ExprKind, GroupBy, Ident, Item, JoinKind, Query, Select},
    parse_expr,
};

use super::{
    Importer, claim,
    files::Section,
    manifest::{Filter, Metric},
    simple::Simple,
    yaml::Map,
};
use crate::{
    Result,
    joins::{Joins, Level},
    names::{Names, usual_unit},
    template,
    term::{Cut, Unit, last_part},
};

/// The SQL on a source's tables for a condition that [`Importer::conditions`] gave.
pub(super) fn on_tables<'m>(
    condition: &Expr,
    joins: &mut Joins<'m>,
    source: &'m Source,
    names: Names<'m>,
) -> Result<Expr> {
    let mut sql = condition.clone();
    sql.substitute(&mut |node| {
        let name = match &node.kind {
            ExprKind::Column { name, .. } => name,
            ExprKind::Path(parts) => &parts[0],
            _ => return Ok(None),
        };
        let term = names.term(&name.text, &[source])?;
        match (names.field(source, &term.path), &term.cut) {
            (None, _) | (_, Some(Cut::Period(_))) => {
                Err(Error::unsupported(format!("`{term}` in this filter")))
            }
            (Some(field), _) => Ok(Some(term.of(joins.field(&field, 0)))),
        }
    })?;
    Ok(sql)
}

impl Importer<'_> {
    /// The conditions of one of `metric`'s filters, on events of `sources`.
    pub(super) fn conditions(
        &mut self,
        filter: &Filter,
        sources: &[String],
        metric: &Metric,
    ) -> Result<Vec<Expr>> {
        let mut conditions = Vec::new();
        for text in filter.templates() {
            let mut condition = template::condition(text)?;
            if condition.find(|kind| kind.spans_rows() || kind.holds_query()).is_some() {
                let why = format!("the filter `{}` holds a subquery or an aggregate", text.trim());
                return Err(Error::invalid(why));
            }
            let preferred = metric.time_granularity.as_deref().and_then(Unit::named);
            condition.substitute(&mut |node| match &node.kind {
                ExprKind::Column { table: None, name } => {
                    self.spelt(&name.text, sources, preferred).map(Some)
                }
                ExprKind::Column { table: Some(by), name } => {
                    let entity = self.spelt(last_part(&by.text), sources, None)?;
                    let entity = entity.to_string().replace(['@', '"'], "");
                    let metric = self.manifest.metric(&name.text)?;
                    self.of_entity(metric, &by.text, &entity, &[]).map(Some)
                }
                kind if kind.is_name() => Err(Error::unsupported(format!("`{node}` in a filter"))),
                _ => Ok(None),
            })?;
            parse_expr(&condition.to_string())?;
            conditions.extend(condition.into_conjuncts());
        }
        Ok(conditions)
    }

    /// A name in full, and such that no column can be taken for it.
    fn spelt(&mut self, name: &str, sources: &[String], preferred: Option<Unit>) -> Result<Expr> {
        let (model, restriction) = (self.model(), Restriction::default());
        let names = Names { model: &model, restriction: &restriction };
        let sources: Vec<_> = sources.iter().filter_map(|name| model.source(name)).collect();
        let term = names.term(name, &sources)?;
        let term = names.cut(term, &sources, usual_unit(preferred, &sources))?;
        if term.cut.is_some() || term.path.contains("__") {
            return Ok(term.spelt_as(&term.path));
        }
        Ok(ExprKind::Path(vec![Ident::new(term.path)]).at(Default::default()))
    }

    /// The value of `metric` for an entity, which its sources reach as `by` and the filtered rows
    /// as `entity`. `filters` are those of the metrics that it is an input of.
    fn of_entity(
        &mut self,
        metric: &Metric,
        by: &str,
        entity: &str,
        filters: &[&Filter],
    ) -> Result<Expr> {
        let name = metric.words.name.to_lowercase();
        let refuse =
            |what| Error::invalid(format!("`{name}` is {what}, so a filter cannot hold it"));
        self.within(&format!("{name} by {by}"), |importer| {
            let filters = [filters, &[&metric.filter]].concat();
            let mut simple = match metric.kind.to_lowercase().as_str() {
                "simple" => importer.simple(metric)?,
                "cumulative" if matches!(metric.window(), (None, None)) => {
                    importer.accumulated(metric)?
                }
                "ratio" | "derived" => {
                    return metric.formula(|input| {
                        if input.offset_window.is_some() || input.offset_to_grain.is_some() {
                            return Err(refuse("offset"));
                        }
                        let filters = [&filters[..], &[&input.filter]].concat();
                        let input = importer.manifest.metric(&input.name)?;
                        importer.of_entity(input, by, entity, &filters)
                    });
                }
                _ => return Err(refuse("a window or a conversion")),
            };
            if simple.semi_additive.is_some() {
                return Err(refuse("semi-additive"));
            }
            filters.iter().try_for_each(|filter| importer.filter(&mut simple, filter, metric))?;
            let dimension = importer.dimension_of(&simple, &name, by)?;
            Ok(Expr::column(&format!("{entity}__{dimension}")))
        })
    }

    /// Writes a dimension source of `simple` for each value of `by`, and names its dimension.
    fn dimension_of(&mut self, simple: &Simple, name: &str, by: &str) -> Result<String> {
        let (model, restriction) = (self.model(), Restriction::default());
        let names = Names { model: &model, restriction: &restriction };
        let source = model.source(&simple.source).expect("a simple metric's source is written");
        let mut joins = Joins::new(source, Level::Tables);
        let mut spell = |sql: &Expr| on_tables(sql, &mut joins, source, names);
        let key = spell(&Expr::column(by))?;
        let filter = Expr::all(simple.conditions.iter().map(spell).collect::<Result<Vec<_>>>()?);
        let mut value = joins.own(&simple.aggregate.clone().into());
        if let Some(otherwise) = simple.if_null {
            value = Expr::form("COALESCE(a, b)", [value, parse_expr(&otherwise.to_string())?]);
        }
        let items = vec![Item::named(key, "entity_key"), Item::named(value, "metric_value")];
        let select = Select::of(items, joins.into_relation(JoinKind::Left));
        let query =
            Query::from(Select { filter, group_by: GroupBy::first(1), ..select }).to_string();

        let entity = last_part(by);
        let identity = format!("{entity}: {query}");
        if let Some(dimension) = self.state.derived.get(&identity) {
            return Ok(dimension.clone());
        }
        let words: Vec<_> = name.split('_').filter(|word| !word.is_empty()).collect();
        let taken = self.state.attributes.entry(entity.to_owned()).or_default();
        // With the entity's name before it, it must not be taken for a source's own member.
        let dimension = claim(taken, &format!("all_time_{}", words.join("_")));
        let source_name = claim(&mut self.state.source_names, &format!("{name}_by_{entity}"));
        let description = format!("The metric {name} of each {entity}, for filters from dbt.");
        let written = (Map::default().text("name", source_name).text("description", description))
            .text("sql", query)
            .text("entity", entity)
            .text("key", "entity_key")
            .text("assume_unique", true)
            .map("dimensions", Map::default().text(&dimension, "metric_value"));
        self.add_source(&simple.file, Section::DimensionSources, written);
        self.state.derived.insert(identity, dimension.clone());
        Ok(dimension)
    }
}
