//! From a caller's query to pinned tables and what serves each scan: analyze, then select.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use moka::future::Cache;
use noctua_api::{Demand, Error, ErrorKind, ReadFailure, Selection};
use noctua_model::Restriction;
use noctua_rewrite::{Analysis, Outcome, Physical, Request, WantedTable};
use noctua_selection::{Settings, WatermarkSetting};
use noctua_sql::{Schemas, TableName, TableSchema, Type};
use noctua_time::{Axis, Moment, Written};
use tracing::instrument;

use crate::Gateway;
use crate::peers::Calls;
use crate::question::Question;

const REMEMBERED_QUERIES: u64 = 10_000;

/// What a query will read. All of it comes from one model.
pub(crate) struct Plan {
    pub(crate) model_version: String,
    pub(crate) restriction: Restriction,
    /// Those in force, with `watermark = true` resolved.
    pub(crate) settings: Settings,
    pub(crate) selection: Selection,
    schemas: Schemas,
    /// What `watermark = true` was found to mean.
    found_watermark: Option<Moment>,
}

/// The tables that each recent query's analysis asked for, which saves asking again. It is only a
/// hint, so a hash of the text will do.
pub(crate) struct TableHints(Cache<u64, Arc<[TableName]>>, RandomState);

impl TableHints {
    pub(crate) fn new() -> Self {
        Self(Cache::new(REMEMBERED_QUERIES), RandomState::new())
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
        let (model_version, restriction) =
            (model.version().to_owned(), question.restriction(&model));
        let calls = self.calls(question, &model_version);
        let demand = |Analysis { needs, tables, settings, .. }| Demand {
            model_version: model_version.clone(),
            needs,
            tables,
            settings,
            now: question.now,
        };

        let hint = self.table_hints.1.hash_one((&model_version, &question.sql));
        let mut schemas = self.hinted_schemas(hint).await;
        let mut asked = demand(self.analyze(&calls, question, &mut schemas, None).await?);
        self.table_hints.0.insert(hint, schemas.keys().cloned().collect()).await;

        let (mut found_watermark, mut pins) = (None, Vec::new());
        if asked.settings.watermark == WatermarkSetting::Oldest && !asked.needs.is_empty() {
            let (watermark, pinned) = calls.find_watermark(asked).await?;
            (found_watermark, pins) = (Some(watermark), pinned);
            asked = demand(self.analyze(&calls, question, &mut schemas, found_watermark).await?);
        }
        let settings = asked.settings.clone();
        let selection = calls.select(asked, pins, failures, question.explain).await?;
        for pin in &selection.pins {
            let analyzed = schemas.insert(pin.name.clone(), pin.schema.clone());
            if analyzed.is_some_and(|schema| schema != pin.schema) {
                let message = format!("the columns of {} changed while planning", pin.name);
                return Err(Error::new(ErrorKind::Conflict, message));
            }
        }
        Ok(Plan { model_version, restriction, settings, selection, schemas, found_watermark })
    }

    #[instrument(skip_all)]
    pub(crate) async fn bind(&self, question: &Question, plan: &Plan) -> Result<Physical, Error> {
        let request = Request {
            readings: &plan.selection.readings,
            record_steps: question.record_steps,
            ..question.request(&plan.schemas, plan.found_watermark)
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

    /// A table that has gone is left out: if the query still needs it, analysis will say where.
    async fn hinted_schemas(&self, hint: u64) -> Schemas {
        let tables = self.table_hints.0.get(&hint).await.unwrap_or_default();
        let pins = join_all(tables.iter().map(|table| self.lake.pin(table))).await;
        pins.into_iter().flatten().map(|pin| (pin.name, pin.schema)).collect()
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
