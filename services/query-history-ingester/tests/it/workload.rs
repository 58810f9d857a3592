//! Workload, against counting the list of what was recorded.

use std::collections::{BTreeMap, BTreeSet};

use noctua_api::v1::{PeriodUsage, QueryEvent, ServedUsage, ShapeUsage, WorkloadRequest};
use noctua_api::{Error, ErrorKind};
use prost_types::Duration;

use crate::events::{DAY, HOUR, at, event, scan, seeded};
use crate::stores::{Client, Stores};

fn request(since: i64, until: i64, period: i64, page_size: u32) -> WorkloadRequest {
    let (since, until) = (Some(at(since)), Some(at(until)));
    let period = Some(Duration { seconds: period, nanos: 0 });
    WorkloadRequest { since, until, period, page_size, page_token: String::new() }
}

async fn pages(ingester: &Client, mut request: WorkloadRequest) -> Result<Vec<ShapeUsage>, Error> {
    let mut shapes = Vec::new();
    loop {
        let page = ingester.0.clone().workload(request.clone()).await?.into_inner();
        assert!(request.page_size == 0 || page.shapes.len() <= request.page_size as usize);
        shapes.extend(page.shapes);
        if page.next_page_token.is_empty() {
            return Ok(shapes);
        }
        request.page_token = page.next_page_token;
    }
}

/// Usage by its shape, service and outcome, as text.
type Usages = BTreeMap<String, ServedUsage>;

fn counted(events: &[QueryEvent], request: &WorkloadRequest) -> Usages {
    let (mut usages, period) = (Usages::new(), request.period.unwrap().seconds);
    let mut events = events.to_vec();
    events.sort_by_key(|event| event.time.unwrap().seconds);
    for event in &events {
        let time = event.time.unwrap().seconds;
        if time < request.since.unwrap().seconds || time >= request.until.unwrap().seconds {
            continue;
        }
        for scan in &event.scans {
            let key = format!("{:?} {:?} {}", scan.shape, scan.served_by, event.outcome);
            let usage = usages.entry(key).or_default();
            (usage.served_by, usage.outcome) = (scan.served_by.clone(), event.outcome);
            usage.scans += 1;
            usage.last_time = event.time;
            usage.bytes += event.bytes / event.scans.len() as u64;
            usage.duration.get_or_insert_default().seconds +=
                event.duration.unwrap().seconds / event.scans.len() as i64;
            let range = scan.times.as_ref().unwrap().ranges[0];
            if let Some(start) = range.start {
                usage.bounded_scans += 1;
                let end = range.end.map_or(time, |micros| micros / 1_000_000);
                usage.bounded_seconds += (end - start / 1_000_000) as f64;
            }
            let start = Some(prost_types::Timestamp { seconds: time / period * period, nanos: 0 });
            match usage.periods.last_mut().filter(|last| last.start == start) {
                Some(last) => last.scans += 1,
                None => usage.periods.push(PeriodUsage { start, scans: 1 }),
            }
        }
    }
    usages
}

#[tokio::test]
async fn each_shape_comes_once_with_its_counts_whatever_the_range_period_and_page() {
    let (stores, events) = (Stores::new().await, seeded(600));
    let ingester = stores.ingester();
    assert_eq!(pages(&ingester, WorkloadRequest::default()).await, Ok(vec![]));
    ingester.record(&events[..400]).await.unwrap();
    ingester.record(&events[200..]).await.unwrap();

    for request in [
        request(0, 3 * DAY, DAY, 0),
        request(5 * HOUR, DAY + 7 * HOUR, 5 * HOUR, 5),
        request(HOUR, 2 * HOUR, 60, 1),
        request(-DAY, 0, HOUR, 4),
    ] {
        let shapes = pages(&ingester, request.clone()).await.unwrap();
        let distinct: BTreeSet<_> =
            shapes.iter().map(|usage| format!("{:?}", usage.shape)).collect();
        assert_eq!(distinct.len(), shapes.len());
        let found = shapes.iter().flat_map(|ShapeUsage { shape, served }| {
            served
                .iter()
                .map(move |u| (format!("{shape:?} {:?} {}", u.served_by, u.outcome), u.clone()))
        });
        assert_eq!(found.collect::<Usages>(), counted(&events, &request), "{request:?}");
    }
    let by_default = pages(&ingester, WorkloadRequest::default()).await;
    assert_eq!(by_default, pages(&ingester, request(0, 3 * DAY, DAY, 0)).await);
}

#[tokio::test]
async fn large_shapes_come_in_pages_that_any_client_takes() {
    let stores = Stores::new().await;
    let ingester = stores.ingester();
    let scans = |n: u8| vec![scan("orders", &n.to_string().repeat(1_000_000))];
    let events: Vec<_> = (0..5).map(|n| QueryEvent { scans: scans(n), ..event("") }).collect();
    ingester.record(&events).await.unwrap();
    assert_eq!(pages(&ingester, WorkloadRequest::default()).await.unwrap().len(), 5);
}

#[tokio::test]
async fn a_request_that_cannot_be_meant_is_refused() {
    let stores = Stores::new().await;
    let token = WorkloadRequest { page_token: "-1".into(), ..WorkloadRequest::default() };
    for (request, kind) in [
        (request(DAY, 0, DAY, 0), ErrorKind::Invalid),
        (request(0, DAY, 0, 0), ErrorKind::Invalid),
        (request(0, DAY, -1, 0), ErrorKind::Invalid),
        (request(0, DAY, i64::MAX, 0), ErrorKind::Invalid),
        (request(0, DAY, 60, 0), ErrorKind::Limit),
        (request(0, DAY, DAY, 1001), ErrorKind::Limit),
        (token, ErrorKind::Invalid),
    ] {
        let error = pages(&stores.ingester(), request.clone()).await.unwrap_err();
        assert_eq!(error.kind, kind, "{request:?}");
    }
}
