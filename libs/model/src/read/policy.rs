//! Reads policies.

use noctua_sql::did_you_mean;

use super::{Declared, Reader};
use crate::{Fault, Model, Place, Policy, format, yaml::Node};

impl Reader {
    pub(super) fn policy(&mut self, node: &Node) {
        let keys = self.keys(node, &format::POLICY);
        let name = keys.get("name").and_then(|node| {
            let name = self.name(node)?;
            self.declare("policy", name, node, |declared| &mut declared.policies)
        });
        let (when, unless) = (self.claims(keys.get("when")), self.claims(keys.get("unless")));
        let mut rows = Vec::new();
        for (source, condition) in self.pairs(keys.get("rows")) {
            rows.extend(self.name(source).zip(self.row_sql(condition)));
        }
        let (mut metrics, mut members) = (Vec::new(), Vec::new());
        if let Some(hide) = keys.get("hide").map(|hide| self.keys(hide, &format::HIDE)) {
            metrics.extend(self.names(hide.get("metrics")).into_iter().map(|(n, at)| (n.text, at)));
            for (source, names) in self.pairs(hide.get("dimensions")) {
                let Some(source) = self.name(source) else { continue };
                let names = self.names(Some(names)).into_iter();
                members.extend(names.map(|(name, place)| (source.clone(), name.text, place)));
            }
        }
        if let Some(name) = name {
            self.model.policies.push(Policy { name, when, unless, rows, metrics, members });
        }
    }

    fn claims(&mut self, node: Option<&Node>) -> Vec<(String, Vec<String>)> {
        let mut claims = Vec::new();
        for (claim, values) in self.pairs(node) {
            let (name, wanted) =
                (self.text(claim).map(str::to_lowercase), self.texts(Some(values)));
            if wanted.is_empty() {
                self.fault(values, "a claim needs a value, or a list of them".into(), None);
            }
            claims.extend(name.map(|name| (name, wanted)));
        }
        claims
    }
}

/// A slip in a policy would leave open what it was meant to close.
pub(super) fn unknown_names(model: &Model, declared: &Declared) -> Vec<Fault> {
    let mut faults = Vec::new();
    for policy in model.policies.iter().filter(|_| !declared.incomplete) {
        let mut check = |noun: &str, name: &str, place: &Place, known: Vec<&String>| {
            if !known.iter().any(|known| *known == name) {
                let message = format!("unknown {noun} `{name}` in policy `{}`", policy.name);
                let help = did_you_mean(name, known.into_iter().map(String::as_str));
                faults.push(place.fault(message, help));
            }
        };
        for (source, condition) in &policy.rows {
            check("source", source, &condition.place, declared.sources.keys().collect());
        }
        for (metric, place) in &policy.metrics {
            check("metric", metric, place, declared.metrics.keys().collect());
        }
        for (source, member, place) in &policy.members {
            check("source", source, place, declared.sources.keys().collect());
            if let Some(source) = model.source(source) {
                let own = source.dimensions.keys().chain(source.roles.keys());
                check("dimension", member, place, own.collect());
            }
        }
    }
    faults
}
