//! Reads event sources and dimension sources.

use indexmap::IndexMap;
use noctua_sql::ast::{Expr, Literal};

use super::{Reader, values::Keys};
use crate::{
    About, Definition, Dimension, Entity, Role, Rows, Source, format,
    yaml::{Node, Value},
};

impl Reader {
    pub(super) fn event_source(&mut self, node: &Node) {
        let keys = self.keys(node, &format::EVENT_SOURCE);
        let time = keys.get("time").and_then(|time| self.row_sql(time));
        self.source(node, &keys, time.map(|time| Rows::Events { time }));
    }

    pub(super) fn dimension_source(&mut self, node: &Node) {
        let keys = self.keys(node, &format::DIMENSION_SOURCE);
        let name = keys.get("entity").and_then(|entity| self.name(entity));
        let key = keys.get("key").and_then(|key| self.key(key));
        let assume_unique = keys.get("assume_unique").and_then(|f| self.flag(f)).unwrap_or(false);
        self.declared.entities.extend(name.clone());
        let [valid_from, valid_to] =
            ["valid_from", "valid_to"].map(|key| self.row_sql(keys.get(key)?));
        let partitions = self.members(keys.get("partitions"), Self::dimension);
        let entity = name.zip(key).map(|(name, key)| Entity {
            name,
            key,
            assume_unique,
            valid_from,
            valid_to,
            partitions,
        });
        self.source(node, &keys, entity.map(Rows::Entities));
    }

    pub(super) fn source(&mut self, node: &Node, keys: &Keys<'_>, rows: Option<Rows>) {
        let name = keys.get("name").and_then(|node| self.source_name(node));
        let origin = self.origin(node, keys);
        let about = self.about(keys);
        let known_as =
            self.names(keys.get("known_as")).into_iter().map(|(it, _)| it.text).collect();
        let roles = self.members(keys.get("entities"), Self::role);
        let dimensions =
            self.members(keys.get("dimensions").or(keys.get("grains")), Self::dimension);
        self.check_clashes(&roles, &dimensions);
        if let (Some(name), Some((origin, place)), Some(rows)) = (name, origin, rows) {
            let source = Source {
                name: name.clone(),
                about,
                origin,
                place,
                rows,
                known_as,
                roles,
                dimensions,
            };
            self.model.sources.insert(name, source);
        }
    }

    fn source_name(&mut self, node: &Node) -> Option<String> {
        let name = self.name(node)?;
        if name == "all" {
            let help = "magic.all is the table of every source".to_owned();
            self.fault(node, "a source cannot be called `all`".into(), Some(help));
            return None;
        }
        self.declare("source", name, node, |declared| &mut declared.sources)
    }

    fn members<T>(
        &mut self,
        node: Option<&Node>,
        read: fn(&mut Self, &str, &Node, &Node) -> Option<T>,
    ) -> IndexMap<String, T> {
        let mut members = IndexMap::new();
        for (key, value) in self.pairs(node) {
            let Some(name) = self.member_name(key) else { continue };
            if members.contains_key(&name) {
                self.fault(key, format!("`{name}` is given twice in this source"), None);
            } else if let Some(member) = read(self, &name, key, value) {
                members.insert(name, member);
            }
        }
        members
    }

    fn role(&mut self, name: &str, label: &Node, value: &Node) -> Option<Role> {
        let (about, entity, key) = match value.value {
            Value::Map(_) => {
                let keys = self.keys(value, &format::ROLE);
                let entity = keys.get("entity").and_then(|entity| self.name(entity));
                (self.about(&keys), entity, keys.get("key")?)
            }
            Value::Null => (About::default(), None, label),
            _ => (About::default(), None, value),
        };
        let (name, place) = (name.to_owned(), label.place.clone());
        let entity = entity.unwrap_or_else(|| name.clone());
        Some(Role { name, about, place, entity, key: self.key(key)? })
    }

    fn dimension(&mut self, name: &str, label: &Node, value: &Node) -> Option<Dimension> {
        let (about, sql) = match value.value {
            Value::Map(_) => {
                let keys = self.keys(value, &format::DIMENSION);
                (self.about(&keys), keys.get("sql").unwrap_or(label))
            }
            Value::Null => (About::default(), label),
            _ => (About::default(), value),
        };
        // A dimension with faulty SQL keeps its name, so that what uses it is not blamed too.
        let unread = || Definition { expr: Expr::literal(Literal::Null), place: sql.place.clone() };
        let definition = self.row_sql(sql).unwrap_or_else(unread);
        Some(Dimension { name: name.to_owned(), about, definition })
    }

    /// A role's name stands for its key, so a dimension of that name must be the same thing.
    fn check_clashes(&mut self, roles: &IndexMap<String, Role>, all: &IndexMap<String, Dimension>) {
        for (name, role) in roles {
            if let (Some(dimension), [key]) = (all.get(name), role.key.as_slice())
                && dimension.definition.expr != key.expr
            {
                let message = format!("`{name}` is both a dimension and a role with another value");
                let help = "rename the dimension".to_owned();
                self.faults.push(dimension.definition.place.fault(message, Some(help)));
            }
        }
    }
}
