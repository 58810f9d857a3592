//! A caller that stops waiting stops the work, wherever it has got to.

use std::time::Duration;

use noctua_api::v1::rewriter_service_server::{RewriterService, RewriterServiceServer};
use noctua_api::{Error, ErrorKind, v1};
use tokio::sync::{mpsc, oneshot};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use super::{BY_COUNTRY, shop};
use crate::server::{Service, query};

fn within(seconds: u64, sql: &str) -> Request<v1::QueryRequest> {
    let mut request = Request::new(query(sql));
    request.set_timeout(Duration::from_secs(seconds));
    request
}

/// A rewriter that never answers. For each call it reports the `grpc-timeout`, and a channel that
/// closes when the call is abandoned.
struct Stuck(mpsc::UnboundedSender<(Option<String>, oneshot::Receiver<()>)>);

#[tonic::async_trait]
impl RewriterService for Stuck {
    async fn analyze(
        &self,
        request: Request<v1::AnalyzeRequest>,
    ) -> Result<Response<v1::AnalyzeResponse>, Status> {
        let timeout = request.metadata().get("grpc-timeout").map(|t| t.to_str().unwrap().into());
        let (_running, abandoned) = oneshot::channel();
        self.0.send((timeout, abandoned)).unwrap();
        std::future::pending().await
    }

    async fn bind(
        &self,
        _: Request<v1::BindRequest>,
    ) -> Result<Response<v1::BindResponse>, Status> {
        Err(Status::internal("no analysis was given"))
    }
}

#[tokio::test]
async fn they_reach_the_other_services() {
    let (report, mut calls) = mpsc::unbounded_channel();
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let stuck = format!("http://{}", incoming.local_addr().unwrap());
    let service = RewriterServiceServer::new(Stuck(report));
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
    let project = shop();
    let gateway = Service::gateway(&project, &stuck, &stuck);

    let error = Error::from(gateway.answer(within(2, BY_COUNTRY)).await.unwrap_err());
    assert_eq!(error.kind, ErrorKind::Deadline, "{error}");
    let timeout = calls.try_recv().unwrap().0.unwrap();
    let microseconds: u64 = timeout.strip_suffix('u').unwrap().parse().unwrap();
    assert!(microseconds < 2_000_000, "{timeout}");

    let (timeout, abandoned) = tokio::select! {
        call = calls.recv() => call.unwrap(),
        answer = gateway.answer(query(BY_COUNTRY)) => panic!("{answer:?}"),
    };
    let milliseconds: u64 = timeout.unwrap().strip_suffix('m').unwrap().parse().unwrap();
    assert!((3_500_000..=3_600_000).contains(&milliseconds), "the default limit is an hour");
    tokio::time::timeout(Duration::from_secs(60), abandoned).await.unwrap().unwrap_err();
}

/// These watch the gateway's use of the processor, which Linux shows in `/proc`.
#[cfg(target_os = "linux")]
mod engine {
    use tonic::Code;

    use super::super::cluster::Cluster;
    use super::super::shop_with_numbers;
    use super::*;
    use crate::server::eventually;

    /// 10^16 rows to look at: it would take years.
    const ENDLESS: &str = "SELECT MAX((a.n * b.n + c.n * d.n) % 7) FROM shop.numbers a
        CROSS JOIN shop.numbers b CROSS JOIN shop.numbers c CROSS JOIN shop.numbers d";

    /// Its header comes at once, since nothing is held back to be kept.
    fn streamed() -> String {
        format!("{ENDLESS} SETTINGS cache = false")
    }

    async fn is_busy(service: &Service) -> bool {
        let ticks = || -> u64 {
            let stat = std::fs::read_to_string(format!("/proc/{}/stat", service.process.id()));
            let user_and_system = stat.as_ref().unwrap().split(' ').skip(13).take(2);
            user_and_system.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
        };
        let before = ticks();
        tokio::time::sleep(Duration::from_millis(500)).await;
        ticks() > before + 1
    }

    #[tokio::test]
    async fn a_deadline_stops_it_though_the_client_is_not_reading() {
        let Cluster { gateway, .. } = &Cluster::start(shop_with_numbers(10_000));
        let mut answer = gateway.client().query(within(4, &streamed())).await.unwrap().into_inner();
        assert!(answer.message().await.unwrap().is_some());
        eventually("the engine works", async || is_busy(gateway).await).await;
        eventually("the engine rests", async || !is_busy(gateway).await).await;
        assert_eq!(answer.message().await.unwrap_err().code(), Code::DeadlineExceeded);
    }

    #[tokio::test]
    async fn cancelling_stops_it() {
        let Cluster { gateway, .. } = &Cluster::start(shop_with_numbers(10_000));
        // The client outlives the call, so that it is the call that ends and not the connection.
        let mut client = gateway.client();
        let answer = client.query(query(&streamed())).await.unwrap();
        for _ in 0..2 {
            eventually("the engine works", async || is_busy(gateway).await).await;
        }
        drop(answer);
        eventually("the engine rests", async || !is_busy(gateway).await).await;
    }

    #[tokio::test]
    async fn a_shared_run_lasts_as_long_as_anyone_waits_for_it() {
        let Cluster { gateway, .. } = &Cluster::start(shop_with_numbers(10_000));
        let (mut first, mut second) = (gateway.client(), gateway.client());
        let hasty = async {
            let error = Error::from(first.query(within(3, ENDLESS)).await.unwrap_err());
            assert_eq!(error.kind, ErrorKind::Deadline, "{error}");
            for _ in 0..2 {
                eventually("the engine works on", async || is_busy(gateway).await).await;
            }
        };
        let patient = async {
            eventually("the engine works", async || is_busy(gateway).await).await;
            second.query(query(ENDLESS)).await
        };
        tokio::select! {
            () = hasty => {}
            ended = patient => panic!("{ended:?}"),
        }
        eventually("the engine rests", async || !is_busy(gateway).await).await;
    }
}
