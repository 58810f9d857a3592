//! The service that pins snapshots and chooses what a query reads.
//!
//! It keeps no state, and reads only the catalog and tables' metadata.

mod select;

use noctua_api::v1::source_selector_service_server::{
    SourceSelectorService, SourceSelectorServiceServer,
};
use noctua_api::{all, try_all, v1};
use noctua_lake::Lake;
use noctua_runtime::{Deadline, Models};
use tonic::{Request, Response, Status};
use tracing::instrument;

/// Where `noctua-source-selector` listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7422";

/// The source selector, to add to a [`noctua_runtime::Server`].
pub fn service(
    models: Models,
    lake: Lake,
) -> SourceSelectorServiceServer<impl SourceSelectorService> {
    SourceSelectorServiceServer::new(Selector { models, lake })
        .max_decoding_message_size(noctua_api::MAX_MESSAGE_BYTES)
}

struct Selector {
    models: Models,
    lake: Lake,
}

#[tonic::async_trait]
impl SourceSelectorService for Selector {
    #[instrument(skip_all)]
    async fn select(
        &self,
        request: Request<v1::SelectRequest>,
    ) -> Result<Response<v1::SelectResponse>, Status> {
        let deadline = Deadline::of(&request);
        let v1::SelectRequest { model_version, needs, tables, settings } = request.into_inner();
        let (needs, tables) = (try_all(needs)?, all(tables));
        let setting = noctua_api::read_settings(settings)?.source;
        let selection = deadline.bound(async {
            let model = self.models.at(&model_version).await?;
            select::select(&self.lake, &model, &needs, &tables, &setting).await
        });
        Ok(Response::new(selection.await?.into()))
    }
}
