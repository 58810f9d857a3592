//! Aggregates each source apart, and joins the results on the group, so that no source's rows
//! multiply another's. Whatever is worked out from the aggregates moves above the join.
//!
//! ```text
//! SELECT origin, SOURCED(flights, COUNT(*)) / SOURCED(weather, SUM(precip)) AS ratio
//! FROM magic.all GROUP BY origin
//! ```
//! becomes
//! ```text
//! SELECT COALESCE(flights.origin, weather.origin), COALESCE(flights.count, 0) / weather.sum AS ratio
//! FROM (SELECT origin, COUNT(*) AS count FROM magic.flights GROUP BY 1) AS flights
//! FULL JOIN (SELECT origin, SUM(precip) AS sum FROM magic.weather GROUP BY 1) AS weather
//!   ON flights.origin IS NOT DISTINCT FROM weather.origin
//! ```
//!
//! A shift or a window of a source counts as a source of its own. [`super::time`] writes its SELECT.

use std::collections::HashMap;

use indexmap::IndexMap;
use noctua_sql::{
    Error, ErrorKind, ScalarFunction,
    ast::{BinaryOp, Expr, ExprKind, GroupBy, JoinKind, Query, Relation, Select, TimeFunction},
};

use super::time::{Grouping, Horizon, Treatment};
use crate::{
    Result,
    context::{Context, Namer},
    magic::{Magic, Reader},
};

/// Each part is a scan and a join.
const MAX_PARTS: usize = 100;

pub(super) fn split(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    query.each_select(&mut |select| {
        let Some(magic) = Magic::of(select, cx.model)? else { return Ok(()) };
        let grouped = select.group_by != GroupBy::Absent || select.having.is_some();
        if grouped || select.nodes().any(|node| node.kind.aggregates()) {
            split_select(select, magic, cx)?;
        }
        Ok(())
    })
}

fn split_select<'m>(select: &mut Select, magic: Magic<'m>, cx: &Context<'m>) -> Result<()> {
    let readers = magic.readers(select.nodes(), cx.model)?;
    let mut split = Split {
        readers,
        keys: IndexMap::new(),
        parts: Vec::new(),
        aliases: Namer::default(),
        names: Names::of(select),
    };
    let filter = select.filter.take();
    for key in std::mem::take(&mut select.group_by).keys() {
        split.keys.entry(key.clone()).or_insert_with(|| split.names.claim(key, "key"));
    }
    select.exprs().try_for_each(|expr| split.find_parts(expr, &Treatment::default()))?;
    if split.parts.is_empty() {
        split.part(None, &Treatment::default());
    }
    select.exprs_mut().try_for_each(|expr| split.lift(expr, &Treatment::default()))?;
    let sources = split.readers.iter().map(|reader| reader.source).collect();
    let horizon = Horizon::new(sources, split.parts.iter().map(|part| &part.treatment));
    let is_due = horizon.is_due(split.parts.iter().map(|part| part.alias.as_str()));
    select.filter = Expr::all(is_due.into_iter().chain(select.having.take()));

    let mut from: Option<Relation> = None;
    for (index, part) in split.parts.iter().enumerate() {
        let aggregated = Relation::subquery(
            split.aggregate(part, filter.as_ref(), &horizon, magic, cx)?,
            &part.alias,
        );
        let same_group = split.keys.iter().map(|(key, name)| {
            let earlier = key_from(&split.parts[..index], name);
            earlier
                .binary(BinaryOp::NotDistinctFrom, Expr::qualified(&part.alias, name))
                .placed_at(key.span)
        });
        from = Some(match from {
            None => aggregated,
            Some(earlier) => earlier.join(JoinKind::Full, aggregated, Expr::all(same_group)),
        });
    }
    select.from = from;
    Ok(())
}

struct Split<'m> {
    readers: Vec<Reader<'m>>,
    /// Each group key, and the name that every part gives it.
    keys: IndexMap<Expr, String>,
    parts: Vec<Part<'m>>,
    aliases: Namer,
    names: Names,
}

/// The aggregates that read one source and treat its time alike, and so share a scan.
struct Part<'m> {
    reader: Reader<'m>,
    treatment: Treatment,
    alias: String,
    aggregates: IndexMap<Expr, String>,
}

/// If `node` is an aggregate: the source that it names, and the aggregate.
fn aggregate_of(node: &Expr) -> Option<(Option<&str>, &Expr)> {
    match &node.kind {
        ExprKind::Sourced(source, aggregate) => Some((Some(&source.text), aggregate)),
        ExprKind::Aggregate(_) => Some((None, node)),
        _ => None,
    }
}

