//! The service on a port.

use noctua_api::v1::incremental_capture_service_server::SERVICE_NAME;
use noctua_api::{Error, ErrorKind, capture_client, v1};
use serde_json::Value;
use sqlx::{Connection, Executor, SqliteConnection};
use tonic::{Code, Streaming};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::{ORDERS, Shop, change_table, id};
use crate::server::{Service, eventually};

impl Shop {
    fn serve(&self) -> Service {
        Service::start("noctua-incremental-capture", &self.0, &[])
    }
}

fn orders() -> Vec<v1::TableName> {
    vec![v1::TableName { namespace: "shop".into(), name: "orders".into() }]
}

fn request() -> v1::CaptureRequest {
    v1::CaptureRequest { consumer: "c".into(), tables: orders(), ..Default::default() }
}

async fn watch(service: &Service, consumer: Option<&str>) -> Streaming<v1::WatchResponse> {
    let request = v1::WatchRequest { tables: orders(), consumer: consumer.map(Into::into) };
    capture_client(service.channel()).watch(request).await.unwrap().into_inner()
}

#[tokio::test]
async fn servers_share_captures_and_the_service_needs_no_model() {
    let shop = Shop::new();
    let up = Service::up(&shop.0);
    shop.0.write("model/broken.yaml", "metrics: [");
    let own = shop.serve();
    for service in [&up, &own] {
        let request = HealthCheckRequest { service: SERVICE_NAME.into() };
        let health = HealthClient::new(service.channel()).check(request).await.unwrap();
        assert_eq!(health.get_ref().status(), ServingStatus::Serving);
    }

    // A folder with no project in it can only have reached the servers.
    let elsewhere = Shop(crate::project::Project::new());
    let capture = elsewhere.begin(&format!("{ORDERS} --server {}", up.url));
    let sum = up.rows(&format!("SELECT SUM(id) FROM {}", change_table(&capture))).await;
    assert_eq!(sum[0][0], 3);
    elsewhere.capture(&format!("commit {} --server {}", id(&capture), own.url)).ok();
    assert_eq!(shop.begin(ORDERS)["changed"], false);
}

#[tokio::test]
async fn each_refusal_has_its_kind() {
    let shop = Shop::caught_up();
    let service = shop.serve();
    let mut client = capture_client(service.channel());
    let kind = |status: tonic::Status| (status.code(), Error::from(status).kind);
    let precondition = |kind| (Code::FailedPrecondition, kind);

    let id = client.capture(request()).await.unwrap().into_inner().capture.unwrap().id;
    let second = client.capture(request()).await.unwrap_err();
    assert_eq!(kind(second), precondition(ErrorKind::CaptureOpen));
    client.abort(v1::AbortRequest { id: id.clone() }).await.unwrap();
    let stale = client.commit(v1::CommitRequest { id }).await.unwrap_err();
    assert_eq!(kind(stale), precondition(ErrorKind::StaleCapture));
    shop.restate(&[(3, 1)]);
    let restated = client.capture(request()).await.unwrap_err();
    assert_eq!(kind(restated), precondition(ErrorKind::Restated));

    let negative = prost_types::Duration { seconds: -1, nanos: 0 };
    for malformed in [
        v1::CaptureRequest::default(),
        v1::CaptureRequest { mode: 9, ..request() },
        v1::CaptureRequest { on_restatement: 9, ..request() },
        v1::CaptureRequest { start: Some(v1::Start::default()), ..request() },
        v1::CaptureRequest { timeout: Some(negative), ..request() },
    ] {
        let refusal = client.capture(malformed).await.unwrap_err();
        assert_eq!(kind(refusal), (Code::InvalidArgument, ErrorKind::Invalid));
    }
}

#[tokio::test]
async fn a_server_clears_an_abandoned_capture_unasked() {
    let shop = Shop::new();
    let capture = shop.begin(&format!("{ORDERS} --timeout 1ms"));
    assert!(shop.has_table(change_table(&capture)));
    let _service = shop.serve();
    eventually("the change table is dropped", async || !shop.has_table(change_table(&capture)))
        .await;
}

#[tokio::test]
async fn a_capture_whose_caller_has_gone_does_not_block_its_consumer() {
    let shop = Shop::new();
    let service = shop.serve();
    let is_open = || {
        shop.json(&format!("list --format json --server {}", service.url))["rows"][0][4].is_string()
    };

    // The capture cannot tag its snapshot while another writer holds the catalog.
    let url = format!("sqlite:{}", shop.0.path().join(".noctua/catalog.db").display());
    let mut catalog = SqliteConnection::connect(&url).await.unwrap();
    catalog.execute("BEGIN IMMEDIATE").await.unwrap();
    let begin = format!("capture begin {ORDERS} --server {}", service.url);
    let mut caller = shop.0.command(&begin.split(' ').collect::<Vec<_>>()).spawn().unwrap();
    eventually("the capture opens", async || is_open()).await;
    caller.kill().unwrap();
    caller.wait().unwrap();
    assert!(is_open());
    catalog.close().await.unwrap();

    eventually("the capture is given up", async || !is_open()).await;
    assert_eq!(shop.peek(ORDERS), [1, 2]);
}

#[tokio::test]
async fn watch_signals_changes_and_nothing_else() {
    let shop = Shop::new();
    let service = shop.serve();
    let next = async |signals: &mut Streaming<v1::WatchResponse>| {
        signals.message().await.unwrap().unwrap().signal()
    };
    let mut from_now = watch(&service, None).await;
    let mut behind = watch(&service, Some("c")).await;
    assert_eq!(next(&mut behind).await, v1::Signal::Appended);

    // Its tags rewrite the table's metadata, but change no row.
    shop.commit(&shop.begin(ORDERS));
    let mut caught_up = watch(&service, Some("c")).await;
    shop.restate(&[(3, 1)]);
    for signals in [&mut from_now, &mut behind, &mut caught_up] {
        assert_eq!(next(signals).await, v1::Signal::Restated);
    }
    shop.append(&[(4, 1)]);
    assert_eq!(next(&mut from_now).await, v1::Signal::Appended);

    let once: Value = shop.json(&format!("watch {ORDERS} --once"));
    assert_eq!([&once["table"], &once["signal"]], ["shop.orders", "restated"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_watch_does_not_keep_a_server_from_stopping() {
    let shop = Shop::new();
    let mut service = shop.serve();
    let mut signals = watch(&service, None).await;
    shop.0.shell(&format!("kill -TERM {}", service.process.id())).ok();
    assert_eq!(Error::from(signals.message().await.unwrap_err()).message, "the server is stopping");
    eventually("the server exits", async || service.process.try_wait().unwrap().is_some()).await;
    assert!(!service.log().contains("still running"), "{}", service.log());
}
