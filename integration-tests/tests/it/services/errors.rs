//! Refusals: their status codes, their details, and the limits behind them.

use noctua_api::{Error, ErrorKind, v1};
use serde_json::json;
use tonic::Code;

use super::cluster::Cluster;
use super::{BY_COUNTRY, MODEL, shop};
use crate::server::query;

const TOTAL: &str = "SELECT AGG(revenue) FROM magic.orders";

#[tokio::test]
async fn a_bad_query_gets_a_code_a_kind_and_its_place() {
    let Cluster { gateway, .. } = &Cluster::start(shop());
    for (sql, kind, place, suggestion) in [
        ("SELECT 'é', AGG(revenu) FROM magic.all", ErrorKind::UnknownName, "revenu", "revenue"),
        ("SELECT id FROM shop.ordres", ErrorKind::UnknownName, "shop.ordres", "shop.orders"),
        ("SELECT AGG(revenue) FROM magic.all )", ErrorKind::Syntax, ")", ")"),
    ] {
        let status = gateway.answer(query(sql)).await.unwrap_err();
        assert_eq!(status.code(), Code::InvalidArgument, "{status}");
        let error = Error::from(status);
        let span = error.span.unwrap();
        assert_eq!((error.kind, &sql[span.start..span.end]), (kind, place), "{error}");
        assert!(format!("{error} {:?}", error.help).contains(suggestion), "{error:?}");
    }

    let bad_cast = "SELECT CAST(@customer.country AS INTEGER) FROM magic.orders";
    assert_eq!(gateway.refusal(bad_cast).await.kind, ErrorKind::Execution);

    // Whole, this message would be far more than HTTP/2 allows in headers.
    let long = format!("SELECT AGG(\"{}\") FROM magic.all", "é".repeat(100_000));
    let error = gateway.refusal(&long).await;
    assert_eq!(error.kind, ErrorKind::UnknownName, "{error}");
}

#[tokio::test]
async fn settings_come_from_the_project_then_the_caller_then_the_query() {
    let project = shop();
    project.write("noctua.yaml", "settings:\n  source: rollup\n");
    let Cluster { gateway, .. } = &Cluster::start(project);
    let with = |sql: &str, source: &str| v1::QueryRequest {
        settings: noctua_api::settings(&[("source".into(), source.into())]),
        ..query(sql)
    };
    for (request, reason) in [
        (query(TOTAL), "event source `orders` has no rollup"),
        (with(TOTAL, "dimension_set"), "event source `orders` has no dimension set"),
        (with(&format!("{TOTAL} SETTINGS source = 'x'"), "live"), "no dataset named `x`"),
    ] {
        let status = gateway.answer(request).await.unwrap_err();
        assert_eq!(status.code(), Code::FailedPrecondition);
        let error = Error::from(status);
        assert!(error.kind == ErrorKind::NoSource && error.message.ends_with(reason), "{error}");
    }
    gateway.answer(with(TOTAL, "live")).await.unwrap();
}

#[tokio::test]
async fn sql_past_a_limit_is_refused() {
    let Cluster { gateway, .. } = &Cluster::start(shop());
    let padded = |bytes: usize| TOTAL.to_owned() + &" ".repeat(bytes - TOTAL.len());
    assert_eq!(gateway.rows(&padded(1 << 20)).await, json!([[310]]));
    // Past the limit on SQL, past gRPC's default on a message, and past Noctua's.
    for bytes in [(1 << 20) + 1, 5 << 20, 80 << 20] {
        let error = gateway.refusal(&padded(bytes)).await;
        assert!(error.kind == ErrorKind::Limit && error.message.contains("1 MiB"), "{error}");
    }

    let nested = format!("SELECT {}1{}", "(".repeat(100_000), ")".repeat(100_000));
    let chained = format!("SELECT 1{}", "+1".repeat(400_000));
    for sql in [nested, chained] {
        let error = gateway.refusal(&sql).await;
        assert_eq!(error.kind, ErrorKind::Limit, "{error}");
    }
    assert_eq!(gateway.rows(TOTAL).await, json!([[310]]));
}

#[tokio::test]
async fn long_lists_from_tools_are_within_the_limits() {
    let Cluster { gateway, .. } = &Cluster::start(shop());
    let even: Vec<_> = (1..=10_000).map(|n| (2 * n).to_string()).collect();
    let in_list = format!("{TOTAL} WHERE id IN ({})", even.join(", "));
    assert_eq!(gateway.rows(&in_list).await, json!([[20 + 80]]));

    let odd: Vec<_> = (0..1_000).map(|n| format!("id = {}", 2 * n + 1)).collect();
    let ors = format!("{TOTAL} WHERE {}", odd.join(" OR "));
    assert_eq!(gateway.rows(&ors).await, json!([[10 + 40 + 160]]));
}

#[tokio::test]
async fn validate_gives_every_fault_of_the_files_it_is_sent() {
    let Cluster { gateway, .. } = &Cluster::start(shop());
    let validate = async |files| {
        let request = v1::ValidateRequest { files, data: false };
        gateway.client().validate(request).await.unwrap().into_inner()
    };
    let served = validate(vec![]).await;
    assert_eq!((served.faults, served.metrics, served.keys_checked), (vec![], 2, 0));

    let broken = MODEL
        .replace("shop.customers", "shop.custmers")
        .replace("SUM(amount)", "SUM(amont)")
        .replace("sql: COUNT(*)", "sql: COUNT(*), ownr: me");
    let file = v1::ModelFile { path: "model/new.yaml".into(), content: broken.into() };
    let faults = validate(vec![file]).await.faults;
    let places: Vec<_> = faults.iter().map(|fault| (&*fault.file, fault.line)).collect();
    assert_eq!(places, [9, 14, 15].map(|line| ("model/new.yaml", line)), "{faults:#?}");
}

#[tokio::test]
async fn a_service_that_is_down_is_named() {
    let mut cluster = Cluster::start(shop());
    cluster.gateway.rows(BY_COUNTRY).await;
    cluster.selector.process.kill().unwrap();
    cluster.selector.process.wait().unwrap();
    let status = cluster.gateway.answer(query(BY_COUNTRY)).await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable, "{status}");
    assert!(status.message().contains("source selector"), "{status}");
}
