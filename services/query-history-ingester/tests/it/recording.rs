//! Record keeps each event once, or nothing at all.

use futures::future::join_all;
use noctua_api::ErrorKind;
use noctua_api::v1::{Loss, QueryEvent, RecordRequest, Scan};
use prost_types::Timestamp;
use uuid::Uuid;

use crate::events::{event, seeded};
use crate::stores::Stores;

#[tokio::test]
async fn an_event_is_kept_once_however_it_is_repeated() {
    let (stores, events) = (Stores::new().await, seeded(150));
    let ingester = stores.ingester();
    let twice = [&events[..30], &events[..30]].concat();
    assert_eq!(ingester.record(&twice).await, Ok(30));
    assert_eq!(ingester.record(&twice).await, Ok(0));

    let replicas = [stores.ingester(), stores.ingester(), stores.ingester()];
    let recorded = join_all(replicas.iter().map(|replica| replica.record(&events))).await;
    assert_eq!(recorded.into_iter().map(Result::unwrap).sum::<u32>(), 120);

    // Each replica copies the log to Elasticsearch before it answers.
    for found in join_all(replicas.iter().map(|replica| replica.all())).await {
        assert_eq!(found.len(), 150);
        assert!(events.iter().all(|event| found.contains(event)));
    }
    assert_eq!(ingester.status().await.recorded, 150);
}

#[tokio::test]
async fn one_bad_event_refuses_the_call_and_is_named() {
    let stores = Stores::new().await;
    let ingester = stores.ingester();
    let time = |seconds, nanos| Some(Timestamp { seconds, nanos });
    let backwards = Some(prost_types::Duration { seconds: -1, nanos: 0 });
    let good = || event("SELECT 1");
    for (bad, kind, cause) in [
        (QueryEvent { version: 0, ..good() }, ErrorKind::Invalid, "`version`"),
        (QueryEvent { version: 2, ..good() }, ErrorKind::Unsupported, "version 2"),
        (QueryEvent { id: Uuid::max().simple().to_string(), ..good() }, ErrorKind::Invalid, "`id`"),
        (QueryEvent { time: None, ..good() }, ErrorKind::Invalid, "`time`"),
        (QueryEvent { time: time(i64::MAX, 0), ..good() }, ErrorKind::Invalid, "`time`"),
        (QueryEvent { time: time(0, -1), ..good() }, ErrorKind::Invalid, "`time`"),
        (QueryEvent { duration: backwards, ..good() }, ErrorKind::Invalid, "`duration`"),
        (QueryEvent { outcome: 99, ..good() }, ErrorKind::Invalid, "`outcome`"),
        (QueryEvent { scans: vec![Scan::default()], ..good() }, ErrorKind::Invalid, "shape"),
        (event(&"x".repeat(1 << 20)), ErrorKind::Limit, "1 MiB"),
    ] {
        let error = ingester.record(&[good(), bad]).await.unwrap_err();
        assert!(error.message.contains("event 2") && error.message.contains(cause), "{error}");
        assert_eq!(error.kind, kind, "{error}");
    }
    assert_eq!(ingester.record(&vec![good(); 10_001]).await.unwrap_err().kind, ErrorKind::Limit);
    assert_eq!(ingester.all().await, []);
}

#[tokio::test]
async fn a_loss_counts_once_at_its_largest() {
    let stores = Stores::new().await;
    let mut ingester = stores.ingester();
    let (first, second) = (Uuid::new_v4(), Uuid::new_v4());
    for (id, events) in [(first, 3), (first, 7), (second, 100), (first, 5), (second, 100)] {
        let losses = vec![Loss { id: id.to_string(), events }];
        ingester.0.record(RecordRequest { events: Vec::new(), losses }).await.unwrap();
    }
    assert_eq!(ingester.status().await.dropped, 107);
}
