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

use std::collections::HashMap;

use indexmap::IndexMap;
use noctua_sql::{
    AggregateFunction, Error, ScalarFunction,
    ast::{BinaryOp, Expr, ExprKind, GroupBy, Item, JoinKind, Query, Relation, Select},
};

use crate::{
    Result,
    context::{Context, Namer},
    magic::{Magic, Reader},
};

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
    let parts = readers.into_iter().map(|reader| Part { reader, aggregates: IndexMap::new() });
    let mut split =
        Split { keys: IndexMap::new(), parts: parts.collect(), names: Names::of(select) };
    let filter = select.filter.take();
    for key in std::mem::take(&mut select.group_by).keys() {
        split.keys.entry(key.clone()).or_insert_with(|| split.names.claim(key, "key"));
    }
    select.exprs_mut().try_for_each(|expr| expr.substitute(&mut |node| split.lift(node)))?;
    select.filter = select.having.take();

    let mut from: Option<Relation> = None;
    for (index, part) in split.parts.iter().enumerate() {
        let alias = part.alias();
        let aggregated =
            Relation::subquery(split.aggregate(part, filter.as_ref(), magic, cx)?, alias);
        let same_group = split.keys.iter().map(|(key, name)| {
            let earlier = key_from(&split.parts[..index], name);
            earlier
                .binary(BinaryOp::NotDistinctFrom, Expr::qualified(alias, name))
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
    /// Each group key, and the name that every part gives it.
    keys: IndexMap<Expr, String>,
    parts: Vec<Part<'m>>,
    names: Names,
}

/// The aggregates of one source, which share its scan.
struct Part<'m> {
    reader: Reader<'m>,
    aggregates: IndexMap<Expr, String>,
}

impl Part<'_> {
    fn alias(&self) -> &str {
        &self.reader.source.name
    }
}

impl<'m> Split<'m> {
    /// What takes the place of `node` above the join, if it is a key or an aggregate.
    fn lift(&mut self, node: &Expr) -> Result<Option<Expr>> {
        // A literal needs no lifting, and in ORDER BY it is a position.
        if let Some(name) =
            self.keys.get(node).filter(|_| !matches!(node.kind, ExprKind::Literal(_)))
        {
            return Ok(Some(key_from(&self.parts, name).placed_at(node.span)));
        }
        let (index, aggregate) = match &node.kind {
            ExprKind::Sourced(source, aggregate) => {
                (self.parts.iter().position(|part| part.alias() == source.text), &**aggregate)
            }
            kind if kind.is_name() => {
                return Err(Error::invalid(format!(
                    "`{node}` is neither grouped by nor aggregated"
                ))
                .at(node.span)
                .help("add it to GROUP BY"));
            }
            _ => (None, node),
        };
        let ExprKind::Aggregate(call) = &aggregate.kind else { return Ok(None) };
        // A source with no rows in a group gives what its aggregate gives on no rows.
        let may_be_absent = self.parts.len() > 1 && !self.keys.is_empty();
        let part = &mut self.parts[index.unwrap_or(0)];
        let name = || self.names.claim(node, call.function.name());
        let name = part.aggregates.entry(aggregate.clone()).or_insert_with(name).clone();
        let mut value = Expr::qualified(part.alias(), &name);
        if may_be_absent && call.function == AggregateFunction::Count {
            value = Expr::call(ScalarFunction::Coalesce, vec![value, Expr::number(0)]);
        }
        Ok(Some(value.placed_at(node.span)))
    }

    /// The SELECT that aggregates one part.
    fn aggregate(
        &self,
        part: &Part<'m>,
        filter: Option<&Expr>,
        magic: Magic<'m>,
        cx: &Context<'m>,
    ) -> Result<Select> {
        let for_part = |expr: &Expr| {
            let mut expr = cx.copy(expr)?;
            cx.spell_out(&mut expr, part.reader, magic.lookup()).map(|()| expr)
        };
        let keys = self.keys.iter().map(|(key, name)| Ok(Item::named(for_part(key)?, name)));
        let mut items = keys.collect::<Result<Vec<_>>>()?;
        items.extend(part.aggregates.iter().map(|(expr, name)| Item::named(expr.clone(), name)));
        if items.is_empty() {
            // HAVING alone makes one group of all the rows.
            items.push(Item::named(Expr::count_rows(), "count"));
        }
        Ok(Select {
            items,
            from: Some(Magic::Source(part.reader.source).relation()),
            filter: filter.map(for_part).transpose()?,
            group_by: GroupBy::of((1..=self.keys.len()).map(Expr::number).collect()),
            ..Select::default()
        })
    }
}

/// A group's key, from whichever of `parts` has the group.
fn key_from(parts: &[Part<'_>], name: &str) -> Expr {
    let each: Vec<_> = parts.iter().map(|part| Expr::qualified(part.alias(), name)).collect();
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
