//! From a caller's query to pinned tables and what serves each scan: analyze, then select.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use futures::future::try_join_all;
use moka::future::Cache;
use noctua_api::{Demand, Error, ErrorKind, ReadFailure, Selection};
use noctua_lake::Pin;
use noctua_model::{Model, Restriction};
use noctua_rewrite::{Analysis, Outcome, Physical, Request, WantedTable};
use noctua_selection::{Settings, WatermarkSetting};
use noctua_sql::{Schemas, TableName, TableSchema, Type};
use noctua_time::{Axis, Moment, Written};
use tracing::instrument;

use crate::Gateway;
use crate::peers::Calls;
use crate::question::Question;

const REMEMBERED_COLUMNS: u64 = 200_000;

/// What a query will read. All of it comes from one model.
pub(crate) struct Plan {
    pub(crate) model_version: String,
    pub(crate) restriction: Restriction,
    /// Those in force, with `watermark = true` resolved.
    pub(crate) settings: Settings,
    pub(crate) selection: Selection,
    /// The schemas that the query was analyzed with.
    analyzed: Schemas,
    /// What `watermark = true` was found to mean.
    found_watermark: Option<Moment>,
}

/// The schemas that recent queries needed, by their outline, which saves asking the catalog before
/// the selector does. They are only a guess until its pins bear them out, so a hash will do as a key.
pub(crate) struct SchemaHints(Cache<u64, Schemas>, RandomState);

impl SchemaHints {
    pub(crate) fn new() -> Self {
        let columns =
            |schemas: &Schemas| schemas.values().map(|it| it.columns.len()).sum::<usize>();
        let weigh = move |_: &u64, it: &Schemas| u32::try_from(1 + columns(it)).unwrap_or(u32::MAX);
        let hints = Cache::builder().max_capacity(REMEMBERED_COLUMNS).weigher(weigh);
        Self(hints.build(), RandomState::new())
    }
}

impl Question {
    fn request<'a>(&'a self, schemas: &'a Schemas, watermark: Option<Moment>) -> Request<'a> {
        let request = Request::new(&self.sql, schemas, self.now);
        Request { settings: &self.settings, parameters: &self.parameters, watermark, ..request }
    }
}

impl Plan {
    /// The instant at which every event source is cut.
    pub(crate) fn watermark(&self) -> Option<Written> {
        let WatermarkSetting::At(cut) = self.settings.watermark else { return None };
        let instants = Axis { ty: Type::Instant, zone: self.settings.time_zone };
        Some(instants.written(instants.place(cut)))
    }
}

impl Gateway {
    #[instrument(skip_all)]
    pub(crate) async fn plan(
        &self,
        question: &Question,
        failures: &[ReadFailure],
    ) -> Result<Plan, Error> {
        let model = self.models.current()?;
        let SchemaHints(hints, hasher) = &self.schema_hints;
        let key = hasher.hash_one((model.version(), noctua_sql::outline(&question.sql)));
        if let Some(hinted) = hints.get(&key).await {
            match self.plan_from(hinted, &model, question, failures).await {
                Err(error)
                    if matches!(error.kind, ErrorKind::Deadline | ErrorKind::Unavailable) =>
                {
                    return Err(error);
                }
                // Any other may come of a column that has since been added, or a table dropped.
                Err(_) => hints.invalidate(&key).await,
                planned => return planned,
            }
        }
        let plan = self.plan_from(Schemas::new(), &model, question, failures).await?;
        let is_pinned = |name: &TableName| plan.selection.pins.iter().any(|it| it.name == *name);
        let mut hint = plan.analyzed.clone();
        hint.retain(|name, _| is_pinned(name));
        hints.insert(key, hint).await;
        Ok(plan)
    }

