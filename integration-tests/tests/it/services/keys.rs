//! A key that repeats is an error, never an inflated number.

use futures::future::join_all;
use noctua_api::{DuplicateKey, ErrorKind, Evidence, v1};
use serde_json::json;

use super::cluster::Cluster;
use super::{BY_COUNTRY, CUSTOMERS, MODEL, shop};
use crate::server::Service;

const JAPAN_AGAIN: &str = "id,country\n3,JP\n";

fn japan_twice() -> DuplicateKey {
    DuplicateKey {
        dimension_source: "customers".into(),
        tables: vec!["shop.customers".parse().unwrap()],
        versioned: false,
        key: vec!["id".into()],
        examples: vec![(vec!["3".into()], 2)],
    }
}

fn checks_run(gateway: &Service) -> usize {
    gateway.log().matches("checking a key").count()
}

#[tokio::test]
async fn each_snapshot_is_checked_once_and_a_duplicate_is_named() {
    let Cluster { gateway, project, .. } = &Cluster::start(shop());
    let expected = json!([["FR", 70], ["JP", 80], [null, 160]]);
    let at_once = join_all((0..8).map(|_| gateway.rows(BY_COUNTRY))).await;
    assert_eq!(at_once, vec![expected.clone(); 8]);
    assert_eq!(gateway.rows(BY_COUNTRY).await, expected);
    assert_eq!(checks_run(gateway), 1);

    project.load("shop.customers", JAPAN_AGAIN, &[]);
    for _ in 0..2 {
        let error = gateway.refusal(BY_COUNTRY).await;
        assert_eq!(error.kind, ErrorKind::DuplicateKey);
        assert_eq!(
            error.message,
            "duplicate key in dimension source `customers` (table shop.customers): \
             id = 3 is on 2 rows"
        );
        assert!(error.help.unwrap().contains("remove the extra rows"));
        assert_eq!(*error.evidence.unwrap(), Evidence::DuplicateKey(japan_twice()));
    }
    assert_eq!(checks_run(gateway), 2);
    assert_eq!(gateway.rows("SELECT AGG(revenue) FROM magic.all").await, json!([[310]]));

    project.load("shop.customers", CUSTOMERS, &["--mode", "replace"]);
    assert_eq!(gateway.rows(BY_COUNTRY).await, expected);
}

#[tokio::test]
async fn assume_unique_skips_the_check_for_queries_but_not_for_validate() {
    let project = shop();
    project.write("model/shop.yaml", MODEL.replace("key: id", "key: id\n    assume_unique: true"));
    project.load("shop.customers", JAPAN_AGAIN, &[]);
    let Cluster { gateway, .. } = &Cluster::start(project);

    let france = "SELECT AGG(revenue) FROM magic.all WHERE @customer.country = 'FR'";
    assert_eq!(gateway.rows(france).await, json!([[70]]));
    assert_eq!(checks_run(gateway), 0);

    let request = v1::ValidateRequest { files: vec![], data: true };
    let report = gateway.client().validate(request).await.unwrap().into_inner();
    assert_eq!((report.keys_checked, report.duplicate_keys), (1, vec![japan_twice().into()]));
}
