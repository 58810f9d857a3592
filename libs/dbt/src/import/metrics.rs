//! Each type of metric, as a definition.

use noctua_sql::{
    AggregateFunction, Error, Grain,
    ast::{Expr, ExprKind, Ident, TimeFunction},
    parse_expr,
};

use super::{
    Importer,
    files::Section,
    manifest::{Input, Metric, Window},
    simple::{Simple, agg, fill},
    sql,
    yaml::Map,
};
use crate::{
    Result,
    offset::{Offset, at_start, total_at_start, trailing},
    term::Unit,
};

/// The file of the metrics that are made of others.
const FILE: &str = "metrics";

/// Leaves room within the model's own limit for the parts that an import adds.
const MAX_CHAIN: usize = 60;

/// A metric that is made of others.
pub(super) struct Composed {
    pub(super) sources: Vec<String>,
    /// Its `sql`, and the keys that go with it.
    pub(super) keys: Map,
    pub(super) period_agg: Option<String>,
}

pub(super) fn filtered(metrics: Expr, conditions: Vec<Expr>) -> Expr {
    match Expr::all(conditions).map(Box::new) {
        Some(condition) => metrics.wrap(|metrics| ExprKind::Filter { metrics, condition }),
        None => metrics,
    }
}

impl Metric {
    fn is(&self, kind: &str) -> bool {
        self.kind.eq_ignore_ascii_case(kind)
    }

    /// A cumulative metric's `window` and `grain_to_date`, from either place that they can be.
    pub(super) fn window(&self) -> (Option<&Window>, Option<&String>) {
        let (old, new) = (&self.type_params, &self.type_params.cumulative_type_params);
        (
            new.window.as_ref().or(old.window.as_ref()),
            new.grain_to_date.as_ref().or(old.grain_to_date.as_ref()),
        )
    }

    /// A ratio's or a derived metric's formula, with `value` in place of each input.
    pub(super) fn formula(&self, mut value: impl FnMut(&Input) -> Result<Expr>) -> Result<Expr> {
        let parameters = &self.type_params;
        if self.is("ratio") {
            let pair = parameters.numerator.as_ref().zip(parameters.denominator.as_ref());
            let (above, below) =
                pair.ok_or_else(|| Error::invalid("it lacks a numerator or a denominator"))?;
            return Ok(Expr::form("a / b", [value(above)?, value(below)?]));
        }
        let text = parameters.expr.as_deref().unwrap_or_default();
        let mut formula = sql::row_value(Some(text), text)?;
        if formula.find(ExprKind::is_name).is_none() {
            return Err(Error::invalid(format!("`{text}` uses no metric")));
        }
        formula.substitute(&mut |node| {
            let ExprKind::Column { name, .. } = &node.kind else { return Ok(None) };
            let is_called = |input: &&Input| {
                input.alias.as_ref().unwrap_or(&input.name).eq_ignore_ascii_case(&name.text)
            };
            let missing =
                || Error::invalid(format!("`{}` is none of its input metrics", name.text));
            value(parameters.metrics.iter().find(is_called).ok_or_else(missing)?).map(Some)
        })?;
        Ok(formula)
    }
}