impl<'m> Split<'m> {
    /// The part for a source, or for the only one, which is added if need be.
    fn part(&mut self, source: Option<&str>, treatment: &Treatment) -> &mut Part<'m> {
        let named = self.readers.iter().find(|reader| Some(&*reader.source.name) == source);
        let reader = *named.unwrap_or(&self.readers[0]);
        let is_it = |part: &Part<'m>| {
            std::ptr::eq(part.reader.source, reader.source) && part.treatment == *treatment
        };
        let index = self.parts.iter().position(is_it).unwrap_or_else(|| {
            let (alias, treatment) = (self.aliases.claim(&reader.source.name), treatment.clone());
            self.parts.push(Part { reader, treatment, alias, aggregates: IndexMap::new() });
            self.parts.len() - 1
        });
        &mut self.parts[index]
    }

    fn find_parts(&mut self, expr: &Expr, treatment: &Treatment) -> Result<()> {
        if let Some((source, _)) = aggregate_of(expr) {
            self.part(source, treatment);
            if self.parts.len() > MAX_PARTS {
                let message = format!(
                    "a SELECT has more than {MAX_PARTS} sources, shifts and windows, which is the limit"
                );
                return Err(Error::new(ErrorKind::Limit, message).at(expr.span));
            }
            return Ok(());
        }
        let ExprKind::Time(function, inner) = &expr.kind else {
            return expr
                .children()
                .into_iter()
                .try_for_each(|child| self.find_parts(child, treatment));
        };
        self.find_parts(inner, &treatment.within(function, expr.span)?)?;
        if *function == TimeFunction::Fill {
            for (source, _) in inner.nodes().filter_map(aggregate_of) {
                // A marked aggregate holds a plain one, which is of no other source.
                if source.is_some() || self.readers.len() == 1 {
                    self.part(source, &Treatment::filling(expr.span));
                }
            }
        }
        Ok(())
    }

    /// Makes `expr` read its keys and aggregates from the parts.
    fn lift(&mut self, expr: &mut Expr, treatment: &Treatment) -> Result<()> {
        let span = expr.span;
        // A literal needs no lifting, and in ORDER BY it is a position.
        if let Some(name) =
            self.keys.get(expr).filter(|_| !matches!(expr.kind, ExprKind::Literal(_)))
        {
            *expr = key_from(&self.parts, name).placed_at(span);
        } else if let Some((source, aggregate)) = aggregate_of(expr) {
            let ExprKind::Aggregate(call) = &aggregate.kind else { return Ok(()) };
            // A source with no rows in a group gives what its aggregate gives on no rows.
            let may_be_absent = self.parts.len() > 1 && !self.keys.is_empty();
            let name = match self.part(source, treatment).aggregates.get(aggregate) {
                Some(name) => name.clone(),
                None => self.names.claim(expr, call.function.name()),
            };
            let part = self.part(source, treatment);
            let mut value = Expr::qualified(&part.alias, &name);
            part.aggregates.insert(aggregate.clone(), name);
            if may_be_absent && call.function.counts() {
                value = Expr::form("COALESCE(a, 0)", [value]);
            }
            *expr = value.placed_at(span);
        } else if let ExprKind::Time(function, inner) = &mut expr.kind {
            self.lift(inner, &treatment.within(function, span)?)?;
            *expr = inner.take();
        } else if expr.kind.is_name() || matches!(expr.kind, ExprKind::Followed(_)) {
            return Err(ungrouped(expr));
        } else {
            expr.children_mut().into_iter().try_for_each(|child| self.lift(child, treatment))?;
        }
        Ok(())
    }

    /// The SELECT that aggregates one part.
    fn aggregate(
        &self,
        part: &Part<'m>,
        filter: Option<&Expr>,
        horizon: &Horizon<'m>,
        magic: Magic<'m>,
        cx: &Context<'m>,
    ) -> Result<Query> {
        let for_part = |expr: &Expr| {
            let mut expr = cx.copy(expr)?;
            cx.spell_out(&mut expr, part.reader, magic.lookup()).map(|()| expr)
        };
        let keys = self.keys.iter().map(|(key, name)| Ok((for_part(key)?, name.clone())));
        let grouping = Grouping {
            source: part.reader.source,
            keys: keys.collect::<Result<_>>()?,
            aggregates: part.aggregates.clone().into_iter().collect(),
            conditions: filter
                .map(for_part)
                .transpose()?
                .map(Expr::into_conjuncts)
                .unwrap_or_default(),
        };
        part.treatment.apply(grouping, horizon, cx)
    }
}

pub(super) fn ungrouped(name: &Expr) -> Error {
    Error::invalid(format!("`{name}` is neither grouped by nor aggregated"))
        .at(name.span)
        .help("add it to GROUP BY")
}

/// A group's key, from whichever of `parts` has the group.
fn key_from(parts: &[Part<'_>], name: &str) -> Expr {
    let each: Vec<_> = parts.iter().map(|part| Expr::qualified(&part.alias, name)).collect();
    match <[Expr; 1]>::try_from(each) {
        Ok([only]) => only,
        Err(each) => Expr::call(ScalarFunction::Coalesce, each),
    }
}

/// Names the columns of the parts, after the outputs that they become where it can.
struct Names {
    outputs: HashMap<Expr, String>,
    namer: Namer,
}

impl Names {
    fn of(select: &Select) -> Self {
        let (mut outputs, mut namer) = (HashMap::new(), Namer::default());
        for item in &select.items {
            if let (Some(expr), Some(alias)) = (item.expr(), item.alias()) {
                outputs.entry(expr.clone()).or_insert(namer.claim(alias));
            }
        }
        Self { outputs, namer }
    }

    fn claim(&mut self, expr: &Expr, otherwise: &str) -> String {
        self.outputs.remove(expr).unwrap_or_else(|| self.namer.claim(otherwise))
    }
}
