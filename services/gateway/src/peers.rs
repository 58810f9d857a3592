//! Calls to the rewriter and the source selector, in pure types.

use noctua_api::v1::rewriter_service_client::RewriterServiceClient;
use noctua_api::v1::source_selector_service_client::SourceSelectorServiceClient;
use noctua_api::{
    Demand, Error, ErrorKind, MAX_MESSAGE_BYTES, ReadFailure, Selection, all, try_all, v1,
};
use noctua_lake::Pin;
use noctua_model::Viewer;
use noctua_rewrite::{Outcome, Physical, Request};
use noctua_runtime::{Deadline, Link};
use noctua_sql::Dialect;
use noctua_time::Moment;
use tonic::transport::Channel;
use tonic::{Response, Status};

/// The ways to the services that the gateway calls: channels, or [`Link`]s.
#[derive(Clone, Debug)]
pub struct Peers<C = Channel> {
    /// Serves `noctua.v1.RewriterService`.
    pub rewriter: C,
    /// Serves `noctua.v1.SourceSelectorService`.
    pub source_selector: C,
}

/// The peers, as one attempt at a query calls them: about one model and one caller, and by one deadline.
pub(crate) struct Calls<'a> {
    pub(crate) peers: &'a Peers<Link>,
    pub(crate) model_version: &'a str,
    pub(crate) viewer: Option<&'a Viewer>,
    pub(crate) deadline: Deadline,
}

impl Calls<'_> {
    pub(crate) async fn analyze(&self, request: &Request<'_>) -> Result<Outcome, Error> {
        let request = v1::AnalyzeRequest {
            model_version: self.model_version.into(),
            statement: Some(statement(request, self.viewer)),
        };
        reply("rewriter", self.rewriter().analyze(self.deadline.request(request)).await)
    }

    pub(crate) async fn find_watermark(&self, demand: Demand) -> Result<(Moment, Vec<Pin>), Error> {
        let request =
            self.deadline.request(v1::FindWatermarkRequest { demand: Some(demand.into()) });
        let found = answered("source selector", self.selector().find_watermark(request).await)?;
        Ok((Moment(found.watermark), try_all(found.pins).map_err(Error::internal)?))
    }

    pub(crate) async fn select(
        &self,
        demand: Demand,
        pins: Vec<Pin>,
        failures: &[ReadFailure],
        explain: bool,
        appended_files: bool,
    ) -> Result<Selection, Error> {
        let (demand, failures) = (Some(demand.into()), all(failures.to_vec()));
        let request =
            v1::SelectRequest { demand, pins: all(pins), failures, explain, appended_files };
        reply("source selector", self.selector().select(self.deadline.request(request)).await)
    }

    pub(crate) async fn bind(
        &self,
        request: &Request<'_>,
        dialect: Dialect,
    ) -> Result<Physical, Error> {
        let request = v1::BindRequest {
            model_version: self.model_version.into(),
            statement: Some(statement(request, self.viewer)),
            dialect: v1::Dialect::from(dialect).into(),
            readings: all(request.readings.to_vec()),
        };
        reply("rewriter", self.rewriter().bind(self.deadline.request(request)).await)
    }

    fn selector(&self) -> SourceSelectorServiceClient<Link> {
        SourceSelectorServiceClient::new(self.peers.source_selector.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    fn rewriter(&self) -> RewriterServiceClient<Link> {
        RewriterServiceClient::new(self.peers.rewriter.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

fn statement(request: &Request, viewer: Option<&Viewer>) -> v1::Statement {
    v1::Statement {
        sql: request.sql.into(),
        settings: noctua_api::settings(request.settings),
        schemas: all(request.schemas.clone()),
        steps: request.record_steps,
        parameters: request.parameters.iter().map(ToString::to_string).collect(),
        now: request.now.0,
        watermark: request.watermark.map(|at| at.0),
        viewer: viewer.cloned().map(Into::into),
    }
}

fn reply<M, T>(peer: &str, reply: Result<Response<M>, Status>) -> Result<T, Error>
where
    M: TryInto<T, Error = Error>,
{
    answered(peer, reply)?.try_into().map_err(Error::internal)
}

/// Names the peer when it is down, or the client would think that the gateway is.
fn answered<M>(peer: &str, reply: Result<Response<M>, Status>) -> Result<M, Error> {
    match reply.map_err(Error::from) {
        Ok(response) => Ok(response.into_inner()),
        Err(error) if error.kind == ErrorKind::Unavailable => Err(Error {
            message: format!("the gateway's call to the {peer} failed: {error}"),
            ..error
        }),
        Err(error) => Err(error),
    }
}
