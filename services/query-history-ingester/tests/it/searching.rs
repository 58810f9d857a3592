//! Search, against plain filters over the list of what was recorded.

use std::cmp::Reverse;

use noctua_api::ErrorKind;
use noctua_api::v1::{EventFilter, Outcome, QueryEvent, Scan, SearchRequest};

use crate::events::{CALLERS, DAY, HOUR, at, event, seeded};
use crate::stores::{Stores, take};

fn any() -> EventFilter {
    EventFilter::default()
}

fn newest_first(mut events: Vec<QueryEvent>) -> Vec<QueryEvent> {
    events.sort_by_key(|event| Reverse((event.time.unwrap().seconds, event.id.clone())));
    events
}

#[tokio::test]
async fn every_filter_finds_exactly_its_events_newest_first() {
    let (stores, events) = (Stores::new().await, newest_first(seeded(200)));
    let ingester = stores.ingester();
    ingester.record(&events).await.unwrap();
    let check = async |filter: EventFilter, passes: &dyn Fn(&QueryEvent) -> bool| {
        let expected: Vec<_> = events.iter().filter(|event| passes(event)).cloned().collect();
        assert!(!expected.is_empty(), "{filter:?} shows nothing");
        assert_eq!(ingester.find(filter.clone(), 37).await, expected, "{filter:?}");
        // A subscription filters alike.
        let mut stream = ingester.subscribe("", filter.clone()).await.unwrap();
        assert_eq!(take(&mut stream, expected.len()).await.0, expected, "{filter:?}");
    };
    let scans = |event: &QueryEvent, passes: fn(&Scan) -> bool| event.scans.iter().any(passes);
    let words = |words: &str| EventFilter { words: words.into(), ..any() };

    check(any(), &|_| true).await;
    for caller in CALLERS {
        check(EventFilter { caller: caller.into(), ..any() }, &|e| e.caller == caller).await;
    }
    let (since, until) = (at(5 * HOUR), at(DAY + HOUR));
    check(EventFilter { since: Some(since), until: Some(until), ..any() }, &|e| {
        (since.seconds..until.seconds).contains(&e.time.unwrap().seconds)
    })
    .await;
    let QueryEvent { id, trace_id, .. } = &events[9];
    check(EventFilter { id: id.to_uppercase(), ..any() }, &|e| e.id == *id).await;
    check(EventFilter { trace_id: trace_id.clone(), ..any() }, &|e| e.trace_id == *trace_id).await;
    check(
        EventFilter { fingerprint: "f3".into(), outcome: Outcome::Failed.into(), ..any() },
        &|e| e.fingerprint == "f3" && e.outcome() == Outcome::Failed,
    )
    .await;
    check(EventFilter { metric: "orders".into(), ..any() }, &|e| {
        scans(e, |scan| scan.metrics == ["Orders"])
    })
    .await;
    check(EventFilter { event_source: "ORDERS".into(), dataset: "wide".into(), ..any() }, &|e| {
        scans(e, |scan| scan.shape.as_ref().unwrap().event_source == "orders")
            && scans(e, |scan| scan.served_by.as_ref().is_some_and(|by| by.dataset == "Wide"))
    })
    .await;
    check(words("Revenue"), &|e| e.sql.contains("(revenue)")).await;
    check(words("REVENUE_EUR, größe"), &|e| e.sql.contains("Größe")).await;
    assert_eq!(ingester.find(words("revenue größe"), 10).await, []);
}

#[tokio::test]
async fn pages_and_then_their_cursor_give_each_event_once_while_more_arrive() {
    let (stores, events) = (Stores::new().await, seeded(60));
    let ingester = stores.ingester();
    ingester.record(&events[..30]).await.unwrap();
    let request = SearchRequest { page_size: 20, ..SearchRequest::default() };
    let first = ingester.page(request.clone()).await.unwrap();

    // Their times fall among those of the first thirty.
    ingester.record(&events[30..]).await.unwrap();
    assert_eq!(ingester.all().await.len(), 60);
    let page_token = first.next_page_token;
    let second = ingester.page(SearchRequest { page_token, ..request }).await.unwrap();
    assert_eq!([first.events, second.events].concat(), newest_first(events[..30].to_vec()));
    assert_eq!((&*second.next_page_token, &second.cursor), ("", &first.cursor));

    let mut stream = ingester.subscribe(&second.cursor, any()).await.unwrap();
    assert_eq!(take(&mut stream, 30).await.0, events[30..]);
}

#[tokio::test]
async fn the_largest_events_come_in_responses_that_any_client_takes() {
    let stores = Stores::new().await;
    let ingester = stores.ingester();
    let large = |_| QueryEvent { error_message: "x".repeat(1_040_000), ..event("SELECT 1") };
    let events: Vec<_> = (0..5).map(large).collect();
    ingester.record(&events).await.unwrap();
    assert!(ingester.all().await == newest_first(events.clone()));
    assert!(take(&mut ingester.subscribe("", any()).await.unwrap(), 5).await.0 == events);
}

#[tokio::test]
async fn a_request_that_cannot_be_meant_is_refused() {
    let stores = Stores::new().await;
    let filtered = |filter| SearchRequest { filter: Some(filter), ..SearchRequest::default() };
    for (request, kind) in [
        (SearchRequest { page_size: 1001, ..SearchRequest::default() }, ErrorKind::Limit),
        (
            SearchRequest { page_token: "1.2.3".into(), ..SearchRequest::default() },
            ErrorKind::Invalid,
        ),
        (filtered(EventFilter { outcome: 99, ..any() }), ErrorKind::Invalid),
        (filtered(EventFilter { words: "*".into(), ..any() }), ErrorKind::Invalid),
        (filtered(EventFilter { words: "a ".repeat(33), ..any() }), ErrorKind::Limit),
        (filtered(EventFilter { caller: "a".repeat(1025), ..any() }), ErrorKind::Limit),
    ] {
        assert_eq!(
            stores.ingester().page(request.clone()).await.unwrap_err().kind,
            kind,
            "{request:?}"
        );
    }
    let time = |seconds| Some(prost_types::Timestamp { seconds, nanos: 0 });
    let ingester = stores.ingester();
    ingester.record(&[event("SELECT 1")]).await.unwrap();
    let always = EventFilter { since: time(i64::MIN), until: time(i64::MAX), ..any() };
    assert_eq!(ingester.find(always, 10).await.len(), 1);
}
