//! From what a caller sent to MinervaSQL, with all else that its answer depends on.

use std::time::SystemTime;

use noctua_api::{Error, ErrorKind, read_parameters, v1};
use noctua_dbt::MetricQuery;
use noctua_model::{Model, Restriction, Viewer};
use noctua_runtime::{Caller, Deadline, compute};
use noctua_sql::ast::Expr;
use noctua_sql::{Dialect, MAX_SQL_BYTES};
use noctua_time::Moment;
use prost::Message;

use crate::Gateway;
use crate::witness::Witness;

/// The fields that requests about a query share.
#[derive(Default)]
pub(crate) struct Asked {
    pub(crate) sql: String,
    pub(crate) settings: Vec<v1::Setting>,
    pub(crate) parameters: Vec<v1::Value>,
    pub(crate) metric_query: Option<v1::MetricQuery>,
    pub(crate) metric_columns: bool,
}

/// A query as the caller put it.
pub(crate) struct Question {
    pub(crate) sql: String,
    /// The project's defaults, then the caller's.
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) parameters: Vec<Expr>,
    /// None where nobody is authenticated.
    pub(crate) viewer: Option<Viewer>,
    /// Whether `sql` was made of what they sent, so that a place in it would mean nothing to them.
    pub(crate) is_translated: bool,
    /// One instant for the whole query, however many attempts it takes.
    pub(crate) now: Moment,
    pub(crate) deadline: Deadline,
    pub(crate) dialect: Dialect,
    /// Whether every dataset that is passed over must have its reason.
    pub(crate) explain: bool,
    pub(crate) record_steps: bool,
    pub(crate) witness: Witness,
}

impl Question {
    pub(crate) fn restriction(&self, model: &Model) -> Restriction {
        self.viewer.as_ref().map(|viewer| model.restriction(viewer)).unwrap_or_default()
    }
}

impl Gateway {
    pub(crate) async fn question(
        &self,
        asked: Asked,
        caller: &Caller,
        deadline: Deadline,
    ) -> Result<Question, Error> {
        let Asked { sql, settings, parameters, metric_query, metric_columns } = asked;
        let bytes = sql.len() + metric_query.as_ref().map_or(0, Message::encoded_len);
        if bytes > MAX_SQL_BYTES {
            let limit = MAX_SQL_BYTES >> 20;
            let message = format!("the SQL is {bytes} bytes long, and the limit is {limit} MiB");
            return Err(Error::new(ErrorKind::Limit, message)
                .with_help("load a long list of values into a table, and join to it"));
        } else if metric_query.is_some() && !sql.is_empty() {
            return Err(Error::new(
                ErrorKind::Invalid,
                "give `sql` or `metric_query`, and not both",
            ));
        }
        let callers = settings.into_iter().map(|setting| (setting.name, setting.value));
        let mut question = Question {
            sql,
            settings: self.default_settings.iter().cloned().chain(callers).collect(),
            parameters: read_parameters(parameters)?,
            viewer: caller.viewer(),
            is_translated: false,
            now: SystemTime::now().into(),
            deadline,
            dialect: self.engine.dialect(),
            explain: false,
            record_steps: false,
            witness: Witness::default(),
        };
        if metric_query.is_none() && !metric_columns {
            return Ok(question);
        }
        let model = self.models.current()?;
        let translate = move || {
            let restriction = question.restriction(&model);
            let translated = match metric_query {
                Some(query) => Some(read(query).to_sql(&model, &restriction)?),
                None => noctua_columns::translate(
                    &question.sql,
                    &question.parameters,
                    &model,
                    &restriction,
                )?,
            };
            if let Some(sql) = translated {
                (question.sql, question.is_translated) = (sql, true);
                question.parameters.retain(|_| !metric_columns);
            }
            Ok(question)
        };
        compute(translate).await?
    }
}

fn read(query: v1::MetricQuery) -> MetricQuery {
    let v1::MetricQuery { metrics, group_by, filters, start_time, end_time, order_by, limit } =
        query;
    MetricQuery { metrics, group_by, filters, start_time, end_time, order_by, limit }
}
