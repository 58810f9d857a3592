//! Policies, and what they come to for one caller.

use std::collections::{BTreeMap, BTreeSet};

use noctua_sql::ast::{Expr, ExprKind, Literal};

use crate::{Definition, Field, Metric, Model, Place, Source};

/// What some callers may not see.
#[derive(Debug)]
pub struct Policy {
    /// Its name, for faults.
    pub name: String,
    pub(crate) when: Vec<(String, Vec<String>)>,
    pub(crate) unless: Vec<(String, Vec<String>)>,
    /// Each source with the condition on its rows, in which `@claims.name` is a claim.
    pub(crate) rows: Vec<(String, Definition)>,
    pub(crate) metrics: Vec<(String, Place)>,
    /// Each with its source.
    pub(crate) members: Vec<(String, String, Place)>,
}

/// A caller, as policies know them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Viewer {
    /// What their credential says of them. Names are in lower case.
    pub claims: BTreeMap<String, Vec<String>>,
    /// Whether they may read ordinary tables even if a policy applies to them.
    pub passthrough: bool,
}

/// All that a caller's policies keep from them. Callers with equal ones get equal answers, and the
/// default keeps nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Restriction {
    applies: bool,
    closes_tables: bool,
    rows: BTreeMap<String, Vec<Expr>>,
    metrics: BTreeSet<String>,
    members: BTreeMap<String, BTreeSet<String>>,
    /// The sources from whose columns something hidden could be worked out.
    sealed: BTreeSet<String>,
}

impl Policy {
    /// Each source, the condition on its rows with NULL for every claim, and where that is written.
    pub fn conditions(&self) -> impl Iterator<Item = (&str, Expr, &Place)> {
        self.rows.iter().map(|(source, Definition { expr, place })| {
            let mut expr = expr.clone();
            expr.replace(&mut |node| claim_of(node).map(|_| Expr::literal(Literal::Null)));
            (source.as_str(), expr, place)
        })
    }

    fn applies_to(&self, viewer: &Viewer) -> bool {
        let holds = |(name, wanted): &(String, Vec<String>)| {
            viewer.values(name).iter().any(|value| wanted.contains(value))
        };
        self.when.iter().all(holds) && (self.unless.is_empty() || !self.unless.iter().all(holds))
    }
}

impl Viewer {
    fn values(&self, claim: &str) -> &[String] {
        self.claims.get(claim).map_or(&[], Vec::as_slice)
    }

    /// The condition with each claim as text. In an IN list a claim is all its values, and
    /// elsewhere it must have just one. Gives nothing if a claim is not as its place needs.
    fn fill_in(&self, condition: &mut Expr) -> Option<()> {
        if let Some(claim) = claim_of(condition) {
            let [only] = self.values(&claim) else { return None };
            *condition = Expr::text(only);
        } else if let ExprKind::InList { list, .. } = &mut condition.kind {
            for member in std::mem::take(list) {
                match claim_of(&member).map(|claim| self.values(&claim)) {
                    Some([]) => return None,
                    Some(values) => list.extend(values.iter().map(|value| Expr::text(value))),
                    None => list.push(member),
                }
            }
        }
        condition.children_mut().into_iter().try_for_each(|child| self.fill_in(child))
    }
}

/// The name in `@claims.name`.
fn claim_of(node: &Expr) -> Option<String> {
    let ExprKind::Path(parts) = &node.kind else { return None };
    let (_, name) = parts.split_first().filter(|(first, _)| first.text == "claims")?;
    Some(Vec::from_iter(name.iter().map(|part| part.text.to_lowercase())).join("."))
}

impl Model {
    /// Every policy.
    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.policies.iter()
    }

    /// What the policies that apply to `viewer` keep from them, all together.
    pub fn restriction(&self, viewer: &Viewer) -> Restriction {
        let mut kept = Restriction::default();
        for policy in self.policies().filter(|policy| policy.applies_to(viewer)) {
            (kept.applies, kept.closes_tables) = (true, !viewer.passthrough);
            for (source, Definition { expr, .. }) in &policy.rows {
                let mut condition = expr.clone();
                if viewer.fill_in(&mut condition).is_none() {
                    condition = Expr::literal(Literal::Boolean(false));
                }
                kept.rows.entry(source.clone()).or_default().push(condition);
            }
            for (name, _) in &policy.metrics {
                kept.sealed
                    .extend(self.metric(name).into_iter().flat_map(|it| it.event_sources.clone()));
                kept.metrics.insert(name.clone());
            }
            for (source, member, _) in &policy.members {
                kept.sealed.insert(source.clone());
                kept.members.entry(source.clone()).or_default().insert(member.clone());
            }
        }
        self.hide_derived(&mut kept.metrics);
        kept
    }

    /// A ratio and its denominator would give a hidden numerator away.
    fn hide_derived(&self, hidden: &mut BTreeSet<String>) {
        let mut known = 0;
        while known < hidden.len() {
            known = hidden.len();
            let is_hidden = |kind: &ExprKind| matches!(kind, ExprKind::Metric(name) if hidden.contains(&name.text));
            let uses_one = |metric: &&Metric| metric.definition.expr.find(is_hidden).is_some();
            let derived: Vec<_> =
                self.metrics().filter(uses_one).map(|it| it.name.clone()).collect();
            hidden.extend(derived);
        }
    }
}

impl Restriction {
    /// Whether any policy applies.
    pub fn applies(&self) -> bool {
        self.applies
    }

    /// Whether ordinary tables may not be read.
    pub fn closes_tables(&self) -> bool {
        self.closes_tables
    }

    /// The conditions that a source's rows must all pass.
    pub fn rows(&self, source: &Source) -> &[Expr] {
        self.rows.get(&source.name).map_or(&[], Vec::as_slice)
    }

    /// Whether the metric of this name is hidden.
    pub fn hides_metric(&self, name: &str) -> bool {
        self.metrics.contains(name)
    }

    /// Whether a field of `source` is hidden, or a role on the way to it.
    pub fn hides(&self, source: &Source, field: &Field<'_>) -> bool {
        let holders = [source].into_iter().chain(field.hops.iter().map(|hop| hop.source));
        let roles = field.hops.iter().map(|hop| hop.role.name.as_str());
        holders.zip(roles.chain([field.member.name()])).any(|(holder, name)| {
            self.members.get(&holder.name).is_some_and(|hidden| hidden.contains(name))
        })
    }

    /// Whether the columns of the source's table are hidden, which leaves its dimensions.
    pub fn hides_columns(&self, source: &Source) -> bool {
        self.sealed.contains(&source.name)
    }
}
