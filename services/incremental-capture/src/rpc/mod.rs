//! The gRPC edge.

mod requests;
mod responses;

use futures::stream::{self, BoxStream, StreamExt};
use noctua_api::v1::incremental_capture_service_server::IncrementalCaptureService;
use noctua_api::{Error, ErrorKind, v1};
use noctua_runtime::{Caller, Deadline, Stopping};
use tokio::sync::oneshot;
use tonic::{Request, Response, Status};
use tracing::{Instrument, instrument};
use uuid::Uuid;

use crate::Capturer;
use crate::access::check_tables;
use crate::lifecycle::Closed;

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl IncrementalCaptureService for Capturer {
    #[instrument(skip_all)]
    async fn capture(&self, request: Request<v1::CaptureRequest>) -> Reply<v1::CaptureResponse> {
        let (deadline, caller) = (Deadline::of(&request), Caller::of(&request));
        let (capturer, request) = (self.clone(), requests::capture(request.into_inner())?);
        check_tables(&caller, &request.tables)?;
        deadline.bound(self.check_consumer(&caller, &request.consumer)).await?;
        let (answer, answered) = oneshot::channel();
        // The work outlives a caller that leaves, who would otherwise find its consumer blocked.
        let work = async move {
            if let Err(Ok(unheard)) = answer.send(capturer.begin(request).await) {
                capturer.give_up(unheard.capture.id).await;
            }
        };
        tokio::spawn(work.in_current_span());
        let captured = deadline.bound(async { answered.await.map_err(Error::internal)? }).await?;
        Ok(Response::new(responses::captured(captured)))
    }

    #[instrument(skip_all)]
    async fn renew(&self, request: Request<v1::RenewRequest>) -> Reply<v1::RenewResponse> {
        let (deadline, id) =
            (Deadline::of(&request), self.id(&request, &request.get_ref().id).await?);
        let renewing = self.renew(id, requests::timeout(request.into_inner().timeout)?);
        let expire_time = Some(responses::time(deadline.bound(renewing).await?));
        Ok(Response::new(v1::RenewResponse { expire_time }))
    }

    #[instrument(skip_all)]
    async fn commit(&self, request: Request<v1::CommitRequest>) -> Reply<v1::CommitResponse> {
        let committing = self.commit(self.id(&request, &request.get_ref().id).await?);
        let Closed { consumer, repeated } = Deadline::of(&request).bound(committing).await?;
        Ok(Response::new(v1::CommitResponse { consumer, repeated }))
    }

    #[instrument(skip_all)]
    async fn abort(&self, request: Request<v1::AbortRequest>) -> Reply<v1::AbortResponse> {
        let aborting = self.abort(self.id(&request, &request.get_ref().id).await?);
        let Closed { consumer, repeated } = Deadline::of(&request).bound(aborting).await?;
        Ok(Response::new(v1::AbortResponse { consumer, repeated }))
    }

    #[instrument(skip_all)]
    async fn list_checkpoints(
        &self,
        request: Request<v1::ListCheckpointsRequest>,
    ) -> Reply<v1::ListCheckpointsResponse> {
        let (deadline, caller) = (Deadline::of(&request), Caller::of(&request));
        let consumer = request.into_inner().consumer.map(requests::consumer).transpose()?;
        let listing = async { self.shown(&caller, self.list(consumer.as_deref()).await?).await };
        let (checkpoints, open) = deadline.bound(listing).await?;
        Ok(Response::new(v1::ListCheckpointsResponse {
            checkpoints: checkpoints.into_iter().map(responses::checkpoint).collect(),
            open_captures: open.into_iter().map(responses::open_capture).collect(),
        }))
    }

    #[instrument(skip_all)]
    async fn reset_checkpoints(
        &self,
        request: Request<v1::ResetCheckpointsRequest>,
    ) -> Reply<v1::ResetCheckpointsResponse> {
        let (deadline, caller) = (Deadline::of(&request), Caller::of(&request));
        let (capturer, reset) = (self.clone(), requests::reset(request.into_inner())?);
        check_tables(&caller, &reset.tables)?;
        deadline.bound(self.check_consumer(&caller, &reset.consumer)).await?;
        // It too opens a capture, which must not be left open if the caller leaves.
        let task = tokio::spawn(async move { capturer.reset(reset).await }.in_current_span());
        let checkpoints = deadline.bound(async { task.await.map_err(Error::internal)? }).await?;
        let checkpoints = checkpoints.into_iter().map(responses::checkpoint).collect();
        Ok(Response::new(v1::ResetCheckpointsResponse { checkpoints }))
    }

    type WatchStream = BoxStream<'static, Result<v1::WatchResponse, Status>>;

    #[instrument(skip_all)]
    async fn watch(&self, request: Request<v1::WatchRequest>) -> Reply<Self::WatchStream> {
        let (deadline, stopping) = (Deadline::of(&request), Stopping::of(&request));
        let caller = Caller::of(&request);
        let v1::WatchRequest { tables, consumer } = request.into_inner();
        let (tables, consumer) = (requests::tables(tables)?, consumer.map(requests::consumer));
        let consumer = consumer.transpose()?;
        check_tables(&caller, &tables)?;
        let watcher = deadline.bound(self.watcher(&tables, consumer.as_deref())).await?;
        let events = stream::try_unfold(watcher, move |mut watcher| {
            let stopping = stopping.clone();
            async move {
                let event = tokio::select! {
                    event = deadline.bound(watcher.next()) => event,
                    () = stopping.asked() => Err(server_is_stopping()),
                };
                Ok(Some((responses::event(event?), watcher)))
            }
        });
        Ok(Response::new(events.boxed()))
    }
}

impl Capturer {
    /// The capture that a request names, if its caller may use it.
    async fn id<T: Sync>(&self, request: &Request<T>, id: &str) -> Result<Uuid, Error> {
        let id = requests::id(id)?;
        Deadline::of(request).bound(self.check_capture(&Caller::of(request), id)).await.map(|()| id)
    }
}

fn server_is_stopping() -> Error {
    Error::new(ErrorKind::Unavailable, "the server is stopping")
        .with_help("watch again with a consumer, and no change is missed")
}
