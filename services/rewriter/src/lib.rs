//! The service that turns MinervaSQL into physical SQL.
//!
//! It is `noctua-rewrite` behind gRPC: it keeps no state, and reads no catalog.

use noctua_api::v1::rewriter_service_server::{RewriterService, RewriterServiceServer};
use noctua_api::{Error, MAX_MESSAGE_BYTES, required, try_all, v1};
use noctua_model::{Model, Restriction};
use noctua_runtime::{Deadline, Models, compute};
use noctua_sql::{Dialect, Schemas, parse_expr};
use noctua_time::Moment;
use tonic::{Request, Response, Status};
use tracing::instrument;

/// Where `noctua-rewriter` listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7421";

/// The rewriter, to add to a [`noctua_runtime::Server`].
pub fn service(models: Models) -> RewriterServiceServer<impl RewriterService> {
    RewriterServiceServer::new(Rewriter { models }).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

struct Rewriter {
    models: Models,
}

#[tonic::async_trait]
impl RewriterService for Rewriter {
    #[instrument(skip_all)]
    async fn analyze(
        &self,
        request: Request<v1::AnalyzeRequest>,
    ) -> Result<Response<v1::AnalyzeResponse>, Status> {
        let deadline = Deadline::of(&request);
        let v1::AnalyzeRequest { model_version, statement } = request.into_inner();
        let outcome =
            self.rewrite(&model_version, statement, Vec::new(), noctua_rewrite::analyze_for);
        Ok(Response::new(deadline.bound(outcome).await?.into()))
    }

    #[instrument(skip_all)]
    async fn bind(
        &self,
        request: Request<v1::BindRequest>,
    ) -> Result<Response<v1::BindResponse>, Status> {
        let deadline = Deadline::of(&request);
        let dialect = Dialect::try_from(request.get_ref().dialect())?;
        let v1::BindRequest { model_version, statement, readings, .. } = request.into_inner();
        let physical = self.rewrite(
            &model_version,
            statement,
            readings,
            move |restriction, model, request| {
                noctua_rewrite::bind_for(restriction, model, request, dialect)
            },
        );
        Ok(Response::new(deadline.bound(physical).await?.into()))
    }
}

impl Rewriter {
    /// Runs one pass of the rewriter over a statement, with the model that the caller means.
    async fn rewrite<T, Pass>(
        &self,
        model_version: &str,
        statement: Option<v1::Statement>,
        readings: Vec<v1::Reading>,
        pass: Pass,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        Pass:
            FnOnce(&Restriction, &Model, &noctua_rewrite::Request) -> Result<T, noctua_sql::Error>,
        Pass: Send + 'static,
    {
        let v1::Statement { sql, settings, schemas, steps, parameters, now, watermark, viewer } =
            required(statement, "statement")?;
        let settings: Vec<_> = settings.into_iter().map(|s| (s.name, s.value)).collect();
        let schemas = Schemas::from_iter(try_all(schemas)?);
        let model = self.models.at(model_version).await?;
        let rewritten = compute(move || {
            let parameters: Result<Vec<_>, _> =
                parameters.iter().map(|text| parse_expr(text)).collect();
            let request = noctua_rewrite::Request {
                settings: &settings,
                parameters: &parameters?,
                watermark: watermark.map(Moment),
                readings: &try_all(readings)?,
                record_steps: steps,
                ..noctua_rewrite::Request::new(&sql, &schemas, Moment(now))
            };
            let restriction = viewer.map(|it| model.restriction(&it.into())).unwrap_or_default();
            Ok::<_, Error>(pass(&restriction, &model, &request)?)
        });
        rewritten.await?
    }
}