    /// Fails with a conflict unless each of the `guessed` schemas proves to be its table's.
    async fn plan_from(
        &self,
        guessed: Schemas,
        model: &Model,
        question: &Question,
        failures: &[ReadFailure],
    ) -> Result<Plan, Error> {
        let (model_version, restriction) =
            (model.version().to_owned(), question.restriction(model));
        let calls = self.calls(question, &model_version);
        let demand = |Analysis { needs, tables, settings, .. }| Demand {
            model_version: model_version.clone(),
            needs,
            tables,
            settings,
            now: question.now,
        };

        let mut unproven: BTreeSet<_> = guessed.keys().cloned().collect();
        let mut schemas = guessed;
        let mut asked = demand(self.analyze(&calls, question, &mut schemas, None).await?);

        let (mut found_watermark, mut pins) = (None, Vec::new());
        if asked.settings.watermark == WatermarkSetting::Oldest && !asked.needs.is_empty() {
            let (watermark, pinned) = calls.find_watermark(asked).await?;
            (found_watermark, pins) = (Some(watermark), pinned);
            asked = demand(self.analyze(&calls, question, &mut schemas, found_watermark).await?);
        }
        let settings = asked.settings.clone();
        let appended_files = self.engine.opens_subsets_freely();
        let selection =
            calls.select(asked, pins, failures, question.explain, appended_files).await?;
        for pin in &selection.pins {
            match schemas.get(&pin.name) {
                Some(analyzed) if *analyzed != pin.schema => unproven.insert(pin.name.clone()),
                _ => unproven.remove(&pin.name),
            };
        }
        if let Some(table) = unproven.first() {
            let message = format!("the columns of {table} changed while planning");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let analyzed = schemas;
        Ok(Plan { model_version, restriction, settings, selection, analyzed, found_watermark })
    }

    /// The SQL reads those of the plan's `appended` files that are given.
    #[instrument(skip_all)]
    pub(crate) async fn bind(
        &self,
        question: &Question,
        plan: &Plan,
        appended: &[Pin],
    ) -> Result<Physical, Error> {
        let mut schemas = plan.analyzed.clone();
        for pin in plan.selection.pins.iter().chain(appended) {
            schemas.entry(pin.name.clone()).or_insert_with(|| pin.schema.clone());
        }
        let request = Request {
            readings: &plan.selection.readings,
            record_steps: question.record_steps,
            ..question.request(&schemas, plan.found_watermark)
        };
        self.calls(question, &plan.model_version).bind(&request, question.dialect).await
    }

    fn calls<'a>(&'a self, question: &'a Question, model_version: &'a str) -> Calls<'a> {
        Calls {
            peers: &self.peers,
            model_version,
            viewer: question.viewer.as_ref(),
            deadline: question.deadline,
        }
    }

    /// The rewriter reads no catalog, so it is asked again until it has every schema it wants.
    /// Each round must add a table that exists, which bounds them.
    async fn analyze(
        &self,
        calls: &Calls<'_>,
        question: &Question,
        schemas: &mut Schemas,
        watermark: Option<Moment>,
    ) -> Result<Analysis, Error> {
        loop {
            let wanted = match calls.analyze(&question.request(schemas, watermark)).await? {
                Outcome::Analysis(analysis) => {
                    question.witness.analyzed(calls.model_version, &analysis);
                    return Ok(analysis);
                }
                Outcome::NeedsSchemas(wanted) => wanted,
            };
            let known = schemas.len();
            schemas.extend(try_join_all(wanted.into_iter().map(|table| self.schema(table))).await?);
            if schemas.len() == known {
                return Err(Error::internal("the rewriter asked for schemas that it had"));
            }
        }
    }

    async fn schema(&self, wanted: WantedTable) -> Result<(TableName, TableSchema), Error> {
        match self.lake.pin(&wanted.name).await {
            Ok(pin) => Ok((wanted.name, pin.schema)),
            Err(error @ noctua_lake::Error::NoSuchTable { .. }) if wanted.span.is_none() => {
                Err(Error::from(error).with_help(
                    "the model reads it: create it with `noctua load`, or fix the model",
                ))
            }
            Err(error) => Err(Error { span: wanted.span, ..error.into() }),
        }
    }
}
