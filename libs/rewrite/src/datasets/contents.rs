//! What a dataset that the model declares must hold.

use std::collections::BTreeMap;

use noctua_model::{Dataset, Model, Source};
use noctua_selection::{Contents, Stored, components, ignores_repeats};
use noctua_sql::{
    Error, ErrorKind, Schemas, Span, Type,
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

pub(crate) fn declared(dataset: &Dataset, cx: &Context<'_>) -> Result<Contents> {
    let source = magic::event_source(&dataset.source, cx.model)?;
    let mut held = Held { cx, source, values: BTreeMap::new(), components: BTreeMap::new() };
    let mut values = Vec::new();
    if dataset.grain.is_none() {
        // Lists, maps and structs stay behind. A query that reads one is served live.
        for column in cx.columns(source)?.columns.iter().filter(|column| column.ty != Type::Other) {
            let own = ExprKind::TableColumn(Ident::new(&column.name)).at(Span::default());
            values.push((column.name.clone(), held.plain(own)?));
        }
    }
    let mut others = BTreeMap::new();
    for listed in &dataset.dimensions {
        let ExprKind::Column { name, .. } = &listed.expr.kind else { continue };
        others.insert(name.text.clone(), held.plain(listed.expr.clone())?);
    }
    for listed in &dataset.metrics {
        let metric = rules::expand_metrics::expanded(listed.expr.clone(), cx)?;
        held.add(&metric, false).map_err(|error| match error.kind {
            ErrorKind::Unsupported => not_storable(&listed.expr, &error),
            _ => error,
        })?;
    }

    let (_, axis) = cx.time(source)?;
    let unlisted = held.values.into_values().map(|value| ("value".to_owned(), value));
    for (name, value) in others.into_iter().chain(unlisted) {
        let is_implied = dataset.grain.is_some_and(|grain| axis.is_bucketed(&value, grain));
        if !is_implied && values.iter().all(|(_, held)| *held != value) {
            values.push((name, value));
        }
    }
    // The lake matches columns in any letter case.
    let mut namer = Namer::default();
    namer.claim(METRIC_TIME);
    let value =
        |(name, holds): (String, _)| Stored { column: namer.claim(&name.to_lowercase()), holds };
    let values = values.into_iter().map(value).collect();
    let component = |holds: Aggregate| Stored { column: namer.claim(holds.function.name()), holds };
    let components = held.components.into_values().map(component).collect();
    Ok(Contents {
        event_source: source.name.clone(),
        grain: dataset.grain,
        zone: dataset.zone,
        values,
        components,
    })
}

/// What a rollup's metrics need of it, each by its text, so that their order makes no difference.
struct Held<'c, 'm> {
    cx: &'c Context<'m>,
    source: &'m Source,
    values: BTreeMap<String, Expr>,
    components: BTreeMap<String, Aggregate>,
}

impl Held<'_, '_> {
    /// Adds what an expanded metric reads of the source. Where the first or last events are
    /// `picked`, that is among those that pass each filter, so filters are held as values.
    fn add(&mut self, metric: &Expr, mut picked: bool) -> Result<()> {
        match &metric.kind {
            ExprKind::Sourced(name, aggregate) if name.text == self.source.name => {
                return self.add_aggregate(self.plain((**aggregate).clone())?, picked);
            }
            ExprKind::Time(TimeFunction::Earliest(per) | TimeFunction::Latest(per), _) => {
                picked = true;
                for name in per {
                    self.hold(self.plain(self.cx.spelt(name, self.source)?)?);
                }
            }
            _ => {}
        }
        metric.children().into_iter().try_for_each(|part| self.add(part, picked))
    }

    fn add_aggregate(&mut self, whole: Expr, picked: bool) -> Result<()> {
        let ExprKind::Aggregate(mut aggregate) = whole.kind.clone() else { return Ok(()) };
        let parts = components(&aggregate);
        let follows = whole.find(|kind| matches!(kind, ExprKind::Followed(_)));
        if follows.is_some() || (parts.is_none() && !ignores_repeats(&aggregate)) {
            return Err(Error::new(ErrorKind::Unsupported, follows.unwrap_or(&whole).to_string()));
        }
        if picked || parts.is_none() {
            let conditions = aggregate.filter.take().map(Expr::into_conjuncts).unwrap_or_default();
            conditions.into_iter().filter(|c| !uses_time(c)).for_each(|c| self.hold(c));
        }
        match components(&aggregate) {
            Some(parts) => self
                .components
                .extend(parts.into_iter().map(|part| (Expr::from(part.clone()).to_string(), part))),
            // The component of a distinct count is the value that is counted.
            None => aggregate.args.into_iter().for_each(|value| self.hold(value)),
        }
        Ok(())
    }

    fn hold(&mut self, value: Expr) {
        self.values.insert(value.to_string(), value);
    }

    fn plain(&self, expr: Expr) -> Result<Expr> {
        let mut select = Select { items: vec![Item::named(expr, "value")], ..Select::default() };
        Scan::of(&mut select, self.source, self.cx)?;
        Ok(select.exprs_mut().next().expect("it was given an item").take())
    }
}

fn not_storable(metric: &Expr, part: &Error) -> Error {
    Error::invalid(format!("a rollup cannot hold `{metric}`, since {part} needs single events"))
        .help("take the metric out of the rollup; a dimension set can serve it")
}
