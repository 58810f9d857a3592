//! The gateway's edge: requests become pure types here, and results become messages.

use futures::stream::BoxStream;
use noctua_api::v1::gateway_service_server::GatewayService;
use noctua_api::{Error, ErrorKind, all, v1};
use noctua_runtime::{Caller, Deadline};
use noctua_sql::Dialect;
use tonic::{Request, Response, Status};
use tracing::instrument;

use crate::Gateway;
use crate::answer::Encoding;
use crate::discretion::Discretion;
use crate::question::{Asked, Question};
use crate::witness::Witness;

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl GatewayService for Gateway {
    type QueryStream = BoxStream<'static, Result<v1::QueryResponse, Status>>;

    #[instrument(skip_all)]
    async fn query(&self, request: Request<v1::QueryRequest>) -> Reply<Self::QueryStream> {
        let (deadline, caller) = self.terms(&request);
        let place = self.running.clone().try_acquire_owned().map_err(|_| {
            Error::new(ErrorKind::Overloaded, "the gateway is running all the queries that it may")
                .with_help("try again shortly; `limits.queries` sets how many")
        })?;
        let witness =
            self.recorder.as_ref().map(|to| Witness::of(&request, to)).unwrap_or_default();
        let v1::QueryRequest { sql, settings, encoding, parameters, metric_query, metric_columns } =
            request.into_inner();
        let asked = Asked { sql, settings, parameters, metric_query, metric_columns };
        let mut discretion = Discretion::default();
        let answering = deadline.bound(async {
            let encoding = match known(encoding, "encoding")? {
                v1::Encoding::Unspecified | v1::Encoding::Rows => Encoding::Rows,
                v1::Encoding::Arrow => Encoding::Arrow,
            };
            let question = self.question(asked, &caller, deadline).await?;
            witness.translated(&question.sql);
            discretion = self.discretion(&question);
            let answer = self.answered(&Question { witness: witness.clone(), ..question }).await?;
            Ok((answer, encoding))
        });
        let answered = answering.await.inspect_err(|error| witness.failed(error));
        let (answer, encoding) = answered.map_err(|error| discretion.tell(error))?;
        Ok(Response::new(answer.stream(encoding, deadline, witness, discretion, place)))
    }

    #[instrument(skip_all)]
    async fn compile(&self, request: Request<v1::CompileRequest>) -> Reply<v1::CompileResponse> {
        let (deadline, caller) = self.terms(&request);
        let v1::CompileRequest { sql, settings, dialect, parameters, metric_query } =
            request.into_inner();
        let asked = Asked { sql, settings, parameters, metric_query, ..Asked::default() };
        let question = Question {
            dialect: self.dialect(dialect)?,
            ..self.question(asked, &caller, deadline).await?
        };
        let (plan, physical) = self.bounded(&question, self.compiled(&question)).await?;
        Ok(Response::new(v1::CompileResponse {
            sql: physical.sql,
            dialect: v1::Dialect::from(question.dialect).into(),
            columns: physical.columns,
            model_version: plan.model_version,
        }))
    }

    #[instrument(skip_all)]
    async fn explain(&self, request: Request<v1::ExplainRequest>) -> Reply<v1::ExplainResponse> {
        let (deadline, caller) = self.terms(&request);
        let v1::ExplainRequest { sql, settings, dialect, steps, parameters, metric_query } =
            request.into_inner();
        let asked = Asked { sql, settings, parameters, metric_query, ..Asked::default() };
        let question = Question {
            dialect: self.dialect(dialect)?,
            explain: true,
            record_steps: steps,
            ..self.question(asked, &caller, deadline).await?
        };
        let (plan, physical) = self.bounded(&question, self.compiled(&question)).await?;
        let (watermark, model_version) = (plan.watermark(), plan.model_version.clone());
        let told = plan.told();
        Ok(Response::new(v1::ExplainResponse {
            sql: physical.sql,
            dialect: v1::Dialect::from(question.dialect).into(),
            watermark: watermark.map(|cut| cut.to_string()),
            model_version,
            sources: all(told.sources),
            rejections: all(told.rejections),
            pins: all(told.pins),
            steps: all(physical.steps),
        }))
    }

    #[instrument(skip_all)]
    async fn describe(&self, request: Request<v1::DescribeRequest>) -> Reply<v1::DescribeResponse> {
        let (deadline, caller) = self.terms(&request);
        let v1::DescribeRequest { sql, settings, parameters, metric_columns } =
            request.into_inner();
        let asked = Asked { sql, settings, parameters, metric_columns, ..Asked::default() };
        let question = self.question(asked, &caller, deadline).await?;
        Ok(Response::new(self.bounded(&question, self.described(&question)).await?))
    }

    #[instrument(skip_all)]
    async fn get_catalogue(
        &self,
        request: Request<v1::GetCatalogueRequest>,
    ) -> Reply<v1::GetCatalogueResponse> {
        let (deadline, caller) = self.terms(&request);
        Ok(Response::new(deadline.bound(self.catalogue(&caller, request.get_ref().types)).await?))
    }

    #[instrument(skip_all)]
    async fn validate(&self, request: Request<v1::ValidateRequest>) -> Reply<v1::ValidateResponse> {
        let deadline = Deadline::of(&request);
        let v1::ValidateRequest { files, data } = request.into_inner();
        let report = deadline.bound(self.report(all(files), data)).await?;
        let count = |n| u32::try_from(n).unwrap_or(u32::MAX);
        Ok(Response::new(v1::ValidateResponse {
            model_version: report.model_version,
            faults: all(report.faults),
            duplicate_keys: all(report.duplicate_keys),
            metrics: count(report.catalogue.metrics.len()),
            dimensions: count(report.catalogue.dimensions.len()),
            keys_checked: count(report.keys_checked),
        }))
    }
}

impl Gateway {
    fn terms<T>(&self, request: &Request<T>) -> (Deadline, Caller) {
        (Deadline::of(request).within(self.limits.query_time), Caller::of(request))
    }

    /// Does the work by the question's deadline, and words a failure for its caller.
    async fn bounded<T>(
        &self,
        question: &Question,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        question.deadline.bound(work).await.map_err(|error| self.discretion(question).tell(error))
    }

    fn dialect(&self, asked: i32) -> Result<Dialect, Error> {
        match known(asked, "dialect")? {
            v1::Dialect::Unspecified => Ok(self.engine.dialect()),
            dialect => dialect.try_into(),
        }
    }
}

/// A newer client may ask for something that this gateway lacks, and must not get the default.
fn known<E: TryFrom<i32>>(number: i32, field: &str) -> Result<E, Error> {
    E::try_from(number).map_err(|_| {
        Error::new(ErrorKind::Unsupported, format!("this gateway knows no {field} {number}"))
    })
}
