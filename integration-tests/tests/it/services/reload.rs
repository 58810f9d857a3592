//! The model changing under running services.

use std::fs;

use noctua_api::ErrorKind;
use serde_json::json;

use super::cluster::Cluster;
use super::{MODEL, shop};
use crate::project::{Project, Run};
use crate::server::{Service, eventually};

const REVENUE: &str = "SELECT AGG(revenue) FROM magic.all";

fn in_cents() -> String {
    MODEL.replace("SUM(amount)", "SUM(amount * 100)")
}

fn invalid() -> String {
    MODEL.replace("revenue, source: orders", "revenue, source: ordres")
}

#[tokio::test]
async fn a_valid_change_is_served_and_an_invalid_one_is_not() {
    let Cluster { gateway, rewriter, selector, project } = &Cluster::start(shop());
    let all_have_logged = async |text: &str| {
        let logged = |service: &&Service| service.log().contains(text);
        eventually(text, async || [gateway, rewriter, selector].iter().all(logged)).await;
    };

    project.write("model/shop.yaml", in_cents());
    // No query fails while the three notice the change, each at its own time.
    eventually("the new model answers", async || {
        let rows = gateway.rows(REVENUE).await;
        assert!(rows == json!([[310]]) || rows == json!([[31_000]]), "{rows}");
        rows == json!([[31_000]])
    })
    .await;

    project.write("model/shop.yaml", invalid());
    all_have_logged("model/shop.yaml:15:").await;
    assert_eq!(gateway.rows(REVENUE).await, json!([[31_000]]));

    fs::remove_dir_all(project.path().join("model")).unwrap();
    all_have_logged("model/ has no files").await;
    assert_eq!(gateway.rows(REVENUE).await, json!([[31_000]]));

    project.write("model/elsewhere/SHOP.YML", MODEL);
    eventually("the repair answers", async || gateway.rows(REVENUE).await == json!([[310]])).await;
}

#[tokio::test]
async fn services_with_different_models_never_answer_together() {
    let project = shop();
    let rolled_out = Project::new();
    rolled_out.write("model/shop.yaml", in_cents());
    let rewriter = Service::start("noctua-rewriter", &rolled_out, &[]);
    let selector = Service::start("noctua-source-selector", &project, &[]);
    let gateway = Service::gateway(&project, &rewriter.url, &selector.url);

    let error = gateway.refusal(REVENUE).await;
    assert_eq!(error.kind, ErrorKind::Conflict, "{error}");

    // The rollout reaches the others while a query is being retried.
    let retries = || gateway.log().matches("trying again").count();
    let before = retries();
    let (rows, ()) = tokio::join!(gateway.rows(REVENUE), async {
        eventually("the gateway retries", async || retries() > before).await;
        project.write("model/shop.yaml", in_cents());
    });
    assert_eq!(rows, json!([[31_000]]));
}

#[test]
fn with_no_valid_model_a_server_does_not_start_and_a_query_gets_the_faults() {
    let project = shop();
    project.write("model/shop.yaml", invalid());
    let servers = ["noctua-gateway", "noctua-rewriter", "noctua-source-selector"]
        .map(|name| Run::from(Service::command(name, &project, &[]).output().unwrap()));
    for run in servers.into_iter().chain([project.run(&["query", REVENUE])]) {
        let stderr = run.refused();
        assert!(stderr.contains("model/shop.yaml:15:") && stderr.contains("ordres"), "{stderr}");
    }
}
