//! Bugs put into source selection on purpose, to show that the simulation catches them.

use noctua_api::v1;
use noctua_api::v1::source_selector_service_client::SourceSelectorServiceClient;
use noctua_api::v1::source_selector_service_server::{
    SourceSelectorService, SourceSelectorServiceServer,
};
use noctua_runtime::Server;
use tonic::transport::Channel;
use tonic::{Request, Response, Status};

const DAY_MICROS: i64 = 86_400_000_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Sabotage {
    /// A hybrid's live part starts a day after its stored part ends.
    SplitDate,
    /// A dataset that was built in UTC is eligible whatever the query's zone.
    ZoneRule,
    /// The appended files stand in for every live event, even where some were overwritten.
    AppendedFiles,
}

struct Saboteur {
    sabotage: Sabotage,
    selector: SourceSelectorServiceClient<Channel>,
}

impl Sabotage {
    /// The real selector, with this bug.
    pub(crate) fn wrap(self, selector: Channel) -> Channel {
        let saboteur =
            Saboteur { sabotage: self, selector: SourceSelectorServiceClient::new(selector) };
        Server::new().with(SourceSelectorServiceServer::new(saboteur)).in_memory()
    }
}

#[tonic::async_trait]
impl SourceSelectorService for Saboteur {
    async fn select(
        &self,
        request: Request<v1::SelectRequest>,
    ) -> Result<Response<v1::SelectResponse>, Status> {
        let mut request = request.into_inner();
        if let Sabotage::ZoneRule = self.sabotage {
            let needs = request.demand.iter_mut().flat_map(|demand| &mut demand.needs);
            needs.for_each(|need| need.time_zone = "UTC".into());
        }
        let mut response = self.selector.clone().select(request).await?.into_inner();
        match self.sabotage {
            Sabotage::SplitDate => response.readings.iter_mut().for_each(start_late),
            Sabotage::AppendedFiles => response.readings.iter_mut().for_each(trust_appends),
            Sabotage::ZoneRule => {}
        }
        Ok(Response::new(response))
    }

    async fn find_watermark(
        &self,
        request: Request<v1::FindWatermarkRequest>,
    ) -> Result<Response<v1::FindWatermarkResponse>, Status> {
        self.selector.clone().find_watermark(request.into_inner()).await
    }
}

fn trust_appends(reading: &mut v1::Reading) {
    if let Some(v1::Appended { stored: Some(stored), live: Some(live), .. }) = &mut reading.appended
    {
        stored.ranges.append(&mut live.ranges);
    }
}

fn start_late(reading: &mut v1::Reading) {
    reading.appended = None;
    let (Some(stored), Some(live)) = (&reading.stored, &mut reading.live) else { return };
    for range in &mut live.ranges {
        if let Some(split) = range.start
            && stored.ranges.iter().any(|stored| stored.end == range.start)
            && range.end.is_none_or(|end| end > split + DAY_MICROS)
        {
            range.start = Some(split + DAY_MICROS);
        }
    }
}
