//! The gRPC edge.

mod plans;
mod responses;

use std::sync::Arc;

use noctua_api::v1::auto_denormalizer_service_server::AutoDenormalizerService;
use noctua_api::v1::refresh_response::Event;
use noctua_api::{Error, ErrorKind, v1};
use noctua_model::Model;
use noctua_runtime::{Deadline, Models, Stopping};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status};
use tracing::{Instrument, instrument, warn};

use crate::designs::Defined;
use crate::{Denormalizer, Progress, Refresher, Result};

type Reply<T> = Result<Response<T>, Status>;
type News<T> = UnboundedSender<Result<T, Status>>;
type Stream<T> = UnboundedReceiverStream<Result<T, Status>>;

pub(crate) struct Edge {
    pub(crate) denormalizer: Denormalizer,
    pub(crate) models: Models,
}

impl Edge {
    /// Whoever has just edited the model means the new one.
    async fn newest_model(&self) -> Result<Arc<Model>> {
        self.models.reload().await;
        self.models.current()
    }

    fn budget(&self, asked: Option<u64>) -> u64 {
        asked.unwrap_or(self.denormalizer.config.budget)
    }
}

#[tonic::async_trait]
impl AutoDenormalizerService for Edge {
    type RefreshStream = Stream<v1::RefreshResponse>;
    type ApplyStream = Stream<v1::ApplyResponse>;

    #[instrument(skip_all)]
    async fn refresh(&self, request: Request<v1::RefreshRequest>) -> Reply<Self::RefreshStream> {
        let (refresher, model) = (self.denormalizer.refresher.clone(), self.newest_model().await?);
        let asked = request.get_ref().clone();
        Ok(streamed(
            &request,
            |news| async move { refresh(&refresher, &model, &asked, &news).await },
        ))
    }

    #[instrument(skip_all)]
    async fn propose(&self, request: Request<v1::ProposeRequest>) -> Reply<v1::ProposeResponse> {
        let (model, budget) = (self.newest_model().await?, self.budget(request.get_ref().budget));
        let plan = Deadline::of(&request).bound(self.denormalizer.propose(&model, budget)).await?;
        Ok(Response::new(v1::ProposeResponse { plan: Some(plans::plan(plan)) }))
    }

    #[instrument(skip_all)]
    async fn apply(&self, request: Request<v1::ApplyRequest>) -> Reply<Self::ApplyStream> {
        let (model, budget) = (self.newest_model().await?, self.budget(request.get_ref().budget));
        let denormalizer = self.denormalizer.clone();
        Ok(streamed(
            &request,
            |news| async move { apply(&denormalizer, &model, budget, &news).await },
        ))
    }

    #[instrument(skip_all)]
    async fn list_datasets(
        &self,
        request: Request<v1::ListDatasetsRequest>,
    ) -> Reply<v1::ListDatasetsResponse> {
        let model = self.models.current()?;
        let statuses =
            Deadline::of(&request).bound(self.denormalizer.refresher.statuses(&model)).await?;
        let datasets = statuses.into_iter().map(responses::status).collect();
        Ok(Response::new(v1::ListDatasetsResponse { datasets }))
    }
}

/// Streams what `work` tells, until it ends, the deadline passes, the server stops or the caller leaves.
fn streamed<R, T: Send + 'static, F: Future<Output = Result<()>> + Send + 'static>(
    request: &Request<R>,
    work: impl FnOnce(News<T>) -> F,
) -> Response<Stream<T>> {
    let (deadline, stopping) = (Deadline::of(request), Stopping::of(request));
    let (news, stream) = mpsc::unbounded_channel();
    let work = work(news.clone());
    let bounded = async move {
        let outcome = tokio::select! {
            outcome = deadline.bound(work) => outcome,
            () = stopping.asked() => Err(server_is_stopping()),
            () = news.closed() => return,
        };
        if let Err(error) = outcome {
            let _ = news.send(Err(error.into()));
        }
    };
    tokio::spawn(bounded.in_current_span());
    Response::new(UnboundedReceiverStream::new(stream))
}

async fn refresh(
    refresher: &Refresher,
    model: &Model,
    request: &v1::RefreshRequest,
    news: &News<v1::RefreshResponse>,
) -> Result<()> {
    let datasets = refresher.datasets(model).await?;
    for dataset in chosen(&datasets, &request.datasets)? {
        // A caller that has left is noticed by the closing of the channel.
        let tell = |event| {
            let dataset = dataset.name().to_owned();
            let _ = news.send(Ok(v1::RefreshResponse { dataset, event: Some(event) }));
        };
        let progress = |progress: Progress| tell(Event::Progress(responses::progress(progress)));
        tell(responses::outcome(refresher.catch_up(model, dataset, request.full, &progress).await));
    }
    if request.datasets.is_empty()
        && let Err(error) = refresher.retire(model).await
    {
        warn!("cannot retire datasets: {error}");
    }
    Ok(())
}

async fn apply(
    denormalizer: &Denormalizer,
    model: &Model,
    budget: u64,
    news: &News<v1::ApplyResponse>,
) -> Result<()> {
    use v1::apply_response::Event;
    let tell = |dataset: &str, event| {
        let _ =
            news.send(Ok(v1::ApplyResponse { dataset: dataset.to_owned(), event: Some(event) }));
    };
    let progress = |dataset: &str, step| tell(dataset, Event::Progress(responses::progress(step)));
    let plan = denormalizer.apply(model, budget, &progress).await?;
    if let Err(error) = denormalizer.refresher.retire(model).await {
        warn!("cannot delete retired tables: {error}");
    }
    tell("", Event::Plan(plans::plan(plan)));
    Ok(())
}

/// The datasets of these names, each once, or all if there are none.
fn chosen<'a, 'm>(all: &'a [Defined<'m>], names: &[String]) -> Result<Vec<&'a Defined<'m>>> {
    if names.is_empty() {
        return Ok(all.iter().collect());
    }
    let mut chosen = Vec::<&Defined<'_>>::new();
    for name in names {
        let folded = name.to_lowercase();
        let dataset = all.iter().find(|dataset| dataset.name() == folded).ok_or_else(|| {
            noctua_sql::Error::unknown("dataset", name, all.iter().map(Defined::name))
                .or_help("`noctua list datasets` names them all")
        })?;
        if !chosen.iter().any(|earlier| earlier.name() == folded) {
            chosen.push(dataset);
        }
    }
    Ok(chosen)
}

fn server_is_stopping() -> Error {
    Error::new(ErrorKind::Unavailable, "the server is stopping")
        .with_help("run it again; the batches that were finished are kept")
}
