//! Stores that hold nothing yet, and ingesters on them.

use std::time::Duration;
use std::{env, fs};

use noctua_api::v1::{self, QueryEvent};
use noctua_api::{Error, HistoryClient};
use noctua_query_history_ingester::Ingester;
use noctua_runtime::{Project, Server};
use serde_json::{Value, json};
use sqlx::{AnyConnection, Connection, Executor};
use tempfile::TempDir;
use tonic::Streaming;
use tonic::transport::Channel;
use uuid::Uuid;

pub(crate) struct Stores {
    pub(crate) project: Project,
    _folder: TempDir,
}

/// A client with gRPC's default limit of 4 MiB on a response.
#[derive(Clone)]
pub(crate) struct Client(pub(crate) HistoryClient);

impl Stores {
    pub(crate) async fn new() -> Self {
        Self::with(json!({})).await
    }

    /// `history` is that section of the configuration.
    pub(crate) async fn with(mut history: Value) -> Self {
        let name = format!("test_{}", Uuid::new_v4().simple());
        if let Ok(url) = env::var("NOCTUA_TEST_ELASTICSEARCH") {
            history["elasticsearch"] = json!({"url": url, "index": name});
        }
        let mut config = json!({"history": history});
        if let Ok(server) = env::var("NOCTUA_TEST_POSTGRES") {
            sqlx::any::install_default_drivers();
            let mut connection = AnyConnection::connect(&server).await.unwrap();
            connection.execute(&*format!("CREATE SCHEMA {name}")).await.unwrap();
            config["state"] = json!({"uri": format!("{server}?options[search_path]={name}")});
        }
        Self::exactly(&config)
    }

    pub(crate) fn exactly(config: &Value) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("noctua.yaml"), config.to_string()).unwrap();
        Self { project: Project::open(folder.path()).unwrap(), _folder: folder }
    }

    /// A new ingester with connections of its own, as another process would be.
    pub(crate) fn channel(&self) -> Channel {
        Server::new().with(Ingester::new(&self.project).service()).in_memory()
    }

    pub(crate) fn ingester(&self) -> Client {
        Client(HistoryClient::new(self.channel()))
    }

    /// One that keeps up, as a server's does.
    pub(crate) async fn server(&self) -> Client {
        let ingester = Ingester::new(&self.project);
        ingester.keep_up().await.unwrap();
        Client(HistoryClient::new(Server::new().with(ingester.service()).in_memory()))
    }
}

impl Client {
    pub(crate) async fn record(&self, events: &[QueryEvent]) -> Result<u32, Error> {
        let request = v1::RecordRequest { events: events.to_vec(), losses: Vec::new() };
        Ok(self.0.clone().record(request).await?.into_inner().recorded)
    }

    pub(crate) async fn status(&self) -> v1::GetHistoryStatusResponse {
        let request = v1::GetHistoryStatusRequest {};
        self.0.clone().get_history_status(request).await.unwrap().into_inner()
    }

    pub(crate) async fn page(
        &self,
        request: v1::SearchRequest,
    ) -> Result<v1::SearchResponse, Error> {
        Ok(self.0.clone().search(request).await?.into_inner())
    }

    /// Every page of a search.
    pub(crate) async fn find(&self, filter: v1::EventFilter, page_size: u32) -> Vec<QueryEvent> {
        let mut request =
            v1::SearchRequest { filter: Some(filter), page_size, ..Default::default() };
        let mut events = Vec::new();
        loop {
            let page = self.page(request.clone()).await.unwrap();
            assert!(page.events.len() <= page_size as usize);
            events.extend(page.events);
            if page.next_page_token.is_empty() {
                return events;
            }
            request.page_token = page.next_page_token;
        }
    }

    pub(crate) async fn all(&self) -> Vec<QueryEvent> {
        self.find(v1::EventFilter::default(), 1000).await
    }

    pub(crate) async fn subscribe(
        &self,
        cursor: &str,
        filter: v1::EventFilter,
    ) -> Result<Streaming<v1::SubscribeResponse>, Error> {
        let mut request = tonic::Request::new(v1::SubscribeRequest {
            cursor: cursor.into(),
            filter: Some(filter),
        });
        request.set_timeout(PATIENCE);
        Ok(self.0.clone().subscribe(request).await?.into_inner())
    }
}

/// Only to end a failing test.
const PATIENCE: Duration = Duration::from_mins(1);

/// Reads a stream until it has given so many events. Gives them, and its last cursor.
pub(crate) async fn take(
    stream: &mut Streaming<v1::SubscribeResponse>,
    count: usize,
) -> (Vec<QueryEvent>, String) {
    let mut events = Vec::new();
    loop {
        let response = stream.message().await.unwrap().unwrap();
        events.extend(response.events);
        if events.len() >= count {
            return (events, response.cursor);
        }
    }
}

pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap();
}
