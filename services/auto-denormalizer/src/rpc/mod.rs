//! The gRPC edge.

mod responses;

use noctua_api::v1::auto_denormalizer_service_server::AutoDenormalizerService;
use noctua_api::v1::refresh_response::Event;
use noctua_api::{Error, ErrorKind, v1};
use noctua_model::{Dataset, Model};
use noctua_runtime::{Deadline, Models, Stopping};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status};
use tracing::{Instrument, instrument, warn};

use crate::{Progress, Refresher, Result};

type Reply<T> = Result<Response<T>, Status>;
type News = Result<v1::RefreshResponse, Status>;

pub(crate) struct Edge {
    pub(crate) refresher: Refresher,
    pub(crate) models: Models,
}

#[tonic::async_trait]
impl AutoDenormalizerService for Edge {
    type RefreshStream = UnboundedReceiverStream<News>;

    #[instrument(skip_all)]
    async fn refresh(&self, request: Request<v1::RefreshRequest>) -> Reply<Self::RefreshStream> {
        let (deadline, stopping) = (Deadline::of(&request), Stopping::of(&request));
        // Whoever has just edited the model means the new one.
        self.models.reload().await;
        let (refresher, model) = (self.refresher.clone(), self.models.current()?);
        let (news, stream) = mpsc::unbounded_channel();
        let work = async move {
            let outcome = tokio::select! {
                outcome = deadline.bound(refresh(&refresher, &model, request.get_ref(), &news)) => outcome,
                () = stopping.asked() => Err(server_is_stopping()),
                () = news.closed() => return,
            };
            if let Err(error) = outcome {
                let _ = news.send(Err(error.into()));
            }
        };
        tokio::spawn(work.in_current_span());
        Ok(Response::new(UnboundedReceiverStream::new(stream)))
    }

    #[instrument(skip_all)]
    async fn list_datasets(
        &self,
        request: Request<v1::ListDatasetsRequest>,
    ) -> Reply<v1::ListDatasetsResponse> {
        let model = self.models.current()?;
        let statuses = Deadline::of(&request).bound(self.refresher.statuses(&model)).await?;
        let datasets = statuses.into_iter().map(responses::status).collect();
        Ok(Response::new(v1::ListDatasetsResponse { datasets }))
    }
}

async fn refresh(
    refresher: &Refresher,
    model: &Model,
    request: &v1::RefreshRequest,
    news: &UnboundedSender<News>,
) -> Result<()> {
    for dataset in chosen(model, &request.datasets)? {
        // A caller that has left is noticed by the closing of the channel.
        let tell = |event| {
            let dataset = dataset.name.clone();
            let _ = news.send(Ok(v1::RefreshResponse { dataset, event: Some(event) }));
        };
        let progress = |progress: Progress| tell(Event::Progress(responses::progress(progress)));
        let outcome = if request.full {
            refresher.rebuild(model, dataset, &progress).await
        } else {
            refresher.refresh(model, dataset, &progress).await
        };
        tell(responses::outcome(outcome));
    }
    if request.datasets.is_empty()
        && let Err(error) = refresher.retire(model).await
    {
        warn!("cannot retire datasets: {error}");
    }
    Ok(())
}

/// The datasets of these names, each once, or all if there are none.
fn chosen<'a>(model: &'a Model, names: &[String]) -> Result<Vec<&'a Dataset>> {
    if names.is_empty() {
        return Ok(model.datasets().collect());
    }
    let mut chosen = Vec::<&Dataset>::new();
    for name in names {
        let dataset = model.dataset(&name.to_lowercase()).ok_or_else(|| {
            let known = model.datasets().map(|dataset| dataset.name.as_str());
            noctua_sql::Error::unknown("dataset", name, known)
                .or_help("`noctua list datasets` names them all")
        })?;
        if !chosen.iter().any(|earlier| earlier.name == dataset.name) {
            chosen.push(dataset);
        }
    }
    Ok(chosen)
}

fn server_is_stopping() -> Error {
    Error::new(ErrorKind::Unavailable, "the server is stopping")
        .with_help("refresh again; the batches that were finished are kept")
}
