//! A server that is only ever sent queries.

use noctua_api::v1::{ListDatasetsRequest, SourceKind};
use serde_json::Value;

use super::shop::{BY_PRODUCT, BY_TOWN, Shop, column};
use crate::server::{Service, eventually, plain_rows, query, to_json};

const DECLARED: &str = "rollups: [{name: by_clerk, source: sales, grain: month, dimensions: [clerk], metrics: [orders]}]";

/// Checks a query's rows, and names the rollup that served all of it, if one did. The query says
/// what it wants served by, so that it is no part of the workload.
async fn rollup_of(server: &Service, (sql, expected): &(&str, Value)) -> Option<String> {
    let (header, parts) =
        server.answer(query(&format!("{sql} SETTINGS source = 'rollup'"))).await.ok()?;
    let row = |row: noctua_api::v1::Row| row.values.into_iter().map(to_json).collect::<Value>();
    assert_eq!(plain_rows(parts).into_iter().map(row).collect::<Value>(), *expected);
    let source = &header.sources[0];
    source.name.clone().filter(|_| source.kind() == SourceKind::Rollup && !source.hybrid)
}

/// Goes on with a workload until `done`.
async fn work_until(server: &Service, what: &str, queries: &[&str], done: impl AsyncFn() -> bool) {
    let step = async || {
        for sql in queries {
            server.rows(sql).await;
        }
        done().await
    };
    eventually(what, step).await;
}

async fn automatic(server: &Service) -> Vec<String> {
    let listed = noctua_api::denormalizer_client(server.channel())
        .list_datasets(ListDatasetsRequest {})
        .await;
    let datasets = listed.unwrap().into_inner().datasets.into_iter();
    datasets.filter(|dataset| dataset.automatic).map(|dataset| dataset.name).collect()
}

#[tokio::test]
async fn datasets_appear_serve_like_queries_stay_current_and_follow_the_workload() {
    let mut shop = Shop::new().await;
    shop.project.write("model/declared.yaml", DECLARED);
    // Asked beforehand, so that the first round sees both shapes.
    shop.ask(&BY_TOWN, 3).await;
    shop.configure("denormalize: {every: 300ms}\nrefresh: {every: 300ms}");
    let server = Service::up(&shop.project);

    let is_served = async |query| rollup_of(&server, &query).await.is_some();
    eventually("a rollup serves towns", async || is_served(shop.towns()).await).await;
    let towns = automatic(&server).await;
    assert_eq!(shop.source_of(shop.towns())["name"], towns[0]);
    assert!(!is_served(shop.products()).await);

    shop.sell(50, 100);
    eventually("it has the late sales", async || is_served(shop.towns()).await).await;
    work_until(&server, "a rollup serves products", &BY_PRODUCT, async || {
        is_served(shop.products()).await
    })
    .await;
    let both = automatic(&server).await;
    assert!(both.len() == 2 && both.contains(&towns[0]), "{both:?}");
    assert!(!server.log().contains("retired"), "{}", server.log());

    drop(server);
    shop.configure(
        "denormalize: {every: 300ms, grace: 3s}\nrefresh: {every: 300ms, retire_after: 0s}",
    );
    let server = Service::up(&shop.project);
    let has_followed = async || {
        let products = rollup_of(&server, &shop.products()).await;
        products.is_some()
            && automatic(&server).await == Vec::from_iter(products)
            && shop.tables() == 2
    };
    work_until(&server, "only the products' rollup is left", &BY_PRODUCT, has_followed).await;
    assert!(server.log().contains("retired: no query used it"), "{}", server.log());
    drop(server);
    assert_eq!(shop.source_of(shop.towns())["kind"], "live");
    let listed = shop.datasets();
    assert_eq!((column(&listed, "name")[0], column(&listed, "state")[0]), ("by_clerk", "fresh"));
}
