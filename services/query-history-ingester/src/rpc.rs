//! The gRPC edge.

use futures::stream::{self, BoxStream, StreamExt};
use noctua_api::v1::query_history_service_server::QueryHistoryService;
use noctua_api::{Error, ErrorKind, v1};
use noctua_runtime::{Deadline, Stopping};
use tonic::{Request, Response, Status};
use tracing::{Instrument, instrument};

use crate::Ingester;
use crate::filter::Filter;
use crate::subscribe::Subscription;

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl QueryHistoryService for Ingester {
    #[instrument(skip_all)]
    async fn record(&self, request: Request<v1::RecordRequest>) -> Reply<v1::RecordResponse> {
        let (deadline, history) = (Deadline::of(&request), self.0.clone());
        // It holds the log's lock, and so must run to its end even if the caller leaves.
        let work = async move { history.record(request.into_inner()).await };
        let task = tokio::spawn(work.in_current_span());
        let recorded = deadline.bound(async { task.await.map_err(Error::internal)? }).await?;
        Ok(Response::new(v1::RecordResponse { recorded: recorded.try_into().unwrap_or(u32::MAX) }))
    }

    type SubscribeStream = BoxStream<'static, Result<v1::SubscribeResponse, Status>>;

    #[instrument(skip_all)]
    async fn subscribe(
        &self,
        request: Request<v1::SubscribeRequest>,
    ) -> Reply<Self::SubscribeStream> {
        let (deadline, stopping) = (Deadline::of(&request), Stopping::of(&request));
        let v1::SubscribeRequest { cursor, filter } = request.into_inner();
        let cursor = (!cursor.is_empty()).then(|| cursor.parse()).transpose()?;
        let filter = Filter::new(filter.unwrap_or_default())?;
        let subscription =
            deadline.bound(Subscription::open(self.0.clone(), cursor, filter)).await?;
        let first = subscription.response(Vec::new());
        let rest = stream::try_unfold(subscription, move |mut subscription| {
            let stopping = stopping.clone();
            async move {
                let response = tokio::select! {
                    response = deadline.bound(subscription.next()) => response,
                    () = stopping.asked() => Err(server_is_stopping()),
                };
                Ok(Some((response?, subscription)))
            }
        });
        Ok(Response::new(stream::iter([Ok(first)]).chain(rest).boxed()))
    }

    #[instrument(skip_all)]
    async fn search(&self, request: Request<v1::SearchRequest>) -> Reply<v1::SearchResponse> {
        let deadline = Deadline::of(&request);
        Ok(Response::new(deadline.bound(self.0.search(request.into_inner())).await?))
    }

    #[instrument(skip_all)]
    async fn workload(&self, request: Request<v1::WorkloadRequest>) -> Reply<v1::WorkloadResponse> {
        let deadline = Deadline::of(&request);
        Ok(Response::new(deadline.bound(self.0.workload(request.into_inner())).await?))
    }

    #[instrument(skip_all)]
    async fn get_history_status(
        &self,
        request: Request<v1::GetHistoryStatusRequest>,
    ) -> Reply<v1::GetHistoryStatusResponse> {
        Ok(Response::new(Deadline::of(&request).bound(self.0.status()).await?))
    }
}

fn server_is_stopping() -> Error {
    Error::new(ErrorKind::Unavailable, "the server is stopping")
        .with_help("subscribe again from the last cursor, and no event is missed")
}
