//! Simple metrics and measures, which both specs come down to.

use noctua_sql::{
    AggregateFunction, Error,
    ast::{Aggregate, Expr, ExprKind, Ident, Literal, TimeFunction},
};

use super::{
    Importer, claim,
    files::Section,
    manifest::{Aggregation, Filter, Input, Metric},
    sql,
    yaml::{Map, Node},
};
use crate::Result;

#[derive(Clone, PartialEq)]
pub(super) struct Simple {
    /// The file that it belongs in.
    pub(super) file: String,
    pub(super) source: String,
    /// Its first argument is the value of each event.
    pub(super) aggregate: Aggregate,
    pub(super) conditions: Vec<Expr>,
    /// `first` or `last`, and for each value of what.
    pub(super) semi_additive: Option<(&'static str, Vec<String>)>,
    /// The column of each conversion's number, if the source's rows are touches.
    pub(super) last_touch_per: Option<&'static str>,
    pub(super) joins_spine: bool,
    pub(super) if_null: Option<i64>,
}

pub(super) fn agg(metric: &str) -> Expr {
    ExprKind::Metric(Ident::new(metric)).at(Default::default())
}

pub(super) fn fill(x: Expr) -> Expr {
    x.wrap(|x| ExprKind::Time(TimeFunction::Fill, x))
}

impl Simple {
    /// The same, with no rows or values put in.
    pub(super) fn unfilled(&self) -> Self {
        Self { joins_spine: false, if_null: None, ..self.clone() }
    }

    pub(super) fn restrict(&mut self, conditions: impl IntoIterator<Item = Expr>) {
        for condition in conditions {
            if !self.conditions.contains(&condition) {
                self.conditions.push(condition);
            }
        }
    }
}

impl Importer<'_> {
    /// A metric of the type `simple`. One that has both specs' parameters is read by the newer.
    pub(super) fn simple(&mut self, metric: &Metric) -> Result<Simple> {
        let (name, parameters) = (&metric.words.name, &metric.type_params);
        let mut simple = match (&parameters.metric_aggregation_params, &parameters.measure) {
            _ if !metric.kind.eq_ignore_ascii_case("simple") => {
                return Err(Error::invalid(format!("`{name}` is not a simple metric")));
            }
            (Some(aggregation), measure) => {
                let column = measure.as_ref().map_or(name, |measure| &measure.name);
                let value = sql::row_value(parameters.expr.as_deref(), column)?;
                self.aggregation(name, &aggregation.semantic_model, aggregation, value)?
            }
            (None, Some(measure)) => self.measure(&measure.name)?,
            (None, None) => return Err(Error::invalid("it has no measure and no aggregation")),
        };
        if let Some(measure) = &parameters.measure {
            self.apply(&mut simple, measure, metric)?;
        }
        simple.joins_spine |= parameters.join_to_timespine;
        simple.if_null = parameters.fill_nulls_with.or(simple.if_null);
        self.filter(&mut simple, &metric.filter, metric)?;
        Ok(simple)
    }

    /// What `user` builds on: a simple metric in the newer spec, and a measure in the older.
    pub(super) fn input(
        &mut self,
        metric: Option<&Input>,
        measure: Option<&Input>,
        user: &Metric,
    ) -> Result<Simple> {
        let (mut simple, input) = match (metric, measure) {
            (Some(input), _) => (self.simple(self.manifest.metric(&input.name)?)?, input),
            (None, Some(input)) => (self.measure(&input.name)?, input),
            (None, None) => return Err(Error::invalid("it names no measure and no metric")),
        };
        self.apply(&mut simple, input, user)?;
        Ok(simple)
    }

    fn apply(&mut self, simple: &mut Simple, input: &Input, user: &Metric) -> Result<()> {
        simple.joins_spine |= input.join_to_timespine;
        simple.if_null = input.fill_nulls_with.or(simple.if_null);
        self.filter(simple, &input.filter, user)
    }

    pub(super) fn filter(
        &mut self,
        simple: &mut Simple,
        filter: &Filter,
        of: &Metric,
    ) -> Result<()> {
        simple.restrict(self.conditions(filter, std::slice::from_ref(&simple.source), of)?);
        Ok(())
    }

    pub(super) fn measure(&mut self, name: &str) -> Result<Simple> {
        let found =
            self.manifest.measures().find(|(_, it)| it.words.name.eq_ignore_ascii_case(name));
        let (model, measure) =
            found.ok_or_else(|| Error::invalid(format!("there is no measure `{name}`")))?;
        let value = sql::row_value(measure.expr.as_deref(), name)?;
        self.aggregation(name, &model.words.name, &measure.aggregation, value)
    }

