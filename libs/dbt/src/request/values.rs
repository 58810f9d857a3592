//! A request with no metrics, which lists the values of its groups.

use noctua_model::{Field, Member, Origin, Source};
use noctua_sql::{
    Error,
    ast::{Expr, ExprKind, JoinKind, Select},
};

use super::{
    Ask, Speller,
    condition::Condition,
    events::Joined,
    rows::{column, key_items},
    spine::SPINE,
};
use crate::{
    Result,
    term::{METRIC_TIME, Term, Unit, last_part},
};

/// About how many ways there are to cut a time: its grains and its parts.
const CUTS_OF_A_TIME: usize = 11;

impl<'m> Speller<'m> {
    /// The source to start from, unless only `metric_time` is named. As in dbt, it has one of the
    /// names itself, needs the fewest joins for the rest, and is the narrowest of those that do.
    pub(super) fn holder(&self, groups: &[String], filters: &[Expr]) -> Result<Option<&'m Source>> {
        if groups.is_empty() {
            return Err(Error::invalid("the request asks for nothing")
                .help("name some metrics, or something to group by"));
        }
        let filtered = filters.iter().flat_map(Expr::nodes).filter_map(|node| match &node.kind {
            ExprKind::Column { table: Some(by), .. } => Some(last_part(&by.text)),
            ExprKind::Column { name, .. } => Some(name.text.as_str()),
            _ => None,
        });
        let mut names: Vec<_> = groups.iter().map(String::as_str).chain(filtered).collect();
        names.retain(|name| name.split("__").next() != Some(METRIC_TIME));
        if names.is_empty() {
            return Ok(None);
        }
        let field = |source: &'m Source, name: &str| {
            self.names.field(source, &self.names.exact(name, &[source])?.path)
        };
        let cost = |source: &'m Source| {
            let fields = names.iter().map(|name| field(source, name));
            let fields = fields.collect::<Option<Vec<_>>>()?;
            let has_none = fields.iter().all(|field| !field.hops.is_empty());
            let is_derived = matches!(source.origin, Origin::Sql { .. });
            Some(((has_none, joins(&fields), is_derived, width(source)), source))
        };
        let sources = || self.names.model.sources();
        if let Some((_, source)) = sources().filter_map(cost).min_by_key(|(cost, _)| *cost) {
            return Ok(Some(source));
        }
        let is_unknown = |name: &&&str| sources().all(|source| field(source, name).is_none());
        Err(match names.iter().find(is_unknown) {
            Some(name) => {
                let known: Vec<_> = sources().flat_map(|source| self.names.paths(source)).collect();
                self.names.unknown(name, &known)
            }
            None => Error::invalid(format!("no source reaches all of {}", names.join(", ")))
                .help("add a metric whose source does, or ask for them apart"),
        })
    }

    /// Joins are full, so a value that nothing refers to is listed too. Every value goes with every
    /// time of the spine.
    pub(super) fn values(&self, source: Option<&'m Source>, ask: &Ask) -> Result<Select> {
        if !self.has_spine {
            return self.select_all(ask);
        }
        let terms = ask.keys.iter().chain(ask.conditions.iter().flat_map(Condition::terms));
        let times = terms.filter(|term| term.path == METRIC_TIME);
        let tick = times.map(|time| time.unit().unwrap_or(Unit::DAY)).min().map(Term::time);
        let Some(source) = source else {
            let spine = self.spine(&ask.keys, &ask.conditions.iter().collect::<Vec<_>>())?;
            return Ok(Select::of(key_items(&ask.keys, |key| column(SPINE, key)), spine));
        };
        let time = tick.as_ref().map(|tick| column(SPINE, tick));
        let mut joined = Joined::new(self, source, ask, JoinKind::Full, time);
        let items = key_items(&ask.keys, |key| joined.term(key));
        let conditions = ask.conditions.iter().map(|condition| joined.condition(condition));
        let filter = Expr::all(conditions.collect::<Result<Vec<_>>>()?);
        if let Some(tick) = tick {
            joined.joins.cross(self.spine(&[tick], &[])?);
        }
        Ok(Select { distinct: true, filter, ..Select::of(items, joined.into_relation()) })
    }
}

fn joins(fields: &[Field<'_>]) -> usize {
    let is_new = |(index, field): &(usize, &Field<'_>)| {
        !field.hops.is_empty() && fields[..*index].iter().all(|other| other.hops != field.hops)
    };
    fields.iter().enumerate().filter(is_new).count()
}

/// How many names dbt has for what is in a source's rows.
fn width(source: &Source) -> usize {
    let names = |member: Member<'_>| match member {
        Member::Time(_) => 0,
        Member::Dimension(it) if Unit::of(&it.definition.expr).is_some() => CUTS_OF_A_TIME,
        _ => 1,
    };
    let prefixes = 1 + source.known_as.len() + usize::from(source.entity().is_some());
    source.members().map(names).sum::<usize>() * prefixes
}
