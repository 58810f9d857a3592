//! The service that pins snapshots and chooses what a query reads.
//!
//! It reads only the catalog, tables' metadata and the `registry` of automatic datasets. `select`
//! walks the chain for each scan, and `watermark` finds where a query is cut. Both learn of tables
//! and datasets through an `inquiry`, which `memory` saves from working anything out twice.

mod inquiry;
mod memory;
mod pins;
mod registry;
mod select;
mod watermark;
mod work;

use noctua_api::v1::source_selector_service_server::{
    SourceSelectorService, SourceSelectorServiceServer,
};
use noctua_api::{Demand, ReadFailure, all, required, try_all, v1};
use noctua_lake::Lake;
use noctua_runtime::{Deadline, Models, Project};
use tonic::{Request, Response, Status};
use tracing::instrument;

use crate::inquiry::Inquiry;
use crate::memory::Memory;
use crate::registry::Registry;

/// Where `noctua-source-selector` listens unless told otherwise.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7422";

/// The source selector, to add to a [`noctua_runtime::Server`].
pub fn service(
    project: &Project,
    models: Models,
    lake: Lake,
) -> SourceSelectorServiceServer<impl SourceSelectorService + use<>> {
    let (memory, registry) = (Memory::new(), Registry::follow(project));
    SourceSelectorServiceServer::new(Selector { models, lake, memory, registry })
        .max_decoding_message_size(noctua_api::MAX_MESSAGE_BYTES)
}

struct Selector {
    models: Models,
    lake: Lake,
    memory: Memory,
    registry: Registry,
}

#[tonic::async_trait]
impl SourceSelectorService for Selector {
    #[instrument(skip_all)]
    async fn select(
        &self,
        request: Request<v1::SelectRequest>,
    ) -> Result<Response<v1::SelectResponse>, Status> {
        let deadline = Deadline::of(&request);
        let v1::SelectRequest { demand, pins, failures, explain, appended_files } =
            request.into_inner();
        let demand = Demand::try_from(required(demand, "demand")?)?;
        let (pins, failures): (_, Vec<ReadFailure>) = (try_all(pins)?, all(failures));
        let selection = deadline.bound(async {
            let mut inquiry = Inquiry::open(self, &demand, pins).await?;
            inquiry.reads_appended_files = appended_files;
            inquiry.select(&failures, explain).await
        });
        Ok(Response::new(selection.await?.into()))
    }

    #[instrument(skip_all)]
    async fn find_watermark(
        &self,
        request: Request<v1::FindWatermarkRequest>,
    ) -> Result<Response<v1::FindWatermarkResponse>, Status> {
        let deadline = Deadline::of(&request);
        let demand = Demand::try_from(required(request.into_inner().demand, "demand")?)?;
        let found = async { Inquiry::open(self, &demand, Vec::new()).await?.watermark().await };
        let (watermark, pins) = deadline.bound(found).await?;
        Ok(Response::new(v1::FindWatermarkResponse { watermark: watermark.0, pins: all(pins) }))
    }
}
