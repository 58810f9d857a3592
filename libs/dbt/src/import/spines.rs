//! Time spines. One with grains of its own is a calendar, and the others are dimension sources.

use noctua_sql::{Error, Grain};

use super::{
    Importer,
    files::Section,
    manifest::{Relation, SpineColumn, TimeSpine},
    sql,
    yaml::Map,
};
use crate::{Result, term::Unit};

const FILE: &str = "time_spines";

impl Importer<'_> {
    pub(super) fn time_spines(&mut self) {
        let configuration = &self.manifest.project_configuration;
        for spine in &configuration.time_spines {
            if let Err(why) = self.time_spine(spine) {
                self.omit("time spine", &spine.node_relation.alias, &why);
            }
        }
        // dbt lists a spine in the older way too, and prefers the newer.
        for old in &configuration.time_spine_table_configurations {
            let mut parts = old.location.rsplit('.').map(str::to_owned);
            let (alias, schema_name) = (parts.next(), parts.next());
            let spine = TimeSpine {
                node_relation: Relation {
                    alias: alias.unwrap_or_default(),
                    schema_name: schema_name.unwrap_or_default(),
                },
                primary_column: SpineColumn {
                    name: old.column_name.clone(),
                    time_granularity: old.grain.clone(),
                },
                custom_granularities: Vec::new(),
            };
            let is_taken = |unit: Unit| self.state.source_names.contains(&unit.spine_name());
            if !Unit::named(&old.grain).is_some_and(is_taken)
                && let Err(why) = self.time_spine(&spine)
            {
                self.omit("time spine", &old.location, &why);
            }
        }
    }

    fn time_spine(&mut self, spine: &TimeSpine) -> Result<()> {
        let SpineColumn { name: column, time_granularity } = &spine.primary_column;
        let unknown = || Error::invalid(format!("`{time_granularity}` is not a granularity"));
        let unit = Unit::named(time_granularity).ok_or_else(unknown)?;
        let (table, time) = (sql::table(&spine.node_relation)?, sql::row_value(None, column)?);
        let name = unit.spine_name();
        if !self.state.source_names.insert(name.clone()) {
            return Err(Error::invalid(format!("there is already one of each {}", unit.name())));
        }
        let mut grains = Map::default();
        for custom in &spine.custom_granularities {
            let grain = sql::member_name(&custom.name).and_then(|grain| {
                if unit != Unit::DAY {
                    return Err(Error::invalid("only a spine of days can have grains of its own"));
                } else if Grain::named(&grain).is_some() || grain.starts_with("extract_") {
                    return Err(Error::invalid("it is one of SQL's own grains"));
                }
                Ok((grain, sql::row_value(custom.column_name.as_deref(), &custom.name)?))
            });
            match grain {
                Ok((grain, period)) => grains = grains.text(&grain, period),
                Err(why) => self.omit("custom granularity", &custom.name, &why),
            }
        }
        let source = Map::default().text("name", &name).text("table", sql::table_text(&table));
        if grains == Map::default() {
            let source = source.text("entity", &name).text("key", unit.truncate(time));
            self.add_source(FILE, Section::DimensionSources, source);
        } else {
            self.add_source(
                FILE,
                Section::Calendars,
                source.text("date", time).map("grains", grains),
            );
        }
        Ok(())
    }
}