impl Importer<'_> {
    pub(super) fn metrics(&mut self) {
        let manifest = self.manifest;
        self.state.metric_names =
            manifest.metrics.iter().map(|it| it.words.name.to_lowercase()).collect();
        // Plain ones come first, so that the rest can be defined by them.
        let mut metrics: Vec<_> = manifest.metrics.iter().collect();
        metrics.sort_by_key(|metric| {
            let mut measures = metric.type_params.measures();
            let joins_spine =
                metric.type_params.join_to_timespine || measures.any(|it| it.join_to_timespine);
            (!metric.is("simple"), metric.is("simple") && joins_spine)
        });
        for metric in metrics {
            if manifest.metric(&metric.words.name).is_ok_and(|first| !std::ptr::eq(first, metric)) {
                self.omit("metric", &metric.words.name, &Error::invalid("it is defined twice"));
            }
            // Why it fails is noted already.
            let _ = self.metric(&metric.words.name);
        }
        self.unused_measures();
    }

    /// A measure is nothing in a model but a metric's SQL, so one with no metric is given its own.
    fn unused_measures(&mut self) {
        let manifest = self.manifest;
        let inputs = || manifest.metrics.iter().flat_map(|metric| metric.type_params.measures());
        for (_, measure) in manifest.measures() {
            let name = &measure.words.name;
            if inputs().any(|input| input.name.eq_ignore_ascii_case(name)) {
                continue;
            }
            let written = sql::name(name).and_then(|name| {
                let simple = self.measure(&name)?;
                if !self.state.metric_names.insert(name.clone()) {
                    return Err(Error::invalid("no metric uses it, and one has its name"));
                }
                self.write_simple(
                    &name,
                    measure.words.about_with_synonym(),
                    &simple,
                    Map::default(),
                );
                Ok(())
            });
            written.unwrap_or_else(|why| self.omit("measure", name, &why));
        }
    }

    /// Writes a metric unless that is done, and gives its event sources.
    fn metric(&mut self, name: &str) -> Result<Vec<String>> {
        let (metric, name) = (self.manifest.metric(name)?, name.to_lowercase());
        if !self.state.written.contains_key(&name) {
            let written = self.within(&name, |importer| importer.write(metric));
            match &written {
                // The attempt that is further out says why.
                Err(_) if self.state.open.contains(&name) => return written,
                Err(why) => self.omit("metric", &metric.words.name, why),
                Ok(_) => self.state.imported.metrics += 1,
            }
            self.state.written.insert(name.clone(), written.ok());
        }
        let missing = || Error::invalid(format!("it needs `{name}`, which is not carried over"));
        self.state.written[&name].clone().ok_or_else(missing)
    }

    /// Does `work` on the metric `name`, unless that is defined by way of itself.
    pub(super) fn within<T>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.state.open.iter().any(|open| open == name) {
            return Err(Error::invalid(format!("`{name}` is defined by way of itself")));
        } else if self.state.open.len() >= MAX_CHAIN {
            return Err(Error::invalid(format!("it is derived over {MAX_CHAIN} levels deep")));
        }
        self.state.open.push(name.to_owned());
        let result = work(self);
        self.state.open.pop();
        result
    }

    fn write(&mut self, metric: &Metric) -> Result<Vec<String>> {
        let (name, about) = (sql::name(&metric.words.name)?, metric.words.about_with_synonym());
        let grain = metric.time_granularity.as_deref().map(sql::grain).transpose()?;
        let request = Map::default().maybe("default_grain", grain.map(Grain::name));
        let Composed { sources, keys, period_agg } = match metric.kind.to_lowercase().as_str() {
            "simple" => {
                let simple = self.simple(metric)?;
                self.write_simple(&name, about, &simple, request);
                return Ok(vec![simple.source]);
            }
            "cumulative" => self.cumulative(metric, &name)?,
            "ratio" | "derived" => self.derived(metric)?,
            "conversion" => self.conversion(metric, &name)?,
            other => return Err(Error::unsupported(format!("the type `{other}`"))),
        };
        let written = Map::default().text("name", &name).and(about).and(keys);
        let written = written.map("request", request.maybe("period_agg", period_agg));
        self.state.draft.add(FILE, Section::Metrics, written);
        Ok(sources)
    }

    /// What a cumulative metric accumulates.
    pub(super) fn accumulated(&mut self, metric: &Metric) -> Result<Simple> {
        let parameters = &metric.type_params;
        let input = parameters.cumulative_type_params.metric.as_ref();
        self.input(input, parameters.measure.as_ref(), metric)
    }

    fn cumulative(&mut self, metric: &Metric, name: &str) -> Result<Composed> {
        let simple = self.accumulated(metric)?;
        let sources = vec![simple.source.clone()];
        let conditions = self.conditions(&metric.filter, &sources, metric)?;
        let period_agg = metric.type_params.cumulative_type_params.period_agg.as_deref();
        let period_agg = period_agg.unwrap_or("first").to_lowercase();
        if !["first", "last", "average"].contains(&period_agg.as_str()) {
            return Err(Error::unsupported(format!("the period_agg `{period_agg}`")));
        }
        let (window, to_date) = metric.window();
        let length = window.map(sql::interval).transpose()?;
        let to_date = to_date.map(|grain| sql::grain(grain)).transpose()?;
        let of = self.name_of(&simple.unfilled(), &format!("{name}_input"));
        let of = filtered(agg(&of), conditions);
        let window = match length {
            Some(length) => trailing(of, length, self.finest_grain(&sources)),
            None => of.wrap(|of| ExprKind::Time(TimeFunction::Cumulative(to_date), of)),
        };
        let window = if simple.joins_spine { fill(window) } else { window };
        let keys = Map::default().text("sql", window).maybe("if_null", simple.if_null);
        Ok(Composed { sources, keys, period_agg: Some(period_agg) })
    }

    fn derived(&mut self, metric: &Metric) -> Result<Composed> {
        let mut sources = Vec::new();
        let formula = metric.formula(|input| {
            let theirs = self.metric(&input.name)?;
            let conditions = self.conditions(&input.filter, &theirs, metric)?;
            let value = filtered(agg(&input.name.to_lowercase()), conditions);
            let value = self.offset(value, input, &theirs)?;
            sources.extend(theirs);
            Ok(value)
        })?;
        sources.sort();
        sources.dedup();
        // A formula of formulas can be deeper than any that dbt was given.
        parse_expr(&formula.to_string())?;
        let conditions = self.conditions(&metric.filter, &sources, metric)?;
        let keys = Map::default().text("sql", formula).maybe("where", Expr::all(conditions));
        Ok(Composed { sources, keys, period_agg: None })
    }

    fn offset(&mut self, value: Expr, input: &Input, sources: &[String]) -> Result<Expr> {
        if let Some(window) = &input.offset_window {
            let grain = window.granularity.to_lowercase();
            let offset = match self.model().calendar_grain(&grain) {
                Some(_) => Offset::Periods(window.count, Ident::new(grain)),
                None => Offset::By(sql::interval(window)?),
            };
            return Ok(offset.shift(value.clone()).unwrap_or(value));
        }
        let Some(grain) = &input.offset_to_grain else { return Ok(value) };
        let (grain, finest) = (sql::grain(grain)?, self.finest_grain(sources));
        let metric = self.manifest.metric(&input.name)?;
        if !self.has_time_function(metric) {
            return Ok(at_start(value, finest, grain));
        }
        let holds_period = match metric.window() {
            (None, None) => true,
            (None, Some(to_date)) => grain.nests_in(sql::grain(to_date)?),
            (Some(_), _) => false,
        };
        if metric.is("cumulative")
            && holds_period
            && let Simple { aggregate, semi_additive: None, .. } = self.accumulated(metric)?
            && aggregate.function == AggregateFunction::Sum
        {
            return Ok(total_at_start(value, finest, grain));
        }
        Err(Error::invalid(format!(
            "`{}` has a window or an offset and is no running sum, so it cannot be offset to a grain",
            input.name,
        )))
    }

    /// Whether a metric that is written has a window or an offset, itself or in an input.
    fn has_time_function(&self, metric: &Metric) -> bool {
        let (mut pending, mut seen) = (vec![metric], Vec::new());
        while let Some(metric) = pending.pop() {
            let parameters = &metric.type_params;
            let pair = parameters.numerator.iter().chain(&parameters.denominator);
            for input in parameters.metrics.iter().chain(pair) {
                if input.offset_window.is_some() || input.offset_to_grain.is_some() {
                    return true;
                } else if !seen.contains(&&input.name) {
                    seen.push(&input.name);
                    pending.extend(self.manifest.metric(&input.name));
                }
            }
            if metric.is("cumulative") {
                return true;
            }
        }
        false
    }

    /// The finest grain that all of `sources` can tell.
    pub(super) fn finest_grain(&mut self, sources: &[String]) -> Grain {
        let model = self.model();
        let sources: Vec<_> = sources.iter().filter_map(|name| model.source(name)).collect();
        match Unit::of_sources(&sources) {
            Some(Unit::Whole(grain)) => grain,
            _ => Grain::Second,
        }
    }
}
