//! The gateway's edge: requests become pure types here, and results become messages.

use futures::stream::BoxStream;
use noctua_api::v1::gateway_service_server::GatewayService;
use noctua_api::{Error, ErrorKind, all, v1};
use noctua_runtime::{Deadline, compute};
use noctua_sql::Dialect;
use tonic::{Request, Response, Status};
use tracing::instrument;

use crate::answer::{Answer, Encoding};
use crate::plan::{Plan, Question};
use crate::{Gateway, engine_error};

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl GatewayService for Gateway {
    type QueryStream = BoxStream<'static, Result<v1::QueryResponse, Status>>;

    #[instrument(skip_all)]
    async fn query(&self, request: Request<v1::QueryRequest>) -> Reply<Self::QueryStream> {
        let deadline = Deadline::of(&request);
        let v1::QueryRequest { sql, settings, encoding } = request.into_inner();
        let encoding = match known(encoding, "encoding")? {
            v1::Encoding::Unspecified | v1::Encoding::Rows => Encoding::Rows,
            v1::Encoding::Arrow => Encoding::Arrow,
        };
        let question = self.question(sql, settings, self.engine.dialect());
        let answer = deadline.bound(async {
            let Plan { model_version, selection, physical } =
                self.plan(&question, deadline).await?;
            let duplicates = self.duplicate_keys(physical.key_checks, &selection.pins).await?;
            if let Some(duplicate) = duplicates.into_iter().next() {
                return Err(duplicate.into());
            }
            let batches = self.engine.execute(&physical.sql, &selection.pins).await;
            let batches = batches.map_err(engine_error)?;
            Answer::new(model_version, selection.sources, physical.columns, batches)
        });
        Ok(Response::new(answer.await?.stream(encoding, deadline)))
    }

    #[instrument(skip_all)]
    async fn compile(&self, request: Request<v1::CompileRequest>) -> Reply<v1::CompileResponse> {
        let deadline = Deadline::of(&request);
        let v1::CompileRequest { sql, settings, dialect } = request.into_inner();
        let question = self.question(sql, settings, self.dialect(dialect)?);
        let plan = deadline.bound(self.plan(&question, deadline)).await?;
        Ok(Response::new(v1::CompileResponse {
            sql: plan.physical.sql,
            dialect: v1::Dialect::from(question.dialect).into(),
            columns: plan.physical.columns,
            model_version: plan.model_version,
        }))
    }

    #[instrument(skip_all)]
    async fn explain(&self, request: Request<v1::ExplainRequest>) -> Reply<v1::ExplainResponse> {
        let deadline = Deadline::of(&request);
        let v1::ExplainRequest { sql, settings, dialect, steps } = request.into_inner();
        let question = Question {
            record_steps: steps,
            ..self.question(sql, settings, self.dialect(dialect)?)
        };
        let plan = deadline.bound(self.plan(&question, deadline)).await?;
        Ok(Response::new(v1::ExplainResponse {
            sql: plan.physical.sql,
            dialect: v1::Dialect::from(question.dialect).into(),
            model_version: plan.model_version,
            sources: all(plan.selection.sources),
            pins: all(plan.selection.pins),
            steps: all(plan.physical.steps),
        }))
    }

    #[instrument(skip_all)]
    async fn get_catalogue(
        &self,
        _: Request<v1::GetCatalogueRequest>,
    ) -> Reply<v1::GetCatalogueResponse> {
        let model = self.models.current()?;
        let model_version = model.version().into();
        let catalogue = compute(move || model.catalogue()).await?;
        Ok(Response::new(v1::GetCatalogueResponse {
            model_version,
            metrics: all(catalogue.metrics),
            dimensions: all(catalogue.dimensions),
        }))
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
    fn question(&self, sql: String, settings: Vec<v1::Setting>, dialect: Dialect) -> Question {
        let callers = settings.into_iter().map(|setting| (setting.name, setting.value));
        let settings = self.default_settings.iter().cloned().chain(callers).collect();
        Question {
            sql,
            settings,
            now: std::time::SystemTime::now().into(),
            dialect,
            record_steps: false,
        }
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
