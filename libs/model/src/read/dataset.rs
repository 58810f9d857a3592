//! Reads rollups and dimension sets.

use noctua_sql::{
    Grain, Span,
    ast::{ExprKind, Ident},
};

use super::Reader;
use crate::{
    Dataset, Definition,
    format::{self, Shape},
    yaml::Node,
};

/// The values of the `source` setting that are not a dataset's name.
const TIERS: [&str; 4] = ["auto", "live", "rollup", "dimension_set"];

impl Reader {
    pub(super) fn dataset(&mut self, node: &Node, shape: &Shape) {
        let faults = self.faults.len();
        let keys = self.keys(node, shape);
        let name = keys.get("name").and_then(|name| self.dataset_name(name));
        let source = keys.get("source").and_then(|source| self.name(source));
        let grain = keys.get("grain").and_then(|g| Grain::named(self.word(g, format::GRAINS)?));
        let zone = keys.get("time_zone").and_then(|zone| self.parsed(zone)).unwrap_or_default();
        let about = self.about(&keys);
        let mut listed = |key, kind: fn(Ident) -> ExprKind| {
            let define = |(name, place)| Definition { expr: kind(name).at(Span::default()), place };
            self.names(keys.get(key)).into_iter().map(define).collect()
        };
        let dimensions = listed("dimensions", |name| ExprKind::Column { table: None, name });
        let metrics = listed("metrics", ExprKind::Metric);
        if let (Some(name), Some(source), true) = (name, source, self.faults.len() == faults) {
            let place = node.place.clone();
            let dataset = Dataset { name, about, place, source, grain, zone, dimensions, metrics };
            self.model.datasets.insert(dataset.name.clone(), dataset);
        }
    }

    fn dataset_name(&mut self, node: &Node) -> Option<String> {
        let name = self.name(node)?;
        if TIERS.contains(&name.as_str()) {
            let help = format!("source = '{name}' has a meaning of its own");
            self.fault(node, format!("a dataset cannot be called `{name}`"), Some(help));
            return None;
        }
        self.declare("dataset", name, node, |declared| &mut declared.datasets)
    }
}
