//! The parts of `semantic_manifest.json` that have a meaning here, in both of dbt's specs.
//!
//! Kinds and grains stay text, so that one that a later dbt adds costs a metric and not the import.

use noctua_sql::Error;
use serde::Deserialize;
use serde_json::Value;

use crate::Result;

/// Declares structs whose every field may be missing.
macro_rules! records {
    ($($(#[$meta:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$meta])*
        #[derive(Default, Deserialize)]
        #[serde(default)]
        pub(super) struct $name { $($(#[$attribute])* pub(super) $field: $type,)* }
    )*};
}

records! {
    Manifest {
        semantic_models: Vec<SemanticModel>,
        metrics: Vec<Metric>,
        project_configuration: Configuration,
        saved_queries: Vec<Named>,
    }
    Named { name: String, }
    /// What people are told about a thing.
    Words { name: String, description: Option<String>, label: Option<String>, config: Config, }
    Config { meta: Value, }
    Configuration {
        time_spines: Vec<TimeSpine>,
        time_spine_table_configurations: Vec<OldTimeSpine>,
    }
    TimeSpine {
        node_relation: Relation,
        primary_column: SpineColumn,
        custom_granularities: Vec<CustomGrain>,
    }
    SpineColumn { name: String, time_granularity: String, }
    CustomGrain { name: String, column_name: Option<String>, }
    OldTimeSpine { location: String, column_name: String, grain: String, }
    Relation { alias: String, schema_name: String, }
    SemanticModel {
        #[serde(flatten)] words: Words,
        node_relation: Relation,
        defaults: Defaults,
        primary_entity: Option<String>,
        entities: Vec<Entity>,
        dimensions: Vec<Dimension>,
        measures: Vec<Measure>,
    }
    Defaults { agg_time_dimension: Option<String>, }
    Entity {
        #[serde(flatten)] words: Words,
        #[serde(rename = "type")] kind: String,
        expr: Option<String>,
    }
    Dimension {
        #[serde(flatten)] words: Words,
        #[serde(rename = "type")] kind: String,
        expr: Option<String>,
        is_partition: bool,
        type_params: TimeParameters,
    }
    TimeParameters { time_granularity: Option<String>, validity_params: Validity, }
    Validity { is_start: bool, is_end: bool, }
    Measure {
        #[serde(flatten)] words: Words,
        #[serde(flatten)] aggregation: Aggregation,
        expr: Option<String>,
    }
    Aggregation {
        /// Only in the newer spec, where a metric holds its own aggregation.
        semantic_model: String,
        agg: String,
        agg_params: Percentile,
        agg_time_dimension: Option<String>,
        non_additive_dimension: Option<NonAdditive>,
    }
    Percentile {
        percentile: Option<f64>,
        use_discrete_percentile: bool,
        use_approximate_percentile: bool,
    }
    NonAdditive { name: String, window_choice: String, window_groupings: Vec<String>, }
    Metric {
        #[serde(flatten)] words: Words,
        #[serde(rename = "type")] kind: String,
        type_params: Parameters,
        filter: Filter,
        time_granularity: Option<String>,
    }
    Parameters {
        measure: Option<Input>,
        metric_aggregation_params: Option<Aggregation>,
        expr: Option<String>,
        join_to_timespine: bool,
        fill_nulls_with: Option<i64>,
        numerator: Option<Input>,
        denominator: Option<Input>,
        metrics: Vec<Input>,
        window: Option<Window>,
        grain_to_date: Option<String>,
        cumulative_type_params: Cumulative,
        conversion_type_params: Option<Conversion>,
    }
    /// A measure or a metric, as another metric uses it.
    Input {
        name: String,
        alias: Option<String>,
        filter: Filter,
        join_to_timespine: bool,
        fill_nulls_with: Option<i64>,
        offset_window: Option<Window>,
        offset_to_grain: Option<String>,
    }
    Window { count: i32, granularity: String, }
    Cumulative {
        metric: Option<Input>,
        window: Option<Window>,
        grain_to_date: Option<String>,
        period_agg: Option<String>,
    }
    Conversion {
        base_measure: Option<Input>,
        base_metric: Option<Input>,
        conversion_measure: Option<Input>,
        conversion_metric: Option<Input>,
        entity: String,
        calculation: Option<String>,
        window: Option<Window>,
        constant_properties: Vec<Property>,
    }
    Property { base_property: String, conversion_property: String, }
    /// The first manifests had one template, where later ones have a list.
    Filter { where_sql_template: Option<String>, where_filters: Vec<Filter>, }
}

impl Manifest {
    pub(super) fn parse(json: &str) -> Result<Self> {
        let refuse = |why: String| {
            Error::invalid(why).help("run `dbt parse`, and import target/semantic_manifest.json")
        };
        let mut value: Value = serde_json::from_str(json)
            .map_err(|error| refuse(format!("it is not JSON: {error}")))?;
        if !value["semantic_models"].is_array() {
            return Err(refuse("it is not a semantic manifest".into()));
        }
        drop_nulls(&mut value);
        let manifest = Self::deserialize(value);
        manifest.map_err(|error| refuse(format!("it is not a semantic manifest: {error}")))
    }

    pub(super) fn metric(&self, name: &str) -> Result<&Metric> {
        let found = self.metrics.iter().find(|it| it.words.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::invalid(format!("there is no metric `{name}`")))
    }

    pub(super) fn measures(&self) -> impl Iterator<Item = (&SemanticModel, &Measure)> {
        let models = self.semantic_models.iter();
        models.flat_map(|model| model.measures.iter().map(move |measure| (model, measure)))
    }
}

/// dbt writes null for whatever is left out.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl Filter {
    pub(super) fn templates(&self) -> Vec<&str> {
        let inner = self.where_filters.iter().flat_map(Self::templates);
        self.where_sql_template.as_deref().into_iter().chain(inner).collect()
    }
}

impl Parameters {
    /// The measures that a metric names.
    pub(super) fn measures(&self) -> impl Iterator<Item = &Input> {
        let conversion = self.conversion_type_params.iter();
        let pair = conversion.flat_map(|it| it.base_measure.iter().chain(&it.conversion_measure));
        self.measure.iter().chain(pair)
    }
}
