//! Reads calendars. Each becomes a dimension source, whose entity is the day.

use noctua_sql::{Grain, Type};

use super::Reader;
use crate::{Definition, Entity, Rows, format, yaml::Node};

impl Reader {
    pub(super) fn calendar(&mut self, node: &Node) {
        let keys = self.keys(node, &format::CALENDAR);
        let name = keys.get("name").and_then(|name| self.name(name));
        let date = keys.get("date").and_then(|date| self.row_sql(date));
        let day = name.clone().zip(date).map(|(name, Definition { expr, place })| Entity {
            name,
            key: vec![Definition { expr: expr.cast(Type::Date), place }],
            assume_unique: false,
            valid_from: None,
            valid_to: None,
            partitions: Default::default(),
        });
        self.declared.entities.extend(name.clone());
        self.source(node, &keys, day.map(Rows::Entities));

        for (label, _) in self.pairs(keys.get("grains")) {
            let Some(grain) = self.member_name(label) else { continue };
            if Grain::named(&grain).is_some() || grain.starts_with("extract_") {
                let help = format!("give it a name of its own, such as `fiscal_{grain}`");
                self.fault(label, format!("`{grain}` is one of SQL's own grains"), Some(help));
            } else if let Some(grain) = self.declare("grain", grain, label, |all| &mut all.grains) {
                self.model.grains.extend(name.clone().map(|calendar| (grain, calendar)));
            }
        }
    }
}
