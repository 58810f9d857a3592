//! Ties definitions to the names that they use: roles to entities, and metrics to each other.

use std::collections::HashMap;

use noctua_sql::{ast::ExprKind, did_you_mean};

use crate::{Dataset, Fault, Metric, Model, Source, read::Declared};

/// The longest chain of metrics, each defined by way of the next.
const MAX_METRIC_CHAIN: usize = 64;

/// Completes `model`, and drops each metric that cannot be worked out.
pub(crate) fn link(model: &mut Model, declared: &Declared) -> Vec<Fault> {
    for (index, source) in model.sources.values().enumerate() {
        if let Some(entity) = source.entity() {
            model.entities.entry(entity.name.clone()).or_default().push(index);
        }
    }
    let mut linker = Linker { model, declared, faults: Vec::new(), linked: HashMap::new() };
    linker.check_roles();
    model.sources().for_each(|source| linker.check_siblings(source));
    for metric in model.metrics() {
        linker.metric(metric, &mut Vec::new());
    }
    model.datasets().for_each(|dataset| linker.check_dataset(dataset));
    let Linker { faults, mut linked, .. } = linker;
    for (index, dataset) in model.datasets.values().enumerate() {
        model.datasets_by_source.entry(dataset.source.clone()).or_default().push(index);
    }
    model.metrics.retain(|name, metric| {
        let linked = linked.remove(name).flatten();
        linked.map(|linked| metric.event_sources = linked.event_sources).is_some()
    });
    faults
}

#[derive(Clone)]
struct Linked {
    event_sources: Vec<String>,
    chain: usize,
}

struct Linker<'m> {
    model: &'m Model,
    declared: &'m Declared,
    faults: Vec<Fault>,
    /// Each metric that has been visited, with nothing if it is faulty.
    linked: HashMap<String, Option<Linked>>,
}

impl<'m> Linker<'m> {
    fn check_roles(&mut self) {
        let roles = || self.model.sources().flat_map(|source| source.roles.values());
        let mut players: HashMap<&str, usize> = HashMap::new();
        roles().for_each(|role| *players.entry(&role.entity).or_default() += 1);
        for role in roles() {
            let entity = role.entity.as_str();
            // A role needs no dimension source to be grouped by. But naming an entity that
            // nothing else names has no effect, so it must be a slip.
            let known = self.declared.entities.contains(entity) || self.declared.incomplete;
            if !known && entity != role.name && players[entity] == 1 {
                let help = did_you_mean(entity, self.declared.entities.iter().map(String::as_str));
                self.faults.push(role.place.fault(format!("unknown entity `{entity}`"), help));
            }
            for source in self.model.describing(entity) {
                let wanted = source.entity().map_or(0, |entity| entity.key.len());
                if wanted != role.key.len() {
                    let message = format!(
                        "the key of `{}` has {} part(s), and that of `{}` has {wanted}",
                        role.name,
                        role.key.len(),
                        source.name,
                    );
                    let help = "list the same parts, in the same order".to_owned();
                    self.faults.push(role.place.fault(message, Some(help)));
                }
            }
        }
    }

    /// Several sources may describe one entity, but a name must lead to just one of them.
    fn check_siblings(&mut self, source: &Source) {
        let Some(entity) = source.entity() else { return };
        let earlier = self.model.describing(&entity.name).take_while(|s| s.name != source.name);
        for sibling in earlier {
            let dimensions = source.dimensions.values().map(|d| (&d.name, &d.definition.place));
            let roles = source.roles.values().map(|role| (&role.name, &role.place));
            for (name, place) in dimensions.chain(roles) {
                if sibling.dimensions.contains_key(name) || sibling.roles.contains_key(name) {
                    let message = format!(
                        "the path `{}__{name}` is ambiguous: `{}` and `{}` both have it",
                        entity.name, sibling.name, source.name,
                    );
                    self.faults.push(place.fault(message, Some("rename one of them".into())));
                }
            }
        }
    }

