//! Subscribe gives every event once and in one order, or says that it cannot.

use futures::future::join_all;
use noctua_api::v1::{EventFilter, WorkloadRequest};
use noctua_api::{Error, ErrorKind};
use serde_json::json;

use crate::events::{event, seeded};
use crate::stores::{Stores, eventually, take};

fn any() -> EventFilter {
    EventFilter::default()
}

/// With positions from a sequence, a small batch would commit past a large one that began before
/// it, and the reader would pass over the large one.
#[tokio::test(flavor = "multi_thread")]
async fn a_reader_that_keeps_resuming_misses_nothing_that_racing_writers_record() {
    let (stores, events) = (Stores::new().await, seeded(1200));
    let writers = events.chunks(300).zip([1, 7, 60, 150]).map(|(share, batch)| {
        let (writer, share) = (stores.ingester(), share[..(batch * 40).min(300)].to_vec());
        let count = share.len();
        let writing = tokio::spawn(async move {
            for events in share.chunks(batch) {
                writer.record(events).await.unwrap();
            }
        });
        (count, writing)
    });
    let (counts, writers): (Vec<_>, Vec<_>) = writers.unzip();

    let (reader, mut seen, mut cursor) = (stores.ingester(), Vec::new(), String::new());
    while seen.len() < counts.iter().sum() {
        let events;
        (events, cursor) = take(&mut reader.subscribe(&cursor, any()).await.unwrap(), 1).await;
        seen.extend(events);
    }
    join_all(writers).await.into_iter().for_each(Result::unwrap);

    for (share, &count) in events.chunks(300).zip(&counts) {
        let own = seen.iter().filter(|seen| share.iter().any(|event| event.id == seen.id));
        assert!(own.eq(&share[..count]), "a writer's events came out of order, or not once");
    }
    let (afterwards, end) = take(&mut reader.subscribe("", any()).await.unwrap(), seen.len()).await;
    assert!(afterwards == seen);
    assert_eq!((&cursor, &end), (&reader.status().await.cursor, &cursor));
}

#[tokio::test]
async fn the_cursor_moves_past_what_the_filter_leaves_out() {
    let stores = Stores::new().await;
    let ingester = stores.ingester();
    let wanted = EventFilter { words: "wanted".into(), ..any() };
    let mut stream = ingester.subscribe("", wanted).await.unwrap();
    assert_eq!(take(&mut stream, 0).await, (vec![], ingester.status().await.cursor));
    stores.ingester().record(&[event("other")]).await.unwrap();
    assert_eq!(take(&mut stream, 0).await, (vec![], ingester.status().await.cursor));
}

#[tokio::test]
async fn a_cursor_past_retention_is_an_error_and_one_at_its_edge_is_not() {
    let stores = Stores::with(json!({"retention": "1s"})).await;
    let (server, unhurried) = (stores.server().await, stores.ingester());
    let start = server.status().await.cursor;
    // Too much for the connection's buffers, so this stream falls behind while it is open.
    let mut slow = server.subscribe(&start, any()).await.unwrap();
    let mut old = seeded(20);
    old.iter_mut().for_each(|event| event.model_version = "x".repeat(700_000));
    server.record(&old).await.unwrap();
    let edge = server.status().await.cursor;
    eventually(async || server.status().await.retained == 0).await;

    let error = server.subscribe(&start, any()).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::CursorExpired);
    assert!(error.message.contains("20 of the events"), "{error}");
    let mut given = Vec::new();
    let error = loop {
        match slow.message().await {
            Ok(response) => given.extend(response.unwrap().events),
            Err(status) => break Error::from(status),
        }
    };
    assert_eq!(error.kind, ErrorKind::CursorExpired, "{error}");
    assert!(given.len() < 20 && given == old[..given.len()]);

    // Elasticsearch has a retention of its own.
    let is_indexed = server.status().await.unindexed.is_some();
    let workload = unhurried.0.clone().workload(WorkloadRequest::default()).await.unwrap();
    assert_eq!(!workload.into_inner().shapes.is_empty(), is_indexed);

    let mut from_edge = server.subscribe(&edge, any()).await.unwrap();
    let mut from_oldest = server.subscribe("", any()).await.unwrap();
    let new = [event("new")];
    server.record(&new).await.unwrap();
    assert_eq!(take(&mut from_edge, 1).await.0, new);
    assert_eq!(take(&mut from_oldest, 1).await.0, new);
}

#[tokio::test]
async fn a_cursor_that_this_log_never_gave_is_refused() {
    let (stores, other) = (Stores::new().await, Stores::new().await);
    let ingester = stores.ingester();
    let ahead = format!("{}1", ingester.status().await.cursor);
    for cursor in [&other.ingester().status().await.cursor, &ahead, "0", "x-1"] {
        let error = ingester.subscribe(cursor, any()).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Invalid, "{cursor}");
    }
}
