//! What a dataset that the model declares must hold.

use std::collections::BTreeMap;

use noctua_model::{Dataset, Model, Source};
use noctua_selection::{Contents, Stored, components, ignores_repeats};
use noctua_sql::{
    Error, Schemas, Type,
    ast::{Aggregate, Expr, ExprKind, Ident, Item, Select, TimeFunction},
};
use noctua_time::{METRIC_TIME, uses_time};

use super::DesignError;
use crate::{
    Result,
    context::{Context, Namer},
    magic, rules,
    scan::Scan,
};

/// What `dataset` holds. The order of its dimensions and metrics makes no difference.
pub fn contents(
    model: &Model,
    dataset: &Dataset,
    schemas: &Schemas,
) -> std::result::Result<Contents, DesignError> {
    let cx = Context::new(model, schemas).in_zone(dataset.zone);
    cx.designing(declared(dataset, &cx))
}

pub(crate) fn declared<'m>(dataset: &Dataset, cx: &Context<'m>) -> Result<Contents> {
    let source = magic::event_source(&dataset.source, cx.model)?;
    let (_, axis) = cx.time(source)?;
    let mut values = BTreeMap::new();
    if dataset.grain.is_none() {
        // Lists, maps and structs stay behind. A query that reads one is served live.
        for column in cx.columns(source)?.columns.iter().filter(|column| column.ty != Type::Other) {
            let own = ExprKind::TableColumn(Ident::new(&column.name)).at(Default::default());
            values.insert(column.name.clone(), plain(own, source, cx)?);
        }
    }
    let mut hold = |name: &str, value: Expr| {
        let is_implied = |grain| axis.is_bucketed(&value, grain);
        if !values.values().any(|held| *held == value) && !dataset.grain.is_some_and(is_implied) {
            let free = (1..)
                .map(|n| if n == 1 { name.to_owned() } else { format!("{name}_{n}") })
                .find(|name| !values.contains_key(name));
            values.extend(free.map(|name| (name, value)));
        }
    };
    let mut dimensions: Vec<_> = dataset.dimensions.iter().map(|listed| &listed.expr).collect();
    dimensions.sort_by_key(|name| name.to_string());
    for name in dimensions {
        let ExprKind::Column { name: written, .. } = &name.kind else { continue };
        hold(&written.text, plain(name.clone(), source, cx)?);
    }

    let (mut stored, mut distinct) = (BTreeMap::new(), BTreeMap::new());
    for listed in &dataset.metrics {
        let metric = rules::expand_metrics::expanded(listed.expr.clone(), cx)?;
        for aggregate in aggregates(&metric, source, cx)? {
            if let Some(parts) = components(&aggregate) {
                stored.extend(
                    parts.into_iter().map(|part| (Expr::from(part.clone()).to_string(), part)),
                );
            } else if ignores_repeats(&aggregate) {
                // The component of a distinct count is the value that is counted.
                let read = aggregate.args.into_iter().chain(aggregate.filter);
                distinct.extend(read.map(|value| (value.to_string(), value)));
            } else {
                return Err(not_storable(&listed.expr, &Expr::from(aggregate).to_string()));
            }
        }
        for node in metric.nodes() {
            match &node.kind {
                ExprKind::Followed(_) => return Err(not_storable(&listed.expr, "FOLLOWED_BY")),
                ExprKind::Time(TimeFunction::Earliest(per) | TimeFunction::Latest(per), inner) => {
                    let per = per.iter().map(|name| plain(cx.spelt(name, source)?, source, cx));
                    let mut read = per.collect::<Result<Vec<_>>>()?;
                    // Events are picked among those that pass, so the filters must be held too.
                    for Aggregate { filter, function, args, distinct } in
                        aggregates(inner, source, cx)?
                    {
                        read.extend(filter.filter(|filter| !uses_time(filter)));
                        let parts =
                            components(&Aggregate { filter: None, function, args, distinct })
                                .unwrap_or_default();
                        stored.extend(
                            parts
                                .into_iter()
                                .map(|part| (Expr::from(part.clone()).to_string(), part)),
                        );
                    }
                    distinct.extend(read.into_iter().map(|value| (value.to_string(), value)));
                }
                _ => {}
            }
        }
    }
    distinct.into_values().for_each(|value| hold("value", value));

    // The lake matches columns in any letter case.
    let mut namer = Namer::default();
    namer.claim(METRIC_TIME);
    let values = values
        .into_iter()
        .map(|(name, holds)| Stored { column: namer.claim(&name.to_lowercase()), holds });
    let values = values.collect();
    let components = stored
        .into_values()
        .map(|holds| Stored { column: namer.claim(holds.function.name()), holds });
    let (event_source, grain, zone) = (source.name.clone(), dataset.grain, dataset.zone);
    Ok(Contents { event_source, grain, zone, values, components: components.collect() })
}

/// The aggregates of `source` in an expanded metric, in plain form.
fn aggregates<'m>(metric: &Expr, source: &'m Source, cx: &Context<'m>) -> Result<Vec<Aggregate>> {
    let mut found = Vec::new();
    for node in metric.nodes() {
        if let ExprKind::Sourced(name, aggregate) = &node.kind
            && name.text == source.name
            && let ExprKind::Aggregate(aggregate) = plain((**aggregate).clone(), source, cx)?.kind
        {
            found.push(*aggregate);
        }
    }
    Ok(found)
}

fn plain<'m>(expr: Expr, source: &'m Source, cx: &Context<'m>) -> Result<Expr> {
    let mut select = Select { items: vec![Item::named(expr, "value")], ..Select::default() };
    Scan::of(&mut select, source, cx)?;
    Ok(select.exprs_mut().next().expect("it was given an item").take())
}

fn not_storable(metric: &Expr, part: &str) -> Error {
    Error::invalid(format!("a rollup cannot hold `{metric}`, since {part} needs single events"))
        .help("take the metric out of the rollup; a dimension set can serve it")
}
