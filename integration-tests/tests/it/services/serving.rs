//! What every server offers besides its own service.

use noctua_api::v1;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::cluster::Cluster;
use super::shop;
use crate::project::Run;
use crate::server::Service;

fn services(cluster: &Cluster) -> [(&Service, &'static str); 3] {
    [
        (&cluster.gateway, v1::gateway_service_server::SERVICE_NAME),
        (&cluster.rewriter, v1::rewriter_service_server::SERVICE_NAME),
        (&cluster.selector, v1::source_selector_service_server::SERVICE_NAME),
    ]
}

#[tokio::test]
async fn each_server_reports_its_health() {
    let cluster = Cluster::start(shop());
    for (server, name) in services(&cluster) {
        for service in ["", name] {
            let request = HealthCheckRequest { service: service.into() };
            let health = HealthClient::new(server.channel()).check(request).await.unwrap();
            assert_eq!(health.get_ref().status(), ServingStatus::Serving);
        }
    }
}

/// The two versions of reflection are the same messages in different packages.
macro_rules! reflection_test {
    ($name:ident, $version:ident) => {
        #[tokio::test]
        async fn $name() {
            use tonic_reflection::pb::$version::ServerReflectionRequest;
            use tonic_reflection::pb::$version::server_reflection_client::ServerReflectionClient;
            use tonic_reflection::pb::$version::server_reflection_request::MessageRequest as Ask;
            use tonic_reflection::pb::$version::server_reflection_response::MessageResponse as Told;

            let cluster = Cluster::start(shop());
            for (server, name) in services(&cluster) {
                let ask = async |ask| {
                    let request = ServerReflectionRequest {
                        message_request: Some(ask),
                        ..Default::default()
                    };
                    let mut client = ServerReflectionClient::new(server.channel());
                    let replies = client.server_reflection_info(futures::stream::iter([request]));
                    let reply = replies.await.unwrap().into_inner().message().await.unwrap();
                    reply.unwrap().message_response.unwrap()
                };
                let Told::ListServicesResponse(list) = ask(Ask::ListServices("".into())).await
                else {
                    panic!("no list of services")
                };
                let listed: Vec<_> = list.service.iter().map(|service| &service.name).collect();
                assert_eq!(listed, [name, "grpc.health.v1.Health"]);
                for symbol in [name, "noctua.v1.ErrorDetail"] {
                    let told = ask(Ask::FileContainingSymbol(symbol.into())).await;
                    assert!(matches!(told, Told::FileDescriptorResponse(_)), "{told:?}");
                }
            }
        }
    };
}

reflection_test!(each_server_describes_itself_by_reflection_v1, v1);
reflection_test!(each_server_describes_itself_by_reflection_v1alpha, v1alpha);

#[test]
fn a_port_that_is_taken_is_a_clear_error() {
    let project = crate::project::Project::new();
    let first = Service::start("noctua-rewriter", &project, &[]);
    let address = first.url.strip_prefix("http://").unwrap();
    let mut second = crate::project::command(crate::binary::path("noctua-rewriter"));
    second.args(["--listen", address]).current_dir(project.path());
    let stderr = Run::from(second.output().unwrap()).refused();
    assert!(stderr.contains(address) && stderr.contains("--listen"), "{stderr}");
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_lets_a_running_query_finish() {
    use crate::server::{plain_rows, query};

    let Cluster { gateway, .. } = &mut Cluster::start(super::shop_with_numbers(8_000));
    // 32 MB: too much for the connection to buffer, so the query is still running until it is read.
    let request = query("SELECT REPEAT('x', n) FROM shop.numbers");
    let mut answer = gateway.client().query(request).await.unwrap().into_inner();
    answer.message().await.unwrap();
    let mut health = HealthClient::new(gateway.channel());
    let mut health = health.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::Serving);

    let kill = format!("kill -TERM {}", gateway.process.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert_eq!(health.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);

    let mut rows = 0;
    while let Some(response) = answer.message().await.unwrap() {
        rows += plain_rows(vec![response.part.unwrap()]).len();
    }
    assert_eq!(rows, 8_000);
    let exited = async || gateway.process.try_wait().unwrap().is_some();
    crate::server::eventually("the gateway exits", exited).await;
    assert!(gateway.process.wait().unwrap().success());
    assert!(!gateway.log().contains("still running"), "{}", gateway.log());
}
