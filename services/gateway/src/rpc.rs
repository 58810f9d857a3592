//! The gateway's edge: requests become pure types here, and results become messages.

use futures::stream::BoxStream;
use noctua_api::v1::gateway_service_server::GatewayService;
use noctua_api::{Error, ErrorKind, all, read_parameters, v1};
use noctua_runtime::{Deadline, compute};
use noctua_sql::{Dialect, MAX_SQL_BYTES};
use tonic::{Request, Response, Status};
use tracing::instrument;

use crate::Gateway;
use crate::answer::Encoding;
use crate::plan::Question;
use crate::witness::Witness;

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl GatewayService for Gateway {
    type QueryStream = BoxStream<'static, Result<v1::QueryResponse, Status>>;

    #[instrument(skip_all)]
    async fn query(&self, request: Request<v1::QueryRequest>) -> Reply<Self::QueryStream> {
        let deadline = Deadline::of(&request);
        let witness =
            self.recorder.as_ref().map(|to| Witness::of(&request, to)).unwrap_or_default();
        let v1::QueryRequest { sql, settings, encoding, parameters } = request.into_inner();
        let answering = deadline.bound(async {
            let encoding = match known(encoding, "encoding")? {
                v1::Encoding::Unspecified | v1::Encoding::Rows => Encoding::Rows,
                v1::Encoding::Arrow => Encoding::Arrow,
            };
            let question = self.question(sql, settings, parameters, deadline)?;
            let answer = self.answered(&Question { witness: witness.clone(), ..question }).await?;
            Ok((answer, encoding))
        });
        let (answer, encoding) = answering.await.inspect_err(|error| witness.failed(error))?;
        Ok(Response::new(answer.stream(encoding, deadline, witness)))
    }

    #[instrument(skip_all)]
    async fn compile(&self, request: Request<v1::CompileRequest>) -> Reply<v1::CompileResponse> {
        let deadline = Deadline::of(&request);
        let v1::CompileRequest { sql, settings, dialect, parameters } = request.into_inner();
        let question = Question {
            dialect: self.dialect(dialect)?,
            ..self.question(sql, settings, parameters, deadline)?
        };
        let (plan, physical) = deadline.bound(self.compiled(&question)).await?;
        Ok(Response::new(v1::CompileResponse {
            sql: physical.sql,
            dialect: v1::Dialect::from(question.dialect).into(),
            columns: physical.columns,
            model_version: plan.model_version,
        }))
    }

    #[instrument(skip_all)]
    async fn explain(&self, request: Request<v1::ExplainRequest>) -> Reply<v1::ExplainResponse> {
        let deadline = Deadline::of(&request);
        let v1::ExplainRequest { sql, settings, dialect, steps, parameters } = request.into_inner();
        let question = Question {
            dialect: self.dialect(dialect)?,
            explain: true,
            record_steps: steps,
            ..self.question(sql, settings, parameters, deadline)?
        };
        let (plan, physical) = deadline.bound(self.compiled(&question)).await?;
        Ok(Response::new(v1::ExplainResponse {
            sql: physical.sql,
            dialect: v1::Dialect::from(question.dialect).into(),
            watermark: plan.watermark().map(|cut| cut.to_string()),
            model_version: plan.model_version,
            sources: all(plan.selection.sources),
            rejections: all(plan.selection.rejections),
            pins: all(plan.selection.pins),
            steps: all(physical.steps),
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
    fn question(
        &self,
        sql: String,
        settings: Vec<v1::Setting>,
        parameters: Vec<v1::Value>,
        deadline: Deadline,
    ) -> Result<Question, Error> {
        if sql.len() > MAX_SQL_BYTES {
            let (bytes, limit) = (sql.len(), MAX_SQL_BYTES >> 20);
            let message = format!("the SQL is {bytes} bytes long, and the limit is {limit} MiB");
            return Err(Error::new(ErrorKind::Limit, message)
                .with_help("load a long list of values into a table, and join to it"));
        }
        let callers = settings.into_iter().map(|setting| (setting.name, setting.value));
        Ok(Question {
            sql,
            settings: self.default_settings.iter().cloned().chain(callers).collect(),
            parameters: read_parameters(parameters)?,
            now: std::time::SystemTime::now().into(),
            deadline,
            dialect: self.engine.dialect(),
            explain: false,
            record_steps: false,
            witness: Witness::default(),
        })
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
