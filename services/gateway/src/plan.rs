//! From a caller's query to physical SQL over pinned tables: analyze, select, bind.

use std::time::Duration;

use futures::future::try_join_all;
use noctua_api::{Error, ErrorKind, Selection};
use noctua_rewrite::{Analysis, Outcome, Physical, Request, WantedTable};
use noctua_runtime::Deadline;
use noctua_sql::{Dialect, MAX_SQL_BYTES, Schemas, TableName, TableSchema};
use noctua_time::Moment;
use tracing::{debug, instrument};

use crate::Gateway;
use crate::peers::Calls;

/// The pauses before each new attempt, in milliseconds, when services disagree on the model.
const RETRY_PAUSES: [u64; 6] = [0, 50, 150, 300, 500, 1000];

/// A query as the caller put it.
pub(crate) struct Question {
    pub(crate) sql: String,
    /// The project's defaults, then the caller's.
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) now: Moment,
    pub(crate) dialect: Dialect,
    pub(crate) record_steps: bool,
}

/// A query that is ready to run. All of it comes from one model.
pub(crate) struct Plan {
    pub(crate) model_version: String,
    pub(crate) selection: Selection,
    pub(crate) physical: Physical,
}

impl Question {
    fn request<'a>(&'a self, schemas: &'a Schemas) -> Request<'a> {
        Request { settings: &self.settings, ..Request::new(&self.sql, schemas, self.now) }
    }
}

impl Gateway {
    #[instrument(skip_all)]
    pub(crate) async fn plan(
        &self,
        question: &Question,
        deadline: Deadline,
    ) -> Result<Plan, Error> {
        if question.sql.len() > MAX_SQL_BYTES {
            let (bytes, limit) = (question.sql.len(), MAX_SQL_BYTES >> 20);
            let message = format!("the SQL is {bytes} bytes long, and the limit is {limit} MiB");
            return Err(Error::new(ErrorKind::Limit, message)
                .with_help("load a long list of values into a table, and join to it"));
        }
        for pause in RETRY_PAUSES {
            match self.attempt(question, deadline).await {
                Err(error) if error.kind == ErrorKind::Conflict => debug!("trying again: {error}"),
                outcome => return outcome,
            }
            tokio::time::sleep(Duration::from_millis(pause)).await;
            self.models.reload().await;
        }
        self.attempt(question, deadline).await
    }

    async fn attempt(&self, question: &Question, deadline: Deadline) -> Result<Plan, Error> {
        let model_version = self.models.current()?.version().to_owned();
        let calls = Calls { peers: &self.peers, model_version: &model_version, deadline };

        let (analysis, mut schemas) = self.analyze_with_schemas(&calls, question).await?;
        let selection = calls.select(analysis).await?;
        for pin in &selection.pins {
            let analyzed = schemas.insert(pin.name.clone(), pin.schema.clone());
            if analyzed.is_some_and(|schema| schema != pin.schema) {
                let message = format!("the columns of {} changed while planning", pin.name);
                return Err(Error::new(ErrorKind::Conflict, message));
            }
        }
        let request = Request { record_steps: question.record_steps, ..question.request(&schemas) };
        let physical = calls.bind(&request, question.dialect).await?;
        Ok(Plan { model_version, selection, physical })
    }

    /// The rewriter reads no catalog, so it is asked again until it has every schema it wants.
    /// Each round must add a table that exists, which bounds them.
    async fn analyze_with_schemas(
        &self,
        calls: &Calls<'_>,
        question: &Question,
    ) -> Result<(Analysis, Schemas), Error> {
        let mut schemas = Schemas::new();
        loop {
            let wanted = match calls.analyze(&question.request(&schemas)).await? {
                Outcome::Analysis(analysis) => return Ok((analysis, schemas)),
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