    fn check_dataset(&mut self, dataset: &Dataset) {
        let Self { model, declared, .. } = *self;
        let unknown = |noun, name: &str, known: &HashMap<String, _>| {
            let message = format!("unknown {noun} `{name}` in dataset `{}`", dataset.name);
            let help = did_you_mean(name, known.keys().map(String::as_str));
            (!known.contains_key(name) && !declared.incomplete).then_some((message, help))
        };
        let source = dataset.source.as_str();
        let fault = match model.source(source).map(Source::entity) {
            None => unknown("source", source, &declared.sources),
            Some(None) => None,
            Some(Some(_)) => Some((format!("`{source}` is not an event source"), None)),
        };
        if let Some((message, help)) = fault {
            return self.faults.push(dataset.place.fault(message, help));
        }
        for listed in &dataset.metrics {
            let ExprKind::Metric(name) = &listed.expr.kind else { continue };
            let fault = match self.linked.get(&name.text) {
                None => unknown("metric", &name.text, &declared.metrics),
                Some(Some(metric)) if !metric.event_sources.contains(&dataset.source) => Some((
                    format!("metric `{}` reads nothing of `{source}`", name.text),
                    Some(format!(
                        "list it in a rollup of `{}`",
                        metric.event_sources.join("` or `")
                    )),
                )),
                Some(_) => None,
            };
            self.faults.extend(fault.map(|(message, help)| listed.place.fault(message, help)));
        }
    }

    fn metric(&mut self, metric: &'m Metric, users: &mut Vec<&'m str>) -> Option<Linked> {
        if let Some(linked) = self.linked.get(&metric.name) {
            return linked.clone();
        }
        if let Some(start) = users.iter().position(|user| *user == metric.name) {
            let cycle = users[start..].join(" -> ");
            let message = format!("metrics are defined in a cycle: {cycle} -> {}", metric.name);
            return self.refuse(
                metric,
                message,
                Some("define one of them without the others".into()),
            );
        }
        let linked = if users.len() < MAX_METRIC_CHAIN {
            users.push(&metric.name);
            let linked = self.parts(metric, users);
            users.pop();
            linked
        } else {
            Some(Linked { event_sources: Vec::new(), chain: usize::MAX })
        };
        let linked = match linked {
            Some(linked) if linked.chain > MAX_METRIC_CHAIN => {
                let message =
                    format!("metrics are derived more than {MAX_METRIC_CHAIN} levels deep");
                self.refuse(metric, message, None)
            }
            linked => linked,
        };
        self.linked.insert(metric.name.clone(), linked.clone());
        linked
    }

    /// Visits every part, even after a faulty one, so that each fault is reported.
    fn parts(&mut self, metric: &'m Metric, users: &mut Vec<&'m str>) -> Option<Linked> {
        let expr = &metric.definition.expr;
        let mut parts = Vec::new();
        if let Some(source) = &metric.source {
            parts.push(self.own_source(metric, source));
        }
        for node in expr.nodes() {
            let ExprKind::Metric(name) = &node.kind else { continue };
            parts.push(match self.model.metric(&name.text) {
                Some(part) => self.metric(part, users),
                None => self.unknown(metric, "metric", &name.text, &self.declared.metrics),
            });
        }
        let mut whole = Linked { event_sources: Vec::new(), chain: 0 };
        for part in parts {
            let part = part?;
            whole.chain = whole.chain.max(part.chain + 1);
            whole.event_sources.extend(part.event_sources);
        }
        whole.event_sources.sort();
        whole.event_sources.dedup();
        Some(whole)
    }

    fn own_source(&mut self, metric: &Metric, name: &str) -> Option<Linked> {
        let Some(source) = self.model.source(name) else {
            return self.unknown(metric, "source", name, &self.declared.sources);
        };
        if source.entity().is_some() {
            let message = format!("`{name}` is a dimension source, and a metric needs events");
            let help = format!("declare an event source on {} too", source.origin);
            return self.refuse(metric, message, Some(help));
        }
        let reads = metric.definition.expr.find(|kind| matches!(kind, ExprKind::Aggregate(_)));
        Some(Linked {
            event_sources: reads.map(|_| name.to_owned()).into_iter().collect(),
            chain: 0,
        })
    }

    fn unknown<T>(
        &mut self,
        metric: &Metric,
        noun: &str,
        name: &str,
        declared: &HashMap<String, T>,
    ) -> Option<Linked> {
        if declared.contains_key(name) || self.declared.incomplete {
            return None;
        }
        let help = did_you_mean(name, declared.keys().map(String::as_str));
        self.refuse(metric, format!("unknown {noun} `{name}` in metric `{}`", metric.name), help)
    }

    fn refuse(&mut self, metric: &Metric, message: String, help: Option<String>) -> Option<Linked> {
        self.faults.push(metric.definition.place.fault(message, help));
        None
    }
}