    fn aggregation(
        &mut self,
        name: &str,
        model: &str,
        aggregation: &Aggregation,
        value: Expr,
    ) -> Result<Simple> {
        let model = model.to_lowercase();
        let mut models = self.manifest.semantic_models.iter();
        let usual = models.find(|it| it.words.name.eq_ignore_ascii_case(&model));
        let usual = usual.and_then(|model| model.defaults.agg_time_dimension.as_ref());
        let time = aggregation.agg_time_dimension.as_ref().or(usual);
        let time =
            time.ok_or_else(|| Error::invalid("it has no agg_time_dimension"))?.to_lowercase();
        let mut sources = self.state.event_sources.iter();
        let source = sources.find(|it| it.semantic_model == model && it.time == time);
        let missing = || Error::invalid(format!("its time, `{model}.{time}`, is not carried over"));
        let source = source.ok_or_else(missing)?.name.clone();

        let mut semi_additive = None;
        if let Some(level) = &aggregation.non_additive_dimension {
            if !level.name.eq_ignore_ascii_case(&time) {
                let why =
                    format!("it is not additive over `{}`, but its time is `{time}`", level.name);
                return Err(Error::invalid(why));
            }
            let take =
                if level.window_choice.eq_ignore_ascii_case("max") { "last" } else { "first" };
            let per = level.window_groupings.iter().map(|name| self.own_member(&source, name));
            let per = per.map(|member| Ok(member?.0)).collect::<Result<_>>()?;
            semi_additive = Some((take, per));
        }
        if aggregation.agg_params.use_approximate_percentile {
            self.change("measure", name, "its percentile is exact, where dbt's is approximate");
        }
        Ok(Simple {
            file: model,
            source,
            aggregate: aggregate(aggregation, value)?,
            conditions: Vec::new(),
            semi_additive,
            last_touch_per: None,
            joins_spine: false,
            if_null: None,
        })
    }

    /// The name and the SQL of a source's own entity or dimension.
    pub(super) fn own_member(&mut self, source: &str, name: &str) -> Result<(String, Expr)> {
        let (model, name) = (self.model(), name.to_lowercase());
        let member = model.source(source).and_then(|source| source.member(&name));
        let value = member.and_then(|member| Some(member.definitions().first()?.expr.clone()));
        let missing = || Error::invalid(format!("`{source}` has no entity or dimension `{name}`"));
        Ok((name.clone(), value.ok_or_else(missing)?))
    }

    /// Writes `simple` under `name`. `about` follows the name, and `request` is its last key.
    pub(super) fn write_simple(&mut self, name: &str, about: Map, simple: &Simple, request: Map) {
        let heading = Map::default().text("name", name).and(about);
        let metric = if simple.joins_spine {
            let unfilled = self.name_of(&simple.unfilled(), &format!("{name}_unfilled"));
            heading.text("sql", fill(agg(&unfilled)))
        } else {
            let level = simple.semi_additive.iter().fold(Map::default(), |map, (take, per)| {
                map.text("take", take).with("per", Node::Names(per.clone()))
            });
            (heading.text("source", &simple.source))
                .text("sql", Expr::from(simple.aggregate.clone()))
                .maybe("where", Expr::all(simple.conditions.clone()))
                .map("semi_additive", level)
        };
        let last_touch = simple.last_touch_per.filter(|_| !simple.joins_spine);
        let request = request.maybe("last_touch_per", last_touch);
        let metric = metric.maybe("if_null", simple.if_null).map("request", request);
        self.state.draft.add(&simple.file, Section::Metrics, metric);
        self.state.simples.push((simple.clone(), name.to_owned()));
    }

    /// The name of a metric that is `simple`. If there is none, one is written as `wanted`.
    pub(super) fn name_of(&mut self, simple: &Simple, wanted: &str) -> String {
        if let Some((_, name)) = self.state.simples.iter().find(|(it, _)| it == simple) {
            return name.clone();
        }
        let name = claim(&mut self.state.metric_names, wanted);
        let about = Map::default().text("description", "A part of other metrics from dbt.");
        self.write_simple(&name, about, simple, Map::default());
        name
    }
}

/// Counts are sums, as in dbt, so that they are NULL where there are no events.
fn aggregate(aggregation: &Aggregation, value: Expr) -> Result<Aggregate> {
    use AggregateFunction::{Avg, Count, Max, Median, Min, PercentileCont, PercentileDisc, Sum};
    let of = |function, value| Aggregate::of(function, vec![value]);
    let one_if = |condition| Expr::form("CASE WHEN a THEN 1 ELSE 0 END", [condition]);
    Ok(match aggregation.agg.to_lowercase().as_str() {
        "sum" => of(Sum, value),
        "min" => of(Min, value),
        "max" => of(Max, value),
        "average" => of(Avg, value),
        "median" => of(Median, value),
        "count_distinct" => Aggregate { distinct: true, ..of(Count, value) },
        "count" if matches!(value.kind, ExprKind::Literal(Literal::Number(_))) => {
            of(Sum, Expr::number(1))
        }
        "count" => of(Sum, one_if(value.is_not_null())),
        "sum_boolean" => of(Sum, one_if(value)),
        "percentile" => {
            let parameters = &aggregation.agg_params;
            let fraction = parameters.percentile.filter(|it| (0.0..=1.0).contains(it));
            let fraction =
                fraction.ok_or_else(|| Error::invalid("it has no percentile from 0 to 1"))?;
            let fraction = Expr::literal(Literal::Number(fraction.to_string()));
            let function =
                if parameters.use_discrete_percentile { PercentileDisc } else { PercentileCont };
            Aggregate::of(function, vec![value, fraction])
        }
        other => return Err(Error::unsupported(format!("the aggregation `{other}`"))),
    })
}
